// Decodes FLAC frames (RFC 9639) of one or two channels and up to 16 bits. The host has found them
// and checked their CRCs, and they may come from any number of recordings.
//
// A frame can be malformed although its CRC holds. Both decoders then write silence for it, and say
// so. They give the same verdict and the same samples for any bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/common/jobs.h"
#include "kernels/flac/bit_reader.h"

namespace wavefeed {

/// A decoder may load this many bytes past the end of a frame. Their values do not matter.
inline constexpr int kFlacPadding = 24;

/// What a frame's subframes hold. The side is left minus right, and has one bit more than they.
enum class FlacChannels : std::uint8_t { kMono, kLeftRight, kLeftSide, kSideRight, kMidSide };

/// One frame, and the part of it that is wanted.
struct FlacJob {
  WAVEFEED_HOST_DEVICE bool stereo() const { return channels != FlacChannels::kMono; }
  WAVEFEED_HOST_DEVICE bool mean() const { return channel < 0; }
  WAVEFEED_HOST_DEVICE std::size_t sample_size() const {
    return mean() ? sizeof(float) : sizeof(std::int16_t);
  }
  WAVEFEED_HOST_DEVICE BitReader Subframes(const std::uint8_t* bytes) const {
    return {bytes, 8 * offset, 8 * (offset + size)};
  }
  /// The width of the samples in subframe 0 or 1.
  WAVEFEED_HOST_DEVICE int BitsOf(int subframe) const {
    const bool is_side = channels == FlacChannels::kSideRight
                             ? subframe == 0
                             : subframe == 1 && channels != FlacChannels::kLeftRight;
    return is_side ? bits + 1 : bits;
  }

  /// The subframes, without the frame's header and CRC, within the list's bytes. They end before
  /// byte 2^27, so that an int can count their bits.
  int offset = 0;
  int size = 0;
  int block_size = 0;  ///< Samples of each channel.
  int bits = 16;
  FlacChannels channels = FlacChannels::kMono;

  int channel = 0;  ///< 0 or 1 gives int16 at full scale. kChannelMean gives floats, of stereo.
  int first = 0;
  int count = 0;
  void* samples = nullptr;  ///< Receives samples [first, first + count) of the block.
};

namespace cpu {

/// The words of work memory for jobs of up to this block size.
std::size_t FlacWorkSize(int block_size);

/// Returns false if a frame is malformed.
bool DecodeFlac(std::span<const FlacJob> jobs, const std::uint8_t* bytes, std::int32_t* work);

}  // namespace cpu

namespace cuda {

/// The kernel is fastest if a job's samples are placed so that its block would start on this many
/// bytes.
inline constexpr int kFlacBlockAlignment = 16;

/// A job with its places in device memory. Its own `samples` is not used.
struct PlacedFlacJob {
  FlacJob job;
  std::int64_t bytes = 0;    ///< The list's bytes, in the upload. They are aligned to 4.
  std::int64_t samples = 0;  ///< In bytes from the start of the scratch space.
  int mark = 1;              ///< Not 0. It tells the host which frame was malformed.
};

/// `jobs` is in device memory, and has at least one. If frames are malformed, `*malformed` becomes
/// the mark of one of them.
void DecodeFlac(Span<PlacedFlacJob> jobs, Spaces spaces, int* malformed, Stream stream);

}  // namespace cuda
}  // namespace wavefeed
