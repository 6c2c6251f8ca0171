// Cuts a stream of lengths into batches. A row's "place" is its position in the stream, from 0 on.
// A list of batches is stored as their "ends": the place after each batch's last row.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "host/sampler/epoch_draws.h"

namespace wavefeed {

struct PackingRule {
  /// What a row that is padded to `length` counts for against max_frames.
  std::int64_t CostOf(std::int64_t length) const {
    return quadratic_frames > 0 ? length + length * length / quadratic_frames : length;
  }
  bool Allows(std::int64_t longest, std::int64_t rows) const {
    // The first test keeps the product within 64 bits.
    const std::int64_t cost = CostOf(longest);
    return cost <= max_frames && cost * rows <= max_frames;
  }

  std::int64_t max_rows = 0;
  /// Limits the longest row's cost times the number of rows. A batch of one row may exceed it.
  std::int64_t max_frames = 0;
  std::uint64_t sort_window = 0;  ///< If positive, no batch crosses a multiple of this many rows.
  std::int64_t quadratic_frames = 0;
};

/// Closes a batch just before the row that would break the rule.
class Packer {
 public:
  explicit Packer(const PackingRule& rule) : rule_(rule) {}

  void Add(std::span<const std::int32_t> lengths);
  std::size_t closed() const { return ends_.size(); }
  /// Closes the last batch, and returns the ends. The packer cannot be used afterwards.
  std::vector<std::uint64_t> Finish();

 private:
  void Close();

  PackingRule rule_;
  std::vector<std::uint64_t> ends_;
  std::uint64_t place_ = 0;
  std::uint64_t in_sort_window_ = 0;
  std::int64_t rows_ = 0;
  std::int64_t longest_ = 0;
};

std::vector<std::uint64_t> Pack(std::span<const std::int32_t> lengths, const PackingRule& rule);

/// Packs into exactly `batches` batches, which must be no fewer than Pack makes and no more than
/// the rows. As far as possible it shrinks all batches a little, rather than halving a few.
std::vector<std::uint64_t> PackExactly(std::span<const std::int32_t> lengths, PackingRule rule,
                                       std::size_t batches);

/// The place of a batch's first row.
inline std::uint64_t BatchStart(std::span<const std::uint64_t> ends, std::size_t batch) {
  return batch > 0 ? ends[batch - 1] : 0;
}

/// Rows that are sorted by length together, and the batches that they make.
struct SortWindow {
  /// Finds the window that holds `batch`, where every window has `rows` rows.
  SortWindow(std::span<const std::uint64_t> ends, std::uint64_t rows, std::size_t batch)
      : number(BatchStart(ends, batch) / rows),
        start(number * rows),
        first(std::ranges::upper_bound(ends, start) - ends.begin()),
        last(std::ranges::upper_bound(ends, start + rows) - ends.begin()) {}

  /// Returns the order of its batches. All ranks use the same order, so that their long batches
  /// fall on the same step.
  Permutation Shuffle(const EpochDraws& draws) const {
    return draws.Shuffle(last - first, EpochDraws::kBatches, number);
  }

  std::uint64_t number;
  std::uint64_t start;  ///< The place of its first row.
  std::size_t first;    ///< Its batches are [first, last).
  std::size_t last;
};

}  // namespace wavefeed
