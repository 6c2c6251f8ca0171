// The formats that need ffmpeg: what `pack` makes of them, and what the other subcommands advise.
#include <bit>
#include <span>

#include "tests/support/messages.h"
#include "tests/tools/pack_fixture.h"

namespace wavefeed::test {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

const std::string kLikeM4a = "\0\0\0\x10"s + "ftypM4A \0\0\0\0"s;

// SPHERE with Shorten compression, in blocks of 256 samples that have no prediction.
std::string ShortenBytes(const std::vector<std::vector<std::int16_t>>& channels) {
  std::string bits;
  const auto rice = [&](unsigned value, int low_bits) {
    bits += std::string(value >> low_bits, '0') + '1';
    while (low_bits-- > 0) bits += (value >> low_bits & 1) != 0 ? '1' : '0';
  };
  constexpr unsigned kLittleEndian16 = 5;
  for (const unsigned field : {kLittleEndian16, unsigned(channels.size()), 256U, 0U, 0U, 0U}) {
    rice(std::bit_width(field), 2);
    rice(field, std::bit_width(field));
  }
  for (std::size_t first = 0; first < channels[0].size(); first += 256) {
    for (const auto& channel : channels) {
      rice(0, 2);   // No prediction.
      rice(12, 3);  // One less than the low bits of a sample.
      for (const int x : std::span(&channel[first], 256)) rice(x < 0 ? -2 * x - 1 : 2 * x, 13);
    }
  }
  rice(4, 2);  // The end.
  bits.resize(bits.size() / 32 * 32 + 32, '0');
  std::string bytes = fmt::format(
      "{:<1024}ajkg\2",
      fmt::format("NIST_1A\n   1024\nsample_count -i {}\nsample_n_bytes -i 2\nchannel_count -i {}\n"
                  "sample_rate -i 16000\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n",
                  channels[0].size(), channels.size()));
  for (std::size_t i = 0; i < bits.size(); i += 8) {
    bytes += static_cast<char>(std::stoi(bits.substr(i, 8), nullptr, 2));
  }
  return bytes;
}

class FfmpegTest : public PackTest {
 protected:
  void SetUp() override {
    if (Shell("command -v ffmpeg") != 0) GTEST_SKIP() << "ffmpeg is not installed";
    AddClip("source.wav", 32000);
  }

  // Writes each of `outputs`, with its options, from source.wav.
  void Encode(const std::string& outputs) {
    ASSERT_EQ(Shell("ffmpeg -v error -i source.wav " + outputs), 0) << log_;
  }

  std::string Bytes(std::string_view name) { return ReadFile(folder_.Path(name)); }

  // For Pack: a PATH on which ffmpeg first runs `script`.
  std::string Wrapped(const std::string& script) {
    folder_.Write("bin/ffmpeg", "#!/bin/sh\n" + script + "\nPATH=${PATH#*:} exec ffmpeg \"$@\"\n");
    return "chmod +x bin/ffmpeg; PATH=$PWD/bin:$PATH ";
  }
};

TEST_F(FfmpegTest, DecodesEachFormatWhereverItIsStored) {
  // ALAC is lossless. ffmpeg puts an m4a's index at its end.
  Encode("-c:a alac alac.m4a aac.m4a opus.webm wma.wma adts.aac");
  for (const char* name : {"-i.m4a", "http:x.m4a", "concat:a|$(b) %d.m4a"}) {
    folder_.Write("odd/"s + name, Bytes("alac.m4a"));
  }
  WriteTar(folder_.Path("x.tar"), {{"member.m4a", Bytes("alac.m4a")}, {"member.txt", "hello"}});
  WriteLmdb(folder_.Path("store"), {{"entry", Bytes("alac.m4a")}});
  const auto size = static_cast<std::uint32_t>(Bytes("alac.m4a").size());
  const std::string header = "AUDIO\4" + std::string(reinterpret_cast<const char*>(&size), 4);
  folder_.Write("a.ark", "in-ark " + header + Bytes("alac.m4a") + "next " + WavBytes(Noise(9)));
  folder_.Write("a.scp", "in-ark a.ark:7\n");
  // Three frames of 20 ms: speech, the description of a pause, and the pause.
  folder_.Write("amr.amr", "#!AMR\n\x04" + std::string(12, 0) + "\x44\0\0\0\0\0\x7c"s);
  ASSERT_EQ(Pack("-o ../out -- ../aac.m4a ../opus.webm ../wma.wma ../adts.aac ../amr.amr ../x.tar "
                 "../store ../a.scp *.m4a",
                 "cd odd; "),
            0)
      << log_;
  const Corpus packed = Open();
  for (const char* key : {"-i", "http:x", "concat:a|$(b) %d", "member", "entry", "in-ark"}) {
    EXPECT_TRUE(SamplesOf(packed, key) == Noise(32000)) << key;
  }
  EXPECT_EQ(packed.text(Find(packed, "member")), "hello");
  for (const char* key : {"aac", "opus", "wma", "adts"}) {
    EXPECT_NEAR(SamplesOf(packed, key).size(), 32000, 2048) << key;  // Their frames pad them.
  }
  EXPECT_EQ(SamplesOf(packed, "amr").size(), 3 * 320);
}

TEST_F(FfmpegTest, RunsOnceForAllSegmentsOfBothSidesOfACall) {
  const Samples left = Noise(5120);
  const Samples right(left.rbegin(), left.rend());
  folder_.Write("call.sph", ShortenBytes({left, right}));
  folder_.Write("wav.scp",
                "A sph2pipe -f wav -p -c 1 call.sph |\nother source.wav\n"
                "B sph2pipe -f wav -p -c 2 call.sph |\n");
  folder_.Write("segments", "b2 B 0.2 0.3\no other 0 1\na1 A 0 0.1\nb1 B 0 0.1\na2 A 0.1 0.3\n");
  ASSERT_EQ(Pack("wav.scp -o out --shard-size 1", Wrapped("echo >> runs")), 0) << log_;
  EXPECT_EQ(Bytes("runs"), "\n");
  EXPECT_EQ(SamplesOf(Open(), "a1"), Slice(left, 0, 1600));
  EXPECT_EQ(SamplesOf(Open(), "a2"), Slice(left, 1600, 4800));
  EXPECT_EQ(SamplesOf(Open(), "b1"), Slice(right, 0, 1600));
  EXPECT_EQ(SamplesOf(Open(), "b2"), Slice(right, 3200, 4800));
}

TEST_F(FfmpegTest, AFileThatIsNotWholeIsABadRow) {
  Encode(
      "-movflags faststart a.m4a a.webm a.wma a.aac -live 1 live.webm -map 0 -map 0 two.m4a "
      "-movflags frag_keyframe+empty_moov -frag_duration 500000 parts.m4a");
  const std::string m4a = Bytes("a.m4a");
  const std::string webm = Bytes("a.webm");
  const std::string parts = Bytes("parts.m4a");
  const std::string shorten = ShortenBytes({Noise(5120)});
  const Members cases = {
      {"tracks.m4a", Bytes("two.m4a")},
      {"cut.m4a", m4a.substr(0, m4a.size() / 2)},
      {"joined.m4a", m4a + m4a},
      {"zeroed.m4a", std::string(m4a).replace(m4a.size() / 2, 900, 900, '\0')},
      {"parts.m4a", parts.substr(0, parts.rfind("mdat") - 4)},
      {"cluster.webm", webm.substr(0, webm.rfind("\x1f\x43\xb6\x75"))},
      {"twice.webm", webm + webm},
      {"live.webm", Bytes("live.webm").substr(0, 5001)},
      {"packet.wma", Bytes("a.wma").substr(0, Bytes("a.wma").size() - 3200)},
      {"header.aac", Bytes("a.aac") + Bytes("a.aac").substr(0, 3)},
      {"frame.amr", "#!AMR\n\x04" + std::string(20, 0)},
      {"half.sph", shorten.substr(0, shorten.size() / 2)},
      {"count.sph", std::string(shorten).replace(shorten.find("5120"), 4, "5376")},
  };
  for (const auto& [name, bytes] : cases) folder_.Write("bad/" + name, bytes);
  EXPECT_EQ(Pack("bad source.wav -o out"), 1);
  EXPECT_THAT(Keys(Open()), ElementsAre("source")) << log_;
  for (const auto& [name, bytes] : cases) EXPECT_THAT(log_, HasSubstr("skipped bad/" + name));
  EXPECT_THAT(log_, HasSubstr("skipped bad/tracks.m4a: ffmpeg cannot decode all of it: "));
}

TEST_F(FfmpegTest, FollowsNoPlaylist) {
  // The second starts like SPHERE, so it reaches ffmpeg.
  const std::string entry = "#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n" + folder_.Path("source.wav");
  folder_.Write("in/concat.m4a", "ffconcat version 1.0\nfile source.wav\n");
  folder_.Write("in/hls.sph", "NIST_1A shorten\n#EXTM3U\n" + entry + "\n#EXT-X-ENDLIST\n");
  EXPECT_EQ(Pack("in -o out", Wrapped("echo \"$@\" >> words")), 1);
  EXPECT_THAT(log_, HasSubstr("every input was skipped"));
  EXPECT_THAT(Bytes("words"),
              AllOf(HasSubstr(" -protocol_whitelist file -format_whitelist mov,"),
                    testing::Not(testing::ContainsRegex("concat|hls|dash|\\.sph"))));
}

TEST_F(FfmpegTest, ItsAbsenceCostsRowsUntilAResumeAndItsDeathStopsTheRun) {
  folder_.Write("a.sph", ShortenBytes({Noise(256)}));
  EXPECT_EQ(Pack("a.sph source.wav -o out", "PATH=/nowhere "), 1);
  EXPECT_THAT(log_, HasSubstr("skipped a.sph: needs the ffmpeg program"));
  EXPECT_EQ(Pack("a.sph source.wav -o out --resume", Wrapped("kill -KILL $$")), 1);
  EXPECT_THAT(log_, HasSubstr("error: ffmpeg was stopped while it decoded a.sph"));
  EXPECT_EQ(Pack("a.sph source.wav -o out --resume"), 0) << log_;
  EXPECT_EQ(SamplesOf(Open(), "a"), Noise(256));
}

TEST_F(FfmpegTest, TheAdviceComesOnceAndWorks) {
  for (int i = 0; i < 2; ++i) {
    folder_.Write(fmt::format("it's $here/{}.sph", i), ShortenBytes({Noise(2560)}));
  }
  AddClip("-good.wav", 800);
  folder_.Write("packed/taken", "");
  const std::string inputs = R"( --set sample_rate=8000 -- 'it'\''s $here')";
  const std::string advice = R"(pack 'it'\''s $here' -o packed-2 --set sample_rate=8000)";
  for (const char* command : {"extract --device cpu -o out", "cmvn --device cpu -o a.mvn",
                              "show -o a.png", "profile --device cpu --steps 1"}) {
    EXPECT_EQ(Shell(fmt::format("{}{}{}{}", Wrapped("touch ran"), kCommand, command, inputs)), 1)
        << command;
    EXPECT_EQ(Count("wavefeed pack"), 1) << log_;
    EXPECT_THAT(log_, HasSubstr(": wavefeed " + advice + "\n"));
  }
  EXPECT_FALSE(Exists("ran"));
  ASSERT_EQ(Shell(kCommand + advice), 0) << log_;
  EXPECT_EQ(Open("packed-2/shards.list").Read(1).view().size, 1280);

  // A loader that goes on gives it as a notice.
  Shell(kCommand + "profile --device cpu --eval --steps 2" + inputs + " -good.wav");
  EXPECT_EQ(Count(R"(pack the corpus: wavefeed pack 'it'\''s $here' ./-good.wav -o )"), 1) << log_;
}

TEST_F(PackTest, TheLibrarysErrorsGiveTheCommand) {
  const std::string path = folder_.Write("in/a b.m4a", kLikeM4a);
  EXPECT_TRUE(Fails<DataError>([&] { ReadAudio(path); }, {"wavefeed pack '" + path + "' -o "}));
  const Corpus corpus = Open("in");
  EXPECT_TRUE(Fails<FormatError>([&] { corpus.Read(0); },
                                 {"a b.m4a: AAC", "wavefeed pack " + folder_.Path("in") + " -o "}));
  EXPECT_THAT([&] { corpus.Read(0); },
              testing::ThrowsMessage<FormatError>(testing::EndsWith("must be packed")));
}

}  // namespace
}  // namespace wavefeed::test
