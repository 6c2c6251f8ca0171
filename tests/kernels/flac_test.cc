// The CUDA decoder of FLAC, on the job lists that the CPU's decoder takes.
#include "kernels/flac/flac.h"

#include <algorithm>
#include <cstring>

#include "host/audio/find_audio_files.h"
#include "tests/host/audio/flac_fixture.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

namespace wavefeed::test {
namespace {

class FlacKernel : public BackendTest, protected FlacDraws {
 protected:
  /// Writes the samples of the waiting jobs, as Finish does, but leaves the jobs in the queue.
  /// Returns 0, or 1 more than the index of a malformed job.
  int RunKernel() {
    constexpr char kGap = 0x55;
    std::vector<cuda::PlacedFlacJob> placed;
    std::size_t end = 0;
    for (const FlacJob& job : queue_.jobs()) {
      // Most blocks are aligned, as in a loader.
      const std::size_t skew = (job.first + Pick({0, 0, 0, Draw(1, 7)})) % 8 * job.sample_size();
      const std::size_t start = RoundUp<std::size_t>(end + 1, cuda::kFlacBlockAlignment) + skew;
      placed.push_back(
          {job, 0, static_cast<std::int64_t>(start), static_cast<int>(placed.size()) + 1});
      end = start + job.count * job.sample_size();
    }
    std::vector<char> memory(end + 64, kGap);
    int mark = 0;
    const auto jobs = CopyToDevice(GetParam(), placed.data(), placed.size() * sizeof(placed[0]));
    const auto bytes = CopyToDevice(GetParam(), queue_.bytes().data(), queue_.bytes().size());
    const auto scratch = CopyToDevice(GetParam(), memory.data(), memory.size());
    const auto flag = CopyToDevice(GetParam(), &mark, sizeof mark);
    cuda::DecodeFlac(
        {static_cast<const cuda::PlacedFlacJob*>(jobs.get()), placed.size()},
        {static_cast<const std::byte*>(bytes.get()), static_cast<float*>(scratch.get())},
        static_cast<int*>(flag.get()), nullptr);

    memory = CopyFromDevice(GetParam(), scratch.get(), memory.size());
    for (const cuda::PlacedFlacJob& each : placed) {
      const std::size_t size = each.job.count * each.job.sample_size();
      std::memcpy(each.job.samples, &memory[each.samples], size);
      std::memset(&memory[each.samples], kGap, size);
    }
    EXPECT_TRUE(memory == std::vector<char>(memory.size(), kGap)) << "it wrote outside a job";
    std::memcpy(&mark, CopyFromDevice(GetParam(), flag.get(), sizeof mark).data(), sizeof mark);
    return mark;
  }

  FlacQueue queue_ = FlacQueue::ForWholeUtterances();
};

INSTANTIATE_TEST_SUITE_P(, FlacKernel, testing::Values(GpuBackend()),
                         testing::PrintToStringParamName());

TEST_P(FlacKernel, PooledCropsOfAnySettingsAreWhatWasEncoded) {
  std::vector<Shorts> decoded, expected;
  std::vector<std::vector<float>> decoded_means, means;
  std::size_t jobs = 0;
  const auto run = [&] {
    jobs += queue_.jobs().size();
    if (!queue_.jobs().empty()) {
      EXPECT_EQ(RunKernel(), 0);
    }
    queue_.Clear();
  };
  for (int trial = 0; trial < 150; ++trial) {
    FlacSettings settings = DrawSettings();
    if (trial == 0) settings.block_size = 65535;
    const int size = trial == 0 ? 70000 : Draw(1, std::min(20000, 100 * settings.block_size));
    const Ints samples = DrawSignal(size, settings);
    const FlacStream stream = EncodeFlac(samples, settings);
    if (stream.bytes.ends_with('\0')) continue;  // The host would decode all that is queued.
    Covered file(stream.bytes);
    for (int crop = 0; crop < 4; ++crop) {
      const int first = crop == 0 ? 0 : Draw(0, size - 1);
      const int count = crop == 0 ? size : Draw(1, std::min(size - first, 9000));
      const int channel = crop % settings.channels;
      decoded.push_back(file.Queue(first, count, channel, queue_));
      expected.push_back(Piece(samples, settings, first, count, channel));
      if (settings.channels == 1 || crop > 1) continue;
      decoded_means.push_back(file.Queue<float>(first, count, kChannelMean, queue_));
      means.push_back(MeanPiece(samples, settings, first, count));
    }
    if (trial % 10 == 9) run();
  }
  run();
  EXPECT_GT(jobs, 5000);
  for (std::size_t i = 0; i < decoded.size(); ++i) EXPECT_TRUE(decoded[i] == expected[i]) << i;
  for (std::size_t i = 0; i < means.size(); ++i) EXPECT_TRUE(decoded_means[i] == means[i]) << i;
}

TEST_P(FlacKernel, EscapesAndWideParametersAreRead) {
  Shorts expected, samples(96);
  queue_.Add({.block_size = 96, .count = 96, .samples = samples.data()}, DrawEscapes(expected));
  EXPECT_EQ(RunKernel(), 0);
  EXPECT_EQ(samples, expected);
}

TEST_P(FlacKernel, RealFilesGiveWhatLibFlacGives) {
  REQUIRE_TEST_DATA();
  int files = 0;
  for (const std::string& path : FindAudioFiles(DataPath("speech/librispeech"))) {
    const std::string bytes = ReadFile(path);
    if (!path.ends_with(".flac") || bytes.ends_with('\0')) continue;
    Covered file(bytes);
    const Shorts samples = file.Queue(0, file.size(), 0, queue_);
    EXPECT_EQ(RunKernel(), 0);
    queue_.Clear();
    EXPECT_TRUE(samples == DecodeWithLibFlac(path)) << path;
    ++files;
  }
  EXPECT_GE(files, 20);
}

TEST_P(FlacKernel, AGarbledFrameGivesTheVerdictAndTheSamplesOfTheCpu) {
  int malformed = 0, accepted = 0;
  for (int streams = 0; streams < 40; ++streams) {
    FlacSettings settings = DrawSettings();
    settings.block_size = Pick({192, 256});
    settings.sample_rate = 16000;  // These make a header of 6 bytes.
    const int size = settings.block_size;
    const FlacStream stream = EncodeFlac(DrawSignal(2 * size, settings), settings);
    for (int trial = 0; trial < 25; ++trial) {
      const int channel = settings.channels == 1 ? 0 : Draw(kChannelMean, 1);
      const std::string bytes = Garble(stream, 0);
      // Floats have room for either type.
      const std::vector<float> samples = Covered(bytes).Queue<float>(0, size, channel, queue_);
      const int mark = RunKernel();
      const std::string from_kernel(reinterpret_cast<const char*>(samples.data()), 4UL * size);
      ASSERT_EQ(mark, queue_.Finish() ? 0 : 1) << streams << ", " << trial;
      ASSERT_EQ(std::memcmp(from_kernel.data(), samples.data(), from_kernel.size()), 0);
      ++(mark == 0 ? accepted : malformed);
    }
  }
  EXPECT_GT(malformed, 200);
  EXPECT_GT(accepted, 100);
}

}  // namespace
}  // namespace wavefeed::test
