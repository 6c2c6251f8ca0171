// The order in which the CUDA host code queues its work. Only the emulator can tell.
#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <thread>
#include <vector>

#include "host/cuda/device_flag.h"
#include "host/cuda/memory.h"
#include "kernels/common/cuda_check.h"
#include "tests/emulator/emulator.h"
#include "tests/support/messages.h"
#include "tests/support/suite.h"

namespace wavefeed::test {
namespace {

/// More than a pipeline keeps in flight, so that every buffer comes round again.
constexpr std::uint32_t kSteps = 8;

class OwnedStream {
 public:
  explicit OwnedStream(unsigned flags = cudaStreamNonBlocking) {
    cuda::Check(cudaStreamCreateWithFlags(&stream_, flags), "cudaStreamCreate");
  }
  OwnedStream(const OwnedStream&) = delete;
  OwnedStream& operator=(const OwnedStream&) = delete;
  ~OwnedStream() { cudaStreamDestroy(stream_); }

  Stream get() const { return stream_; }
  void Synchronize() const { cuda::Check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize"); }

 private:
  cudaStream_t stream_ = nullptr;
};

/// A training loop whose model reads each batch late. A missing wait shows as other bytes.
class Streams : public BackendTest {
 protected:
  using Step = std::function<void(const Pipeline&, std::uint32_t step)>;

  /// Sizes rise and fall, so that buffers are both reused and outgrown.
  static Clips Input(std::uint32_t step) {
    const int length = 900 + 700 * static_cast<int>(step % 5);
    return WithTokens(NoiseClips({length, 500}, {step == 5 ? 11025 : 16000, 8000}), {5, 9});
  }

  /// The input is gone by the time that this returns.
  static Batch RunStep(const Pipeline& pipeline, std::uint32_t step, const OwnedStream& stream) {
    return pipeline.Run(Borrow(Input(step)), {.epoch = step, .stream = stream.get()});
  }

  /// Queues the model's read of the batch.
  void Consume(const Batch& batch, std::uint32_t step, const OwnedStream& stream) {
    for (const ArrayView& array : {batch.features(), batch.lengths(), batch.hotword_labels()}) {
      emulator::Enqueue(stream.get(), [array, &bytes = seen_[step]] {
        const auto* data = static_cast<const char*>(array.data);
        bytes.insert(bytes.end(), data, data + array.bytes());
      });
    }
  }

  /// The loop must read the same as when all is eager: with all work deferred, and with ours eager
  /// and the model's deferred.
  void ExpectSameAsEager(const Step& step) {
    banks_.AddAssortment();
    Config config = banks_.Attach(EveryRandomStage());
    config.crop.reset();
    config.speed->quality = ResampleQuality::kSinc;
    const auto loop = [&] {
      seen_.assign(kSteps, {});
      {
        const Pipeline pipeline = MakePipeline(config);
        for (std::uint32_t i = 0; i < kSteps; ++i) step(pipeline, i);
      }
      model_->Synchronize();
      ours_->Synchronize();
      return seen_;
    };
    ours_.emplace();
    model_.emplace();
    const auto expected = loop();
    EXPECT_FALSE(expected.back().empty());
    emulator::Defer(model_->get());
    EXPECT_TRUE(loop() == expected) << "with the model's work deferred";
    emulator::SetSchedule(emulator::Schedule::kDeferred);
    EXPECT_TRUE(loop() == expected) << "with all work deferred";
    EXPECT_FALSE(emulator::HasContext(0));
  }

  std::optional<OwnedStream> ours_;
  std::optional<OwnedStream> model_;

 private:
  std::vector<std::vector<char>> seen_;
};
INSTANTIATE_TEST_SUITE_P(, Streams, testing::Values(GpuBackend()),
                         testing::PrintToStringParamName());

TEST_P(Streams, TheModelSharesOurStream) {
  ExpectSameAsEager([&](const Pipeline& pipeline, std::uint32_t step) {
    Consume(RunStep(pipeline, step, *model_), step, *model_);
  });
}

TEST_P(Streams, TheModelHasAStreamOfItsOwn) {
  ExpectSameAsEager([&](const Pipeline& pipeline, std::uint32_t step) {
    const Batch batch = RunStep(pipeline, step, *ours_);
    batch.UseOn(model_->get());
    Consume(batch, step, *model_);
  });
}

TEST_P(Streams, ABatchIsUsedAndReleasedOnAThreadOfAnotherDevice) {
  ExpectSameAsEager([&](const Pipeline& pipeline, std::uint32_t step) {
    std::thread([&, batch = RunStep(pipeline, step, *ours_)] {
      batch.UseOn(model_->get());
      Consume(batch, step, *model_);
    }).join();
  });
}

TEST_P(Streams, RunsSwitchBetweenStreams) {
  ExpectSameAsEager([&](const Pipeline& pipeline, std::uint32_t step) {
    const OwnedStream& stream = step % 3 == 0 ? *ours_ : *model_;
    Consume(RunStep(pipeline, step, stream), step, stream);
  });
}

TEST_P(Streams, RunReturnsBeforeTheWorkIsDoneAndCopyToHostWaitsForIt) {
  const OwnedStream stream;
  const Pipeline pipeline = MakePipeline(Config());
  const Output expected = Fetch(RunStep(pipeline, 0, stream));
  emulator::SetSchedule(emulator::Schedule::kDeferred);
  bool started = false;
  emulator::Enqueue(stream.get(), [&] { started = true; });
  const Batch batch = RunStep(pipeline, 0, stream);
  EXPECT_FALSE(started);
  EXPECT_TRUE(SameOutput(Fetch(batch), expected, Identical));
}

TEST_P(Streams, DeviceSamplesAreReadInStreamOrder) {
  const OwnedStream stream;
  const Clips clips = {FloatClip(Signal(500, 0.25))};
  const Pipeline pipeline = MakePipeline(MakeConfig("features.type=none"));
  const std::vector<float> stale(500);
  const auto memory = CopyToDevice(GetParam(), stale.data(), 500 * sizeof(float));
  emulator::Defer(stream.get());
  emulator::Enqueue(stream.get(), [&] {
    std::memcpy(memory.get(), clips[0].audio.view().data, 500 * sizeof(float));
  });
  std::vector<Utterance> utterances = Borrow(clips);
  utterances[0].samples.data = memory.get();
  const Batch batch = pipeline.Run(utterances, {.stream = stream.get(), .samples_on_device = true});
  EXPECT_TRUE(Identical(Fetch(batch).features[0], Matrix(500, 1, 0.25)));
}

TEST_P(Streams, ARunWaitsForTheLastOneWhoseWorkMemoryItTakesOver) {
  const OwnedStream slow;
  const OwnedStream quick;
  const Pipeline pipeline = MakePipeline(MakeConfig("cmvn.mean=true"));
  RunStep(pipeline, 0, quick);
  emulator::Defer(slow.get());
  bool slow_one_ran = false;
  emulator::Enqueue(slow.get(), [&] { slow_one_ran = true; });
  const Batch first = RunStep(pipeline, 0, slow);
  EXPECT_FALSE(slow_one_ran);
  const Batch second = RunStep(pipeline, 0, quick);
  quick.Synchronize();
  EXPECT_TRUE(slow_one_ran);
}

TEST_P(Streams, FiltersAreNotReplacedUnderQueuedWork) {
  const OwnedStream stream;
  const Config config = MakeConfig("features.type=none resample.quality=sox");
  const Pipeline pipeline = MakePipeline(config);
  // Each of these rates has a filter of over a megabyte, so a later one takes an earlier one's
  // place.
  const auto input = [](int step) { return NoiseClips({100}, {44101 - 9000 * (step % 3)}); };
  for (int step = 0; step < 3; ++step) pipeline.Run(Borrow(input(step)));
  emulator::Defer(stream.get());
  std::vector<Batch> batches;
  for (int step = 3; step < 7; ++step) {
    batches.push_back(pipeline.Run(Borrow(input(step)), {.stream = stream.get()}));
  }
  for (int step = 3; const Batch& batch : batches) {
    EXPECT_TRUE(SameOutput(Fetch(batch), Process(config, input(step++)), Identical));
  }
}

TEST_P(Streams, AnOutputThatNobodyReadIsRewrittenInOrder) {
  const OwnedStream slow;
  const OwnedStream quick;
  cuda::DeviceOutput output;
  emulator::Defer(slow.get());
  int last_writer = 0;
  for (int writer = 1; const OwnedStream* stream : {&slow, &quick}) {
    output.BeginWriting(stream->get());
    emulator::Enqueue(stream->get(), [&last_writer, writer] { last_writer = writer; });
    output.EndWriting(stream->get());
    ++writer;
  }
  slow.Synchronize();
  EXPECT_EQ(last_writer, 2);
}

TEST_P(Streams, ADeviceFlagIsLeftAloneWhileACopyOfItIsOnItsWay) {
  const OwnedStream slow;
  cuda::DeviceFlag flag(slow.get());
  emulator::Defer(slow.get());
  emulator::Enqueue(slow.get(), [&flag] { *flag.data() = 1; });
  emulator::ResetCounters();
  EXPECT_EQ(flag.Poll(slow.get()), 0);
  EXPECT_EQ(flag.Poll(slow.get()), 0);
  EXPECT_EQ(emulator::GetCounters().other_copies, 1);
  slow.Synchronize();
  EXPECT_EQ(flag.Poll(slow.get()), 1);
  slow.Synchronize();
}

TEST_P(Streams, ACapturingStreamIsRefusedAndNoCaptureIsSpoilt) {
  const OwnedStream captured;
  const OwnedStream other;
  const Pipeline pipeline = MakePipeline(Config());
  std::optional<Batch> batch = RunStep(pipeline, 0, captured);
  const Output expected = Fetch(*batch);
  const void* memory = batch->features().data;

  emulator::SetCapturing(captured.get(), true);
  EXPECT_TRUE(Fails<DeviceError>([&] { RunStep(pipeline, 0, captured); }, {"graph", "outside"}));
  EXPECT_TRUE(Fails<DeviceError>([&] { batch->UseOn(captured.get()); }, {"graph", "outside"}));
  batch.reset();  // Nothing can tell now when that stream has read it.
  batch = RunStep(pipeline, 0, other);
  EXPECT_NE(batch->features().data, memory);
  EXPECT_TRUE(SameOutput(Fetch(*batch), expected, Identical));
  emulator::SetCapturing(captured.get(), false);
  EXPECT_TRUE(SameOutput(Fetch(RunStep(pipeline, 0, captured)), expected, Identical));
}

TEST_P(Streams, TheDefaultStreamIsRefusedWhileOneThatItWaitsForIsCapturing) {
  const Pipeline pipeline = MakePipeline(Config());
  const OwnedStream blocking(cudaStreamDefault);
  emulator::SetCapturing(blocking.get(), true);
  EXPECT_TRUE(Fails<DeviceError>([&] { pipeline.Run(Borrow(Input(0))); }, {"graph"}));
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  emulator::SetCapturing(blocking.get(), false);
}

}  // namespace
}  // namespace wavefeed::test
