#include "tools/cli/profile.h"

#include <fmt/core.h>

#include <chrono>
#include <optional>
#include <thread>
#include <vector>

#include "tools/cli/diagnosis.h"
#include "wavefeed/error.h"
#include "wavefeed/loader.h"

namespace wavefeed::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kDefaultBatchSize = 32;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Returns once the next batch, of this epoch or the next, is complete on its device.
void AwaitBatch(Loader& loader) {
  std::optional<Batch> batch = loader.Next();
  if (!batch) batch = loader.Next();
  if (!batch) throw DataError("this rank has no usable utterance");
  std::vector<std::int32_t> lengths(batch->size());
  batch->CopyToHost(batch->lengths(), lengths.data());
}

// The statistics of the steps after the first batch, whose wait is part of the start-up. Unlike the
// loader's own, the wait includes that for the GPU.
LoaderStats Train(Loader& loader, const ProfileOptions& options) {
  const LoaderStats before = loader.stats();
  const Clock::time_point start = Clock::now();
  double wait_seconds = 0;
  for (std::int64_t step = 0; step < options.steps; ++step) {
    std::this_thread::sleep_for(std::chrono::milliseconds(options.step_ms));
    const Clock::time_point asked = Clock::now();
    AwaitBatch(loader);
    wait_seconds += SecondsSince(asked);
  }
  LoaderStats stats = loader.stats();
  stats.elapsed_seconds = SecondsSince(start);
  stats.wait_seconds = wait_seconds;
  stats.batches -= before.batches;
  stats.utterances -= before.utterances;
  for (const auto total :
       {&LoaderStats::audio_seconds, &LoaderStats::disk_seconds, &LoaderStats::core_wait_seconds,
        &LoaderStats::decode_seconds, &LoaderStats::upload_seconds, &LoaderStats::kernel_seconds}) {
    stats.*total -= before.*total;
  }
  return stats;
}

void PrintFigures(const LoaderStats& stats) {
  const auto per_batch = [&](double seconds) { return 1000 * seconds / stats.batches; };
  const auto mebibytes = [](std::size_t bytes) { return bytes / 1048576.0; };
  fmt::print("Speed     {:.1f} batches and {:.0f} utterances a second, {:.0f}x real time\n",
             stats.batches / stats.elapsed_seconds, stats.utterances / stats.elapsed_seconds,
             stats.audio_seconds / stats.elapsed_seconds);
  fmt::print("Waiting   {:.1f}% of the time, {:.2f} ms a step; the ring was {:.0f}% full\n",
             100 * stats.wait_seconds / stats.elapsed_seconds, per_batch(stats.wait_seconds),
             100 * stats.ring_fill);
  fmt::print("A batch   disk {:.2f} ms, decoding {:.2f} ms, upload {:.2f} ms, kernels {:.2f} ms\n",
             per_batch(stats.disk_seconds - stats.core_wait_seconds),
             per_batch(stats.decode_seconds), per_batch(stats.upload_seconds),
             per_batch(stats.kernel_seconds));
  fmt::print("Padding   {:.1f}%\n", 100 * stats.padding_share);
  fmt::print("Threads   {}\n", stats.threads);
  fmt::print("Cores     reading a batch waited {:.2f} ms for one\n",
             per_batch(stats.core_wait_seconds));
  fmt::print("Memory    {:.1f} MiB on the host, {:.1f} MiB on the GPU\n",
             mebibytes(stats.host_bytes), mebibytes(stats.device_bytes));
  for (const auto& [reason, count] : stats.skipped) fmt::print("Skipped   {} {}\n", count, reason);
}

}  // namespace

bool Profile(const Config& config, const JobOptions& job, ProfileOptions options) {
  LoaderOptions& loading = options.loader;
  if (loading.batch_size == 0 && loading.max_frames == 0) loading.batch_size = kDefaultBatchSize;
  loading.cache_folder = job.corpus.cache_folder;

  const Clock::time_point start = Clock::now();
  Loader loader(job.inputs, Pipeline(config, job.pipeline), loading);
  AwaitBatch(loader);
  fmt::print("Start-up  {:.2f} s to the first batch; an epoch has {} steps\n", SecondsSince(start),
             loader.steps());

  const LoaderStats stats = Train(loader, options);
  PrintFigures(stats);
  fmt::print("\n{}", Diagnose(stats, PackCommand(job.inputs, config)).text);
  if (options.step_ms == 0) {
    fmt::print("This was its top speed. Give --step-ms to see whether it keeps up with a model.\n");
  }
  if (loader.epoch() > 0) {
    fmt::print("The run went round the data, so the page cache may have hidden a slow disk.\n");
  }
  return stats.skipped.empty();
}

}  // namespace wavefeed::cli
