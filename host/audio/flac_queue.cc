#include "host/audio/flac_queue.h"

#include <utility>

namespace wavefeed {

FlacQueue FlacQueue::ForWholeUtterances() {
  FlacQueue queue;
  queue.most_jobs_ = 1 << 16;
  queue.most_bytes_ = 16 << 20;  // About a quarter of an hour of speech at 16 kHz.
  return queue;
}

void FlacQueue::Add(FlacJob job, std::string_view subframes) {
  if (job.block_size > largest_block_) {
    work_ = std::make_unique_for_overwrite<std::int32_t[]>(cpu::FlacWorkSize(job.block_size));
    largest_block_ = job.block_size;
  }
  job.offset = static_cast<int>(end());
  job.size = static_cast<int>(subframes.size());
  const std::size_t needed = job.offset + subframes.size() + kFlacPadding;
  if (needed > bytes_.size()) bytes_.resize(needed);
  subframes.copy(reinterpret_cast<char*>(&bytes_[job.offset]), subframes.size());
  jobs_.push_back(job);
  if (jobs_.size() == most_jobs_ || needed > most_bytes_) Flush();
}

void FlacQueue::Flush() noexcept {
  if (!jobs_.empty()) well_formed_ &= cpu::DecodeFlac(jobs_, bytes_.data(), work_.get());
  jobs_.clear();
}

bool FlacQueue::Finish() noexcept {
  Flush();
  return std::exchange(well_formed_, true);
}

}  // namespace wavefeed
