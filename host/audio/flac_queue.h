#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/flac/flac.h"

namespace wavefeed {

/// FLAC frames that wait to be decoded together. A crop of 2 s has nine frames, so it takes those
/// of several utterances to keep a vector's lanes busy. One thread uses it at a time.
class FlacQueue {
 public:
  /// A queue that holds all the frames of any usual utterance, for them to be decoded elsewhere.
  static FlacQueue ForWholeUtterances();

  /// Copies `subframes`, and sets the job's offset and size. The job's samples must stay in place
  /// until Flush. A full queue flushes by itself.
  void Add(FlacJob job, std::string_view subframes);

  /// Writes the samples of all the jobs that wait.
  void Flush() noexcept;

  /// Forgets the jobs that wait, for when their samples may be gone.
  void Clear() noexcept { jobs_.clear(); }

  /// Flushes, and returns whether every frame since the last Finish was well formed. One that was
  /// not has given silence.
  [[nodiscard]] bool Finish() noexcept;

  /// The jobs that wait, and the bytes that they point into, with kFlacPadding.
  const std::vector<FlacJob>& jobs() const { return jobs_; }
  std::span<const std::uint8_t> bytes() const { return {bytes_.data(), end() + kFlacPadding}; }

 private:
  std::size_t end() const { return jobs_.empty() ? 0 : jobs_.back().offset + jobs_.back().size; }

  // These are enough that lanes seldom idle, and little enough that speech stays in the L2 cache.
  std::size_t most_jobs_ = 128;
  std::size_t most_bytes_ = 2 << 20;
  std::vector<FlacJob> jobs_;
  std::vector<std::uint8_t> bytes_;  // The jobs' subframes, and then kFlacPadding.
  std::unique_ptr<std::int32_t[]> work_;
  int largest_block_ = 0;  // That work_ has room for.
  bool well_formed_ = true;
};

}  // namespace wavefeed
