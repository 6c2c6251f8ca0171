#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "kernels/common/host_device.h"

namespace wavefeed {

/// The signed number in the low `width` bits, from 1 to 32.
WAVEFEED_HOST_DEVICE constexpr std::int32_t SignExtend(std::uint32_t value, int width) {
  return static_cast<std::int32_t>(value << (32 - width)) >> (32 - width);
}

WAVEFEED_HOST_DEVICE inline int LeadingZeros(std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __clz(static_cast<int>(bits));
#else
  return std::countl_zero(bits);
#endif
}

/// Reads bits, the most significant first. Reading past the end gives arbitrary values and loads
/// at most 8 bytes there, so a caller need only look at the position once it has finished.
struct BitReader {
  /// `count` is from 0 to 32.
  WAVEFEED_HOST_DEVICE std::uint32_t Read(int count) {
    const auto value = static_cast<std::uint32_t>(std::uint64_t{Peek()} >> (32 - count));
    position += count;
    return value;
  }

  WAVEFEED_HOST_DEVICE std::int32_t ReadSigned(int count) {
    return count == 0 ? 0 : SignExtend(Read(count), count);
  }

  /// Counts the zeros before the next one, and reads that too.
  WAVEFEED_HOST_DEVICE std::uint32_t ReadUnary() {
    const int start = position;
    std::uint32_t bits = Peek();
    for (; bits == 0 && position < end; bits = Peek()) position += 32;
    position += LeadingZeros(bits) + 1;
    return position - start - 1;
  }

  /// Passes over `count` bits, and returns a reader for them.
  WAVEFEED_HOST_DEVICE BitReader Skip(int count) {
    position += count;
    return {bytes, position - count, end};
  }

  /// The next 32 bits.
  WAVEFEED_HOST_DEVICE std::uint32_t Peek() const {
    const std::uint8_t* at = bytes + (std::min(position, end) >> 3);
    // Host compilers turn this into one load.
    const auto word = [](const std::uint8_t* b) -> std::uint64_t {
      return std::uint32_t{b[0]} << 24 | b[1] << 16 | b[2] << 8 | b[3];
    };
    return static_cast<std::uint32_t>((word(at) << 32 | word(at + 4)) << (position & 7) >> 32);
  }

  /// Whether all has been read, but for the bits that fill the last byte.
  WAVEFEED_HOST_DEVICE bool AtEnd() const { return RoundUp(position, 8) == end; }

  const std::uint8_t* bytes = nullptr;
  int position = 0;  ///< In bits from `bytes`, like `end`.
  int end = 0;
};

}  // namespace wavefeed
