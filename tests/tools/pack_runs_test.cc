// Runs that share a folder: the ranks of `pack` and of `extract`, and a `pack` that is resumed.
#include "tests/tools/pack_fixture.h"

namespace wavefeed::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class RunsTest : public PackTest {
 protected:
  // With --shard-size 2, each shard is larger than the one before.
  RunsTest() {
    for (int i = 0; i < 7; ++i) AddClip(fmt::format("in/{}.wav", i), 500 << i);
  }

  std::map<std::string, std::string> Shards(std::string_view folder) {
    std::map<std::string, std::string> files = Files(folder);
    std::erase_if(files, [](const auto& file) { return !file.first.ends_with(".tar"); });
    return files;
  }

  static std::string Rank(int rank, int ranks) {
    return fmt::format(" --rank {} --world-size {}", rank, ranks);
  }

  const std::string job_ = "in --shard-size 2 -o ";
};

TEST_F(RunsTest, RanksAndThreadsMakeTheSameShardsAndTheLastRankListsThem) {
  ASSERT_EQ(Pack(job_ + "alone --threads 1"), 0) << log_;
  ASSERT_EQ(Shards("alone").size(), 4);
  for (const int rank : {2, 0, 1}) {
    EXPECT_FALSE(Exists("out/shards.list"));
    ASSERT_EQ(Pack(job_ + "out --threads 3" + Rank(rank, 3)), 0) << log_;
    EXPECT_THAT(log_, HasSubstr(rank == 1 ? "is ready" : "other ranks have"));
  }
  EXPECT_TRUE(Shards("out") == Shards("alone"));
  EXPECT_EQ(Keys(Open()), Keys(Open("in")));

  // They start at once, and one has nothing to do.
  ASSERT_EQ(Shell("seq 0 4 | xargs -P 5 -n 1 " + kCommand + "pack " + job_ +
                  "together --world-size 5 --rank"),
            0)
      << log_;
  EXPECT_TRUE(Shards("together") == Shards("alone"));
  EXPECT_EQ(Open("together/shards.list").size(), 7);
}

TEST_F(RunsTest, AKillOrAFullDiskLeavesWholeShardsToResumeFrom) {
  ASSERT_EQ(Pack(job_ + "whole"), 0) << log_;
  const std::string limit = "ulimit -c 0; ulimit -f 60; ";
  EXPECT_EQ(Pack(job_ + "out --threads 1", "trap '' XFSZ; " + limit), 1);
  EXPECT_THAT(log_, AllOf(HasSubstr("cannot write"), HasSubstr("shard-000002.tar")));
  EXPECT_EQ(Pack(job_ + "out --threads 1 --resume", limit), 128 + SIGXFSZ);
  EXPECT_EQ(Shards("out").size(), 2);
  EXPECT_FALSE(Exists("out/shards.list"));

  EXPECT_EQ(Pack(job_ + "out"), 2);
  EXPECT_THAT(log_, HasSubstr("give --resume"));
  ASSERT_EQ(Shell("truncate -s 2048 out/shard-000001.tar && rm in/0.wav in/1.wav && "
                  "touch in/0.wav in/1.wav"),
            0);
  ASSERT_EQ(Pack(job_ + "out --resume"), 0) << log_;
  EXPECT_THAT(log_, HasSubstr("resuming after 1 of 4 shards"));
  EXPECT_TRUE(Shards("out") == Shards("whole"));
  EXPECT_EQ(Files("out").size(), Files("whole").size());
}

TEST_F(RunsTest, ResumingTriesSkippedRowsAgainAndLosesNone) {
  ASSERT_EQ(Pack(job_ + "whole"), 0) << log_;
  ASSERT_EQ(Shell("cp -r in kept && : > in/2.wav && : > in/6.wav"), 0);
  EXPECT_EQ(Pack(job_ + "out"), 1);
  EXPECT_EQ(Pack(job_ + "out --resume"), 1);
  EXPECT_THAT(log_, AllOf(HasSubstr("resuming after 4 of 4"), HasSubstr("skipped in/2.wav"),
                          HasSubstr("; 2 skipped")));

  ASSERT_EQ(Shell("cp kept/2.wav in && : > in/3.wav"), 0);
  EXPECT_EQ(Pack(job_ + "out --resume"), 1);
  EXPECT_THAT(log_, HasSubstr("shard-000001.tar is left as it was"));
  EXPECT_EQ(SamplesOf(Open(), "3"), Noise(4000));

  ASSERT_EQ(Shell("cp kept/* in"), 0);
  ASSERT_EQ(Pack(job_ + "out --resume"), 0) << log_;
  EXPECT_THAT(log_, HasSubstr("resuming after 2 of 4"));
  EXPECT_TRUE(Shards("out") == Shards("whole"));
  EXPECT_EQ(Open().size(), 7);
}

TEST_F(RunsTest, RefusesAFolderOfAnotherCorpusOrOtherSettings) {
  const auto write = [&](const char* segment, const char* text) {
    folder_.Write("data/wav.scp", "r in/6.wav\n");
    folder_.Write("data/segments", segment);
    folder_.Write("data/text", text);
  };
  write("u r 0 1\n", "u yes\n");
  ASSERT_EQ(Pack("data -o out"), 0) << log_;
  const auto before = Files("out");
  const auto expect_refusal = [&](const std::string& arguments, const char* cause) {
    EXPECT_EQ(Pack(arguments + " -o out --resume"), 2) << arguments;
    EXPECT_THAT(log_, HasSubstr(cause));
  };
  expect_refusal("data --format wav", "it has \"format: flac\", and this run \"format: wav\"");
  expect_refusal("data --set sample_rate=8000", "sample_rate: 8000");
  expect_refusal("data --set channel=0", "channel: 0");
  expect_refusal("data --set resample.quality=sox", "resample: sox");
  expect_refusal("out/shards.list", "CRC-32");
  write("u r 0.5 1.5\n", "u yes\n");
  expect_refusal("data", "CRC-32");
  write("u r 0 1\n", "u no\n");
  expect_refusal("data" + Rank(1, 2), "CRC-32");
  EXPECT_TRUE(Files("out") == before);

  ASSERT_EQ(Shell("rm -r out/.wavefeed-pack"), 0);
  expect_refusal("data", "is of unknown origin");
  EXPECT_EQ(Pack("data -o 'two\nlines'"), 2);
  EXPECT_EQ(Pack("data -o data/text"), 2);
}

TEST_F(RunsTest, ARankNeedsBothFlagsAndMustExist) {
  for (const std::string command : {"pack", "extract"}) {
    for (const char* flags : {"--rank 1", "--world-size 2", "--rank 2 --world-size 2"}) {
      EXPECT_EQ(Shell(kCommand + command + " in -o out " + flags), 2) << flags;
      EXPECT_THAT(log_, AllOf(HasSubstr("--rank"), HasSubstr("--world-size")));
    }
  }
  EXPECT_FALSE(Exists("out"));
}

TEST_F(RunsTest, TheRanksOfExtractFillOneFolder) {
  ASSERT_EQ(Shell(kOnCpu + "in -o alone"), 0) << log_;
  ASSERT_EQ(Shell(kOnCpu + "in -o out" + Rank(2, 3)), 0) << log_;
  EXPECT_EQ(Files("out").size(), 3);
  EXPECT_EQ(Shell(kOnCpu + "in -o out --seed 1" + Rank(0, 3)), 2);
  EXPECT_THAT(log_, HasSubstr("several ranks cannot replace"));
  ASSERT_EQ(Shell("seq 0 1 | xargs -P 2 -n 1 " + kOnCpu + "in -o out --world-size 3 --rank"), 0)
      << log_;
  EXPECT_TRUE(Files("out") == Files("alone"));
  ASSERT_EQ(Shell(kOnCpu + "in -o out --resume"), 0) << log_;
  EXPECT_THAT(log_, HasSubstr("resuming after 7 of 7"));
}

TEST_F(RunsTest, TheRanksOfExtractWriteAnArchiveEach) {
  ASSERT_EQ(Shell(kOnCpu + "in -o ark:alone.ark"), 0) << log_;
  const std::string job = kOnCpu + "in -o ark,scp:a.ark,a.scp --threads 1 --resume";
  ASSERT_EQ(Shell(job + Rank(0, 2)), 0) << log_;
  EXPECT_EQ(Shell("trap '' XFSZ; ulimit -f 60; " + job + Rank(1, 2)), 1);
  ASSERT_EQ(Shell(job + Rank(1, 2)), 0) << log_;
  EXPECT_THAT(log_, HasSubstr("resuming after 2 of 4"));
  EXPECT_EQ(Shell("cat a.0.ark a.1.ark | cmp - alone.ark"), 0) << log_;
  EXPECT_THAT(ReadFile(folder_.Path("a.1.scp")), testing::StartsWith("3 a.1.ark:2\n"));
}

}  // namespace
}  // namespace wavefeed::test
