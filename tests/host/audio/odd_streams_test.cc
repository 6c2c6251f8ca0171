// Streams as editors and downloaders leave them. Each gives its whole audio or is refused.
#include <gmock/gmock.h>
#include <ogg/ogg.h>

#include <numeric>
#include <string>
#include <vector>

#include "host/audio/mp3_frames.h"
#include "host/util/bytes.h"
#include "tests/host/audio/audio_fixture.h"
#include "tests/support/messages.h"

namespace wavefeed::test {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using Pieces = std::vector<std::string>;

constexpr int kWav = SF_FORMAT_WAV | SF_FORMAT_PCM_16;
constexpr int kAllFormats[] = {kWav,
                               kWav | SF_ENDIAN_BIG,
                               SF_FORMAT_RF64 | SF_FORMAT_PCM_16,
                               SF_FORMAT_W64 | SF_FORMAT_PCM_16,
                               SF_FORMAT_AIFF | SF_FORMAT_PCM_16,
                               SF_FORMAT_AU | SF_FORMAT_PCM_16,
                               SF_FORMAT_CAF | SF_FORMAT_PCM_16,
                               SF_FORMAT_NIST | SF_FORMAT_PCM_16,
                               SF_FORMAT_FLAC | SF_FORMAT_PCM_24,
                               kFlac,
                               kMp3,
                               kVorbis,
                               kOpus};

std::string Id3v1() { return "TAG" + std::string(125, ' '); }
std::string Id3v2() { return "ID3\3\0\0\0\0\0\12"s + "\xff\xf3\x48\xc4TIT2\0\0"s; }

Floats operator+(Floats a, const Floats& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

std::string Join(const Pieces& pieces, std::size_t first = 0, std::size_t end = SIZE_MAX) {
  return std::accumulate(pieces.begin() + first, pieces.begin() + std::min(end, pieces.size()),
                         ""s);
}

Pieces FramesOf(const std::string& mp3) {
  ByteSource bytes(std::as_bytes(std::span(mp3)), "mp3");
  Pieces frames;
  for (std::int64_t at = 0; at < bytes.size(); at += std::ssize(frames.back())) {
    frames.push_back(mp3.substr(at, ReadMp3Frame(bytes, at).value().size));
  }
  return frames;
}

Pieces PagesOf(const std::string& ogg) {
  Pieces pages;
  for (std::size_t at = 0; at < ogg.size(); at += pages.back().size()) {
    pages.push_back(ogg.substr(at, ogg.find("OggS", at + 1) - at));
  }
  return pages;
}

std::string WithCrc(std::string page) {
  auto* bytes = reinterpret_cast<unsigned char*>(page.data());
  const int header = 27 + bytes[26];
  ogg_page view = {bytes, header, bytes + header, std::ssize(page) - header};
  ogg_page_checksum_set(&view);
  return page;
}

std::string ShiftGranules(const std::string& ogg, std::int64_t shift) {
  Pieces pages = PagesOf(ogg);
  for (std::string& page : pages) {
    const auto granule = static_cast<std::int64_t>(LittleEndian(page, 6, 8));
    for (int i = 0; i < 8 && granule > 0; ++i) page[6 + i] = (granule + shift) >> 8 * i;
    page = WithCrc(page);
  }
  return Join(pages);
}

class OddStreams : public AudioFileTest {
 protected:
  // The codecs' libraries print through stderr, unless they are told not to.
  void SetUp() override { testing::internal::CaptureStderr(); }
  void TearDown() override { EXPECT_EQ(testing::internal::GetCapturedStderr(), ""); }

  std::string Make(int format, int count, int sample_rate = 16000, int channels = 1) {
    return ReadFile(
        WriteAudio(folder_.Path("made"), Signal(count * channels), sample_rate, channels, format));
  }
  // From memory, since writing thousands of files is slow.
  static std::string Refuse(const std::string& bytes) {
    try {
      AudioFile file(std::as_bytes(std::span(bytes)), "odd.wav", 0);
      Slice(file, 0, file.info().num_samples);
    } catch (const DataError& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("odd.wav: "));
      return error.what();
    }
    return "accepted";
  }
  Floats Decode(const std::string& bytes) { return Whole(Save(bytes)); }

  void ExpectAudio(const std::string& bytes, const Floats& expected) {
    const Floats decoded = Decode(bytes);
    EXPECT_EQ(decoded.size(), expected.size());
    EXPECT_TRUE(decoded == expected);
    ExpectSlicesMatchWhole(Save(bytes));
  }
};

TEST_F(OddStreams, JoinedFilesGiveAllTheirParts) {
  for (const int format : kAllFormats) {
    SCOPED_TRACE(testing::Message() << std::hex << format);
    const std::string a = Make(format, 9000), b = Make(format, 5001);
    const Floats first = Decode(a), second = Decode(b);
    ASSERT_EQ(first.size(), 9000);
    ExpectAudio(Join({a, b, a}), first + second + first);
    ExpectAudio(a + a, first + first);
    ExpectAudio(Join({a, Id3v1(), std::string(700, '\0'), Id3v2(), b}), first + second);
  }
}

TEST_F(OddStreams, PaddingAndTagsMakeNoDifference) {
  const std::string page = "<html>" + std::string(3000, 'x') + "</html>\n", zeros(5000, '\0');
  const std::string ape = "APETAGEX\xd0\7\0\0\x20\0\0\0\0\0\0\0\0\0\0\xa0"s + std::string(8, '\0');
  for (const int format : kAllFormats) {
    SCOPED_TRACE(testing::Message() << std::hex << format);
    const std::string bytes = Make(format, 6000);
    const Floats expected = Decode(bytes);
    for (const std::string& tail : {page, zeros, Id3v1(), Id3v2(), Join({ape, ape, Id3v1()})}) {
      ExpectAudio(bytes + tail, expected);
    }
    ExpectAudio(Join({Id3v2(), zeros, bytes}), expected);
  }
}

TEST_F(OddStreams, PartsThatDifferAreRefused) {
  for (const int format : {kWav, kFlac, kMp3, kVorbis, kOpus}) {
    SCOPED_TRACE(testing::Message() << std::hex << format);
    const std::string bytes = Make(format, 5000);
    for (const std::string& other : {Make(format, 4000, 8000), Make(format, 4000, 16000, 2)}) {
      EXPECT_THAT(Refuse(bytes + other), ContainsRegex("differ.*separate files"));
    }
  }
}

TEST_F(OddStreams, JoinedFormatsGiveBothPartsOrAreRefused) {
  for (const int first : {kWav, kFlac, kMp3, kVorbis, kOpus}) {
    for (const int second : {kWav, kFlac, kMp3, kVorbis, SF_FORMAT_AIFF | SF_FORMAT_PCM_16}) {
      SCOPED_TRACE(testing::Message() << std::hex << first << " " << second);
      const std::string a = Make(first, 5000), b = Make(second, 7000);
      const std::string refusal = Refuse(a + b);
      if (refusal == "accepted") {
        ExpectAudio(a + b, Decode(a) + Decode(b));
      } else {
        EXPECT_THAT(refusal, HasSubstr("separate files"));
      }
    }
  }
}

// Silence makes the file small enough to pass for one stream.
TEST_F(OddStreams, AFlacThatPassesForOneOfItsPartsIsNotCutShort) {
  Shorts samples = Signal(4096);
  samples.resize(10 * 4096);
  for (const int format : {kFlac, SF_FORMAT_FLAC | SF_FORMAT_PCM_24}) {
    const std::string bytes = Encode(samples, format);
    EXPECT_THAT(Refuse(bytes + bytes), ContainsRegex("joined.*separate files"));
  }
}

TEST_F(OddStreams, AFileCutAnywhereIsRefused) {
  for (const int format : kAllFormats) {
    const std::string bytes = Make(format, 20000);
    const int size = static_cast<int>(bytes.size());
    for (const int kept : {size - 1, size - 7, size - 40, size * 3 / 4}) {
      EXPECT_THAT(Refuse(bytes.substr(0, kept)), HasSubstr("truncated"))
          << kept << " of " << size << " of " << std::hex << format;
      EXPECT_THAT(Refuse(bytes + bytes.substr(0, kept)), HasSubstr("truncated"))
          << kept << " of " << size << " of a second " << std::hex << format;
    }
    for (int kept = 1; kept < size; kept += kept < 130 ? 1 : size / 23) {
      EXPECT_NE(Refuse(bytes.substr(0, kept)), "accepted")
          << kept << " of " << size << " of " << std::hex << format;
    }
  }
}

TEST_F(OddStreams, AStreamedFlacCutInsideAFrameIsRefused) {
  const std::string bytes = Make(kFlac, 9000).replace(22, 4, "\0\0\0\0"s);
  EXPECT_THAT(Refuse(bytes.substr(0, bytes.size() - 9)), HasSubstr("truncated"));
  ExpectAudio(bytes + bytes, Decode(bytes) + Decode(bytes));
}

TEST_F(OddStreams, AWavWithMoreSamplesThanItsHeaderSaysIsRefused) {
  EXPECT_THAT(Refuse(Make(kWav, 100) + Make(kWav, 3000).substr(44)),
              ContainsRegex("6000 bytes more.*sox --ignore-length"));
}

TEST_F(OddStreams, AWavThatCountsItsHeaderIntoItsSamplesIsWhole) {
  std::string bytes = Make(kWav, 100);
  const Floats expected = Decode(bytes);
  ExpectAudio(bytes.replace(40, 4, bytes.substr(4, 4)), expected);
}

TEST_F(OddStreams, AWavWhoseListRunsPastItsEndIsRefused) {
  const std::string list = "LIST\x1a\0fLa\2:"s + std::string(200, '\xff');
  EXPECT_THAT(Refuse(Make(kWav, 0).substr(0, 36) + list), HasSubstr("truncated"));
}

TEST_F(OddStreams, Mp3InAWavIsThatMp3) {
  const std::string mp3 = Make(kMp3, 9000);
  std::string header = Make(kWav, 0).replace(20, 2, "\x55\0"s);
  for (int i = 0; i < 4; ++i) header[40 + i] = mp3.size() >> 8 * i;
  ExpectAudio(header + mp3, Decode(mp3));
}

TEST_F(OddStreams, AnMp3MayStartInMidFrame) {
  for (const int sample_rate : {16000, 44100}) {
    const Pieces frames = FramesOf(Make(kMp3, 40000, sample_rate));
    const Floats whole = Decode(Join(frames, 1));
    const std::size_t per_frame = whole.size() / (frames.size() - 1);
    const std::string bytes = frames[8].substr(11) + Join(frames, 9);
    const Floats rest = Decode(bytes);
    ASSERT_EQ(rest.size(), whole.size() - 8 * per_frame);
    // The first frames reach back into what is gone.
    EXPECT_TRUE(std::equal(rest.rbegin(), rest.rend() - 10 * per_frame, whole.rbegin()));
    ExpectSlicesMatchWhole(Save(bytes));
    // A capture of a running stream ends as it starts.
    EXPECT_EQ(Decode(bytes.substr(0, bytes.size() - 5)).size(), rest.size() - per_frame);
  }
}

TEST_F(OddStreams, Mp3sThatStateNoLengthMayBeJoinedAndTagged) {
  const Pieces frames = FramesOf(Make(kMp3, 9000));
  const std::string stated = Join(frames), bare = Join(frames, 1);
  const Floats audio = Decode(bare);
  ExpectAudio(Join(frames, 1, 7) + Id3v2() + Join(frames, 7), audio);
  ExpectAudio(stated + bare, Decode(stated) + audio);
  ExpectAudio(bare + stated, audio + Decode(stated));
  for (const std::string& between : {""s, Id3v1() + Id3v2(), std::string(99, '\0'), "<html>"s}) {
    EXPECT_EQ(Decode(Join({bare, between, bare})).size(), 2 * audio.size());
    ExpectSlicesMatchWhole(Save(Join({bare, between, bare})));
  }
}

TEST_F(OddStreams, AnMp3ThatLacksFramesIsRefused) {
  const Pieces frames = FramesOf(Make(kMp3, 20000));
  const std::string stated = Join(frames), bare = Join(frames, 1);
  const auto refused = AllOf(ContainsRegex("truncated|damaged"), HasSubstr("ffmpeg"));
  EXPECT_THAT(Refuse(Join(frames, 0, frames.size() - 1)), refused);
  EXPECT_THAT(Refuse(Join(frames, 0, 9) + Join(frames, 10)), refused);
  EXPECT_THAT(Refuse(Join(frames, 0, 9) + stated), refused);
  EXPECT_THAT(Refuse(bare.substr(0, bare.size() - 5)), refused);
  const std::size_t last = frames.size() - 1;
  EXPECT_THAT(Refuse(Join(frames, 1, last - 1) + frames[last - 1].substr(1) + frames[last]),
              refused);
  for (const std::string& bytes : {stated, bare}) {
    EXPECT_THAT(Refuse(std::string(bytes).replace(1000, 1024, 1024, '\0')), refused);
    EXPECT_THAT(Refuse(std::string(bytes).erase(1000, 50)), refused);
  }
}

TEST_F(OddStreams, AnOggThatLacksAPageIsRefused) {
  const auto refused = AllOf(ContainsRegex("truncated|damaged"), HasSubstr("ffmpeg"));
  for (const int format : {kVorbis, kOpus}) {
    const std::string link = Make(format, 50000);
    const Pieces pages = PagesOf(link + Make(format, 50000));
    ASSERT_GE(pages.size(), 8);
    for (std::size_t i = 1; i < pages.size(); ++i) {
      SCOPED_TRACE(testing::Message() << "page " << i << " of " << std::hex << format);
      EXPECT_THAT(Refuse(Join(pages, 0, i) + Join(pages, i + 1)), refused);
      EXPECT_THAT(Refuse(Join(pages, 0, i + 1) + Join(pages, i)), refused);
      Pieces flipped = pages;
      flipped[i].back() ^= 1;
      EXPECT_THAT(Refuse(Join(flipped)), refused);
      EXPECT_THAT(Refuse(Join(pages, 0, i) + pages[i].substr(0, 2)), refused);
      if (Join(pages, 0, i) != link) {
        EXPECT_THAT(Refuse(Join(pages, 0, i)), refused);
      }
    }
  }
}

TEST_F(OddStreams, OggMayHoldOtherStreamsButOnlyOneOfAudio) {
  for (const int format : {kVorbis, kOpus}) {
    const Pieces ours = PagesOf(Make(format, 30000));
    Pieces other = PagesOf(Make(kVorbis, 20000));
    const auto multiplexed = [&] {
      return Join({other[0], ours[0], other[1], Join(ours, 1, 3), Join(other, 2), Join(ours, 3)});
    };
    EXPECT_THAT(Refuse(multiplexed()), ContainsRegex("several audio streams.*-map"));
    other[0] = WithCrc(other[0].replace(28, 7, "\x80theora"));
    ExpectAudio(multiplexed(), Decode(Join(ours)));
    EXPECT_THAT(Refuse(Join(other)), ContainsRegex("without Opus or Vorbis.*ffmpeg"));
  }
}

// libogg drops what it takes for the rest of an earlier packet, and the second header comes first.
TEST_F(OddStreams, AFirstOggPageThatClaimsToContinueAPacketIsRefused) {
  for (const int format : {kVorbis, kOpus}) {
    Pieces pages = PagesOf(Make(format, 5000));
    pages[0] = WithCrc(pages[0].replace(5, 1, "\3"));
    EXPECT_THAT(Refuse(Join(pages)), HasSubstr("headers are malformed"));
  }
}

TEST_F(OddStreams, OpusThatStatesNoRateKeepsItsWholeBand) {
  Pieces pages = PagesOf(Encode(Signal(16000), kOpus));
  pages[0] = WithCrc(pages[0].replace(pages[0].find("OpusHead") + 12, 4, 4, '\0'));
  EXPECT_EQ(AudioFile(Save(Join(pages)), 0).info(), (AudioInfo{48000, 48000}));
}

TEST_F(OddStreams, RemuxingMayShiftTheTimesOfOggPages) {
  const std::string opus = Make(kOpus, 50000), vorbis = Make(kVorbis, 50000);
  for (const std::int64_t shift : {-600, 480000})
    ExpectAudio(ShiftGranules(opus, shift), Decode(opus));
  const Floats whole = Decode(vorbis);
  ExpectAudio(ShiftGranules(vorbis, 160000), whole);
  // This is how Vorbis says that its start was cut off.
  ExpectAudio(ShiftGranules(vorbis, -3000), Floats(whole.begin() + 3000, whole.end()));
}

TEST_F(OddStreams, TheAwkwardFilesHaveTheirLengths) {
  REQUIRE_TEST_DATA();
  const auto length = [](const std::string& name, int sample_rate = 16000) {
    const std::string path = DataPath("awkward/" + name);
    EXPECT_EQ(AudioFile(path, 0).info().sample_rate, sample_rate) << name;
    ExpectSlicesMatchWhole(path);
    return Whole(path).size();
  };
  NoticeLog notices;
  EXPECT_THAT(length("joined.mp3"), AllOf(testing::Ge(80000), testing::Le(83200)));
  EXPECT_EQ(length("chained.ogg"), 80000);
  EXPECT_EQ(length("zeros_after_tag.mp3"), 49536);
  EXPECT_EQ(length("text_after.mp3"), 49536);
  EXPECT_NEAR(length("from_webm.opus"), 32000, 16);  // WebM counts in milliseconds.
  EXPECT_EQ(length("gsm.wav", 8000), 24000);
  EXPECT_THAT(Refusal(DataPath("awkward/truncated.au")), HasSubstr("truncated"));
  EXPECT_THAT(notices.lines(), testing::IsEmpty());
  EXPECT_EQ(length("placeholder_size.wav"), 48000);
  EXPECT_THAT(notices.lines(), testing::ElementsAre(HasSubstr("placeholder_size.wav")));
}

TEST_F(OddStreams, PiecesOfTheAwkwardFilesEqualTheWhole) {
  REQUIRE_TEST_DATA();
  for (const char* name : {"awkward/noisy_seeks.mp3", "awkward/cut_by_copy.ogg"}) {
    const Floats whole = Whole(DataPath(name));
    ASSERT_GE(whole.size(), 6 * 16000);
    for (std::size_t first = 0; first + 16000 <= whole.size(); first += 16000) {
      AudioFile file(DataPath(name), 0);
      const Floats piece = Slice(file, first, 16000);
      EXPECT_TRUE(std::equal(piece.begin(), piece.end(), &whole[first])) << name << " " << first;
    }
  }
}

}  // namespace
}  // namespace wavefeed::test
