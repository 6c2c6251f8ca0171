#include "tests/tools/command_fixture.h"
#include "tools/cli/diagnosis.h"

namespace wavefeed::test {
namespace {

using cli::Limit;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

enum class On { kCpu, kGpu };

cli::Diagnosis Verdict(const LoaderStats& stats) { return cli::Diagnose(stats, "the command"); }

// Ten seconds with four readers, in half of which the consumer waited.
LoaderStats Stats(On device, double disk, double decode, double upload, double kernels) {
  LoaderStats stats;
  stats.threads = 4;
  stats.elapsed_seconds = 10;
  stats.wait_seconds = 5;
  stats.disk_seconds = disk;
  stats.decode_seconds = decode;
  stats.upload_seconds = upload;
  stats.kernel_seconds = kernels;
  stats.device_bytes = device == On::kGpu ? 1 << 20 : 0;
  return stats;
}

TEST(Diagnosis, BlamesWhatIsBusyForLongest) {
  const struct {
    LoaderStats stats;
    Limit limit;
    const char* verdict;
    const char* advice;
  } cases[] = {
      {Stats(On::kCpu, 30, 2, 0, 8), Limit::kDisk, "The disk limits", "--read-ahead"},
      {Stats(On::kCpu, 1, 25, 0, 14), Limit::kDecoding, "Decoding limits", "--threads from 4"},
      {Stats(On::kCpu, 1, 14, 0, 25), Limit::kKernels, "The kernels limit", "--device cuda"},
      {Stats(On::kGpu, 30, 10, 9, 9), Limit::kDisk, "The disk limits", "SSD"},
      {Stats(On::kGpu, 10, 30, 9, 9), Limit::kDecoding, "Decoding limits", "\n    the command\n"},
      // The readers' times are larger, but four threads share them.
      {Stats(On::kGpu, 12, 20, 10, 3), Limit::kUpload, "The upload to the GPU limits", "16-bit"},
      {Stats(On::kGpu, 12, 20, 3, 10), Limit::kKernels, "The kernels limit", "--max-device-bytes"},
  };
  for (const auto& [stats, limit, verdict, advice] : cases) {
    const cli::Diagnosis diagnosis = Verdict(stats);
    EXPECT_EQ(diagnosis.limit, limit) << diagnosis.text;
    EXPECT_THAT(diagnosis.text, AllOf(testing::StartsWith(verdict), HasSubstr(advice)));
  }
}

TEST(Diagnosis, TellsAWaitForACoreFromOneForTheDisk) {
  LoaderStats stats = Stats(On::kCpu, 30, 2, 0, 8);
  stats.core_wait_seconds = 29;
  EXPECT_THAT(Verdict(stats).text, AllOf(HasSubstr("The cores limit"), Not(HasSubstr("SSD"))));
  stats.core_wait_seconds = 5;
  EXPECT_EQ(Verdict(stats).limit, Limit::kDisk);
  stats.disk_seconds = 3;
  stats.core_wait_seconds = 2;
  EXPECT_EQ(Verdict(stats).limit, Limit::kKernels);
}

TEST(Diagnosis, BlamesNothingIfTheConsumerHardlyWaits) {
  LoaderStats stats = Stats(On::kGpu, 30, 2, 1, 1);
  stats.wait_seconds = 0.11;
  EXPECT_EQ(Verdict(stats).limit, Limit::kDisk);
  stats.wait_seconds = 0.09;
  EXPECT_EQ(Verdict(stats).limit, Limit::kNothing);
  EXPECT_THAT(Verdict(stats).text, AllOf(HasSubstr("Nothing limits"), Not(HasSubstr("--"))));
  stats.padding_share = 0.4;
  EXPECT_THAT(Verdict(stats).text, AllOf(HasSubstr("40%"), HasSubstr("--sort-window")));
}

TEST(Diagnosis, BlamesNoStageThatIdlesBehindAFullRing) {
  LoaderStats stats = Stats(On::kGpu, 1, 2, 1, 1);
  EXPECT_EQ(Verdict(stats).limit, Limit::kKernels);
  stats.ring_fill = 0.9;
  EXPECT_EQ(Verdict(stats).limit, Limit::kNothing);
  stats.upload_seconds = 9;  // Staged batches fill the ring while they wait for the GPU.
  EXPECT_EQ(Verdict(stats).limit, Limit::kUpload);
}

class ProfileTest : public CommandTest {
 protected:
  ProfileTest() {
    for (int i = 0; i < 4; ++i) AddClip(fmt::format("in/{}.wav", i), 800 + i);
  }

  int Profile(const std::string& arguments) {
    return Shell("'" WAVEFEED_COMMAND "' profile --device cpu " + arguments);
  }
};

TEST_F(ProfileTest, ReportsOnBothBackEnds) {
  EXPECT_EQ(Profile("in --max-frames 10 --threads 3 --steps 4"), 0) << log_;
  EXPECT_THAT(log_, AllOf(HasSubstr("an epoch has 2 steps"), HasSubstr("Threads   3"),
                          HasSubstr(" 0.0 MiB on the GPU"), HasSubstr(" the loader"),
                          HasSubstr("top speed"), HasSubstr("page cache")));
  EXPECT_EQ(Shell("'" WAVEFEED_EMULATED_COMMAND
                  "' profile in --device cuda --batch-size 1 --steps 2 --step-ms 1"),
            0)
      << log_;
  EXPECT_THAT(log_, AllOf(HasSubstr("an epoch has 4 steps"), HasSubstr(" the loader"),
                          Not(HasSubstr("top speed")), Not(HasSubstr("page cache"))));
}

TEST_F(ProfileTest, TellsBadInputAndWrongUsageByItsStatus) {
  folder_.Write("in/empty.wav", "");
  EXPECT_EQ(Profile("in --steps 1"), 1);
  EXPECT_THAT(log_, AllOf(HasSubstr("empty.wav"), HasSubstr("Skipped   1 empty")));
  EXPECT_EQ(Profile("in/empty.wav --eval"), 1);
  EXPECT_THAT(log_, HasSubstr("no usable utterance"));
  EXPECT_EQ(Profile("in --steps 0"), 2);
  EXPECT_EQ(Profile("in --max-host-bytes 1"), 2);
  EXPECT_THAT(log_, HasSubstr("max_host_bytes"));
}

}  // namespace
}  // namespace wavefeed::test
