#include "host/sampler/packing.h"

#include <algorithm>
#include <queue>
#include <utility>

namespace wavefeed {
namespace {

// Halves the batch with the most rows, again and again, until there are `batches` batches.
void Split(std::vector<std::uint64_t>& ends, std::size_t batches) {
  std::priority_queue<std::pair<std::uint64_t, std::uint64_t>> rows_and_ends;
  for (std::size_t i = 0; i < ends.size(); ++i) {
    rows_and_ends.emplace(ends[i] - BatchStart(ends, i), ends[i]);
  }
  while (ends.size() < batches) {
    const auto [rows, end] = rows_and_ends.top();
    rows_and_ends.pop();
    ends.push_back(end - rows / 2);
    rows_and_ends.emplace(rows / 2, end);
    rows_and_ends.emplace(rows - rows / 2, ends.back());
  }
  std::ranges::sort(ends);
}

}  // namespace

void Packer::Add(std::span<const std::int32_t> lengths) {
  for (const std::int64_t length : lengths) {
    if (!rule_.Allows(std::max(longest_, length), rows_ + 1)) Close();
    longest_ = std::max(longest_, length);
    ++place_;
    if (++rows_ == rule_.max_rows) Close();
    if (++in_sort_window_ == rule_.sort_window) {
      in_sort_window_ = 0;
      Close();
    }
  }
}

std::vector<std::uint64_t> Packer::Finish() {
  Close();
  return std::move(ends_);
}

void Packer::Close() {
  if (rows_ > 0) ends_.push_back(place_);
  rows_ = 0;
  longest_ = 0;
}

std::vector<std::uint64_t> Pack(std::span<const std::int32_t> lengths, const PackingRule& rule) {
  Packer packer(rule);
  packer.Add(lengths);
  return packer.Finish();
}

std::vector<std::uint64_t> PackExactly(std::span<const std::int32_t> lengths, PackingRule rule,
                                       std::size_t batches) {
  // A smaller budget never makes fewer batches, so bisect.
  std::vector<std::uint64_t> ends = Pack(lengths, rule);
  std::int64_t enough = rule.max_frames;
  std::int64_t too_small = 0;
  while (ends.size() < batches && enough - too_small > 1) {
    rule.max_frames = (enough + too_small) / 2;
    std::vector<std::uint64_t> tried = Pack(lengths, rule);
    if (tried.size() > batches) {
      too_small = rule.max_frames;
    } else {
      enough = rule.max_frames;
      ends = std::move(tried);
    }
  }
  if (ends.size() < batches) Split(ends, batches);
  return ends;
}

}  // namespace wavefeed
