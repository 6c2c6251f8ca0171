// What `wavefeed pack` puts into its shards.
#include "tests/tools/pack_fixture.h"

namespace wavefeed::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(PackTest, KeepsEveryBitAndLabelOfEveryKindOfInput) {
  Samples extremes = Noise(5000);
  extremes[0] = INT16_MIN;
  extremes[1] = INT16_MAX;
  WriteAudio(folder_.Path("clips/s1/a.wav"), extremes);
  WriteAudio(folder_.Path("two.wav"), Interleaved(Noise(3200), Slice(extremes, 0, 3200)), 16000, 2);
  folder_.Write("a.ark", "ark " + WavBytes(Noise(700)));
  folder_.Write("data/wav.scp", "r sox ../two.wav -t wav - remix 2 |\nark ../a.ark:4\n");
  folder_.Write("data/segments", "late r 0.1 0.2\nark ark 0 -1\nearly r 0 0.15\n");
  folder_.Write("data/text", "late 今天 下雨\nearly good day\nark a\n");
  folder_.Write("data/utt2spk", "late s1\nearly s2\nark s3\n");
  folder_.Write("list.jsonl", R"({"key": "vad", "wav": "two.wav", "vad": [[0.1, 0.2], [0, 0.1]]})");
  WriteTar(folder_.Path("x.tar"), {{"x.audio.wav", WavBytes(Noise(1))}, {"x.txt", "two\nlines"}});
  WriteLmdb(folder_.Path("store"), {{"noise", WavBytes(Noise(900))}});

  for (const std::string format : {"flac", "wav"}) {
    ASSERT_EQ(Pack(fmt::format("clips data list.jsonl x.tar store -o {0} --format {0}", format)), 0)
        << log_;
    EXPECT_THAT(log_, AllOf(HasSubstr("wrote 7 utterances to 1 shard: "), HasSubstr("is ready\n")));
    const Corpus packed = Open(format + "/shards.list");
    ASSERT_THAT(Keys(packed),
                testing::UnorderedElementsAre("s1/a", "early", "late", "ark", "vad", "x", "noise"));
    for (const char* input : {"clips", "data", "list.jsonl", "x.tar", "store"}) {
      const Corpus source = Open(input);
      for (std::size_t i = 0; i < source.size(); ++i) {
        const std::size_t found = Find(packed, source.key(i));
        EXPECT_TRUE(packed.Read(found).samples == source.Read(i).samples) << source.key(i);
        EXPECT_EQ(packed.text(found), source.text(i));
        EXPECT_EQ(packed.speaker(found), source.speaker(i));
      }
    }
    EXPECT_EQ(SamplesOf(packed, "vad", 1), SamplesOf(Open("list.jsonl"), "vad", 1));
    EXPECT_THROW(SamplesOf(packed, "late", 1), DataError);
    ASSERT_EQ(Shell("tar tf " + format + "/shard-000000.tar"), 0) << log_;
    EXPECT_THAT(log_, testing::StartsWith("s1/a.txt\ns1/a.spk\ns1/a." + format + "\n"));
  }
}

TEST_F(PackTest, TakesOneChannelOnlyIfAskedTo) {
  WriteAudio(folder_.Path("two.wav"), Interleaved(Samples(99, 100), Samples(99, 300)), 16000, 2);
  ASSERT_EQ(Pack("two.wav -o all --preset funasr"), 0) << log_;
  EXPECT_EQ(SamplesOf(Open("all/shards.list"), "two", 1), Samples(99, 300));
  ASSERT_EQ(Pack("two.wav -o mean --set channel=mean"), 0) << log_;
  EXPECT_EQ(SamplesOf(Open("mean/shards.list"), "two"), Samples(99, 200));

  WriteAudio(folder_.Path("nine.wav"), Noise(90), 16000, 9);
  EXPECT_EQ(Pack("nine.wav -o out"), 1);
  EXPECT_THAT(log_, HasSubstr("nine.wav: has 9 channels, and FLAC holds 8"));
  EXPECT_EQ(Pack("nine.wav -o out --format wav"), 0) << log_;
}

TEST_F(PackTest, ResamplesAsThePipelineDoes) {
  AddClip("in/short.wav", 4410, 44100);
  AddClip("in/long.wav", 121 * 1000, 1000);  // It goes through in pieces.
  folder_.Write("wav.scp", "slow sox in/short.wav -t wav - speed 0.9 |\n");
  const std::string job = " in wav.scp --set sample_rate=2000 --set resample.quality=sox";
  ASSERT_EQ(Pack("-o out" + job), 0) << log_;
  ASSERT_EQ(Shell(kOnCpu + "-o theirs --format wav" + job), 0) << log_;
  for (const char* key : {"short", "long", "slow"}) {
    EXPECT_TRUE(SamplesOf(Open(), key) == SamplesOf(Open("theirs"), key)) << key;
  }
  EXPECT_EQ(Open().Read(0).sample_rate, 2000);
  EXPECT_EQ(Pack("in -o fast --set sample_rate=700000"), 2);
  EXPECT_THAT(log_, HasSubstr("cannot be written as flac at 700000 Hz"));
}

TEST_F(PackTest, ARecordingThatOutgrowsMemoryComesBackWhole) {
  const Samples left = Noise(1'100'000);
  const Samples right(left.rbegin(), left.rend());
  WriteAudio(folder_.Path("a.wav"), Interleaved(left, right), 8000, 2);
  ASSERT_EQ(Pack("a.wav -o out --format wav --set sample_rate=8000"), 0) << log_;
  EXPECT_TRUE(SamplesOf(Open(), "a", 0) == left && SamplesOf(Open(), "a", 1) == right);
  EXPECT_EQ(Pack("a.wav -o none --format wav --set sample_rate=8000", "TMPDIR=missing "), 1);
  EXPECT_THAT(log_, HasSubstr("error: cannot use a temporary file in missing"));
}

TEST_F(PackTest, TurnsDownWhatWouldClipAndSaysSo) {
  WriteAudio(folder_.Path("in/full.wav"), std::vector<float>{1, -1, 0.5}, 1000);
  WriteAudio(folder_.Path("in/loud.wav"), std::vector<float>{0.5, -2, 1.5}, 1000);
  std::vector<float> long_one(121 * 1000, 0.5);
  long_one.back() = 1.25;
  WriteAudio(folder_.Path("in/long.wav"), long_one, 1000);
  ASSERT_EQ(Pack("in -o out --set sample_rate=1000"), 0) << log_;
  EXPECT_THAT(log_, HasSubstr("2 turned down so as not to clip; most of all \"loud\", by 6.02 dB"));
  EXPECT_THAT(SamplesOf(Open(), "full"), ElementsAre(32767, -32768, 16384));
  EXPECT_THAT(SamplesOf(Open(), "loud"), ElementsAre(8192, -32767, 24575));
  EXPECT_EQ(SamplesOf(Open(), "long").front(), 13107);
  EXPECT_EQ(SamplesOf(Open(), "long").back(), 32767);
}

TEST_F(PackTest, AKeyComesBackAsItWentInOrIsRefused) {
  AddClip("a.wav", 100);
  const Strings kept = {"sp0.9-u1", "sp0.9-u1.txt", "id1/v7/003.wav",
                        "a b ",     "说话人/一",    "-x",
                        "a//b/./c", "dot.",         std::string(3000, 'k')};
  const Strings refused = {"../up", "/root", "./here", "a/.hidden", "a/", std::string(5000, 'k')};
  std::string list;
  for (const Strings& keys : {kept, refused}) {
    for (const std::string& key : keys) {
      list += fmt::format(R"({{"key": "{0}", "wav": "a.wav", "txt": "<{0}>"}})", key) + '\n';
    }
  }
  folder_.Write("list.jsonl", list);
  EXPECT_EQ(Pack("list.jsonl -o out", "LC_ALL=C "), 1);
  EXPECT_EQ(Count("a.wav: the key "), refused.size()) << log_;
  const Corpus packed = Open();
  ASSERT_EQ(Keys(packed), kept);
  for (std::size_t i = 0; i < kept.size(); ++i) EXPECT_EQ(packed.text(i), '<' + kept[i] + '>');
}

TEST_F(PackTest, ShardsHoldWholeRecordingsInOrderAndNoKeyTwice) {
  for (const char* name : {"p.wav", "q.wav", "r.wav"}) AddClip(name, 8000);
  folder_.Write("data/wav.scp", "p p.wav\nq q.wav\nr r.wav\n");
  folder_.Write("data/segments",
                "p3 p 0.3 0.4\nq1 q 0 0.1\np1 p 0 0.1\nr1 r 0 0.1\np2 p 0.1 0.3\n");
  folder_.Write("again.jsonl", R"({"key": "r1", "wav": "q.wav", "tokens": [7]})");
  ASSERT_EQ(Pack("data again.jsonl -o out --shard-size 2"), 0) << log_;
  EXPECT_THAT(log_, AllOf(HasSubstr("1 of the utterances repeat a key"),
                          HasSubstr("1 of the utterances have token ids"), HasSubstr("(3 of 3)")));
  EXPECT_THAT(Keys(Open("out/shard-000000.tar")), ElementsAre("p1", "p2", "p3"));
  EXPECT_THAT(Keys(Open("out/shard-000001.tar")), ElementsAre("q1", "r1"));
  EXPECT_EQ(SamplesOf(Open("out/shard-000002.tar"), "r1"), Noise(8000));
  EXPECT_EQ(SamplesOf(Open(), "p2"), Slice(Noise(8000), 1600, 4800));
}

TEST_F(PackTest, NamesAndCountsBadRows) {
  AddClip("good.wav", 8000);
  AddClip("silent.wav", 0);
  folder_.Write("cut.wav", WavBytes(Noise(8000)).substr(0, 9000));
  folder_.Write("wav.scp", "g good.wav\ns silent.wav\nc cut.wav\nm missing.wav\n");
  folder_.Write("segments", "a g 0 0.1\nlate g 0.1 9\nb g 0.2 0.3\ns s 0 -1\nc c 0 -1\nm m 0 1\n");
  EXPECT_EQ(Pack("wav.scp -o out --shard-size 1"), 1);
  EXPECT_THAT(log_, AllOf(HasSubstr("but late ends at 9 s"), HasSubstr("silent.wav: "),
                          HasSubstr("cut.wav: is truncated"), HasSubstr("(segment m)"),
                          HasSubstr("; 4 skipped"), HasSubstr("without 4 of the utterances")));
  EXPECT_THAT(Keys(Open()), ElementsAre("a", "b"));
  EXPECT_EQ(Open().shards(), 1);

  EXPECT_EQ(Pack("silent.wav -o none"), 1);
  EXPECT_THAT(log_, AllOf(HasSubstr("holds no samples"), HasSubstr("every input was skipped")));
  EXPECT_FALSE(Exists("none/shards.list"));
  EXPECT_EQ(Pack("good.wav missing.tar -o some"), 1);
  EXPECT_THAT(log_, AllOf(HasSubstr("missing.tar"), HasSubstr("is ready")));
}

TEST_F(PackTest, TheIndexMovesWithItsShardAndIsNotTrustedForAnother) {
  AddClip("a.wav", 800);
  AddClip("b.wav", 800);
  ASSERT_EQ(Pack("a.wav -o out"), 0) << log_;
  ASSERT_EQ(Pack("b.wav -o other"), 0) << log_;
  ASSERT_EQ(Shell("mv out moved"), 0);
  ASSERT_EQ(Pack("a.wav -o moved --resume"), 0) << log_;
  EXPECT_EQ(Open("moved/shards.list").seconds(0), 0.05);
  EXPECT_FALSE(Exists("cache"));  // A scan would have filled it.

  ASSERT_EQ(Shell("cp other/*.tar moved && touch -d yesterday moved/*.tar"), 0);
  EXPECT_THAT(Keys(Open("moved/shards.list")), ElementsAre("b"));
  EXPECT_TRUE(Exists("cache"));
}

}  // namespace
}  // namespace wavefeed::test
