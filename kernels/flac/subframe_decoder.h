#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/flac/subframe.h"

namespace wavefeed::cpu {

/// A subframe, part of the way through its decoding into a row of memory. It goes one sample at a
/// time by itself, and DecodeGroups takes it further in a vector's lane.
struct SubframeDecoder : FlacSubframe {
  /// As Begin, and then decodes what needs no residuals. `row` has room for the block.
  bool Start(BitReader in, int bits, int samples_in_block, std::int32_t* row) {
    if (!Begin(in, bits, samples_in_block)) return false;
    samples = row;
    for (done = 0; done < num_verbatim; ++done) samples[done] = NextVerbatim();
    for (int j = 0, previous = -1; j < order; ++j) {
      previous = coefficients[j] = NextCoefficient(j, previous);
    }
    if (constant) std::fill_n(samples, done = block_size, samples[0]);
    return true;
  }

  /// Decodes the samples before `end` that are still missing.
  void DecodeTo(int end) {
    for (; done < end; ++done) {
      std::uint32_t sum = 0;
      for (int j = 0; j < order; ++j) {
        sum += static_cast<std::uint32_t>(coefficients[j]) * samples[done - 1 - j];
      }
      const std::uint32_t prediction = static_cast<std::int32_t>(sum) >> shift;
      samples[done] = SignExtend(prediction + residuals.Next(), width);
    }
  }

  std::int32_t* samples = nullptr;
  int done = 0;
  std::span<const std::byte> destination;         ///< Of the wanted samples, for prefetching.
  std::int32_t coefficients[kMaxFlacOrder] = {};  ///< The latest sample's first.
};

}  // namespace wavefeed::cpu
