#pragma once

#include <cstdint>
#include <memory>

#include "host/audio/byte_source.h"

namespace wavefeed {

/// Callers size buffers by the length. Above this, a compressed file must prove it.
inline constexpr std::int64_t kLongestUnprovenLength = 1 << 22;

/// What a Decoder yields. A frame is one sample of every channel.
struct DecodedFormat {
  std::int64_t frames = 0;
  int channels = 0;
  int sample_rate = 0;
  bool fits_int16 = false;  ///< Whether int16 holds every sample.

  bool operator==(const DecodedFormat&) const = default;
};

/// All channels of a recording, whose ByteSource it borrows. It throws as that does, and stays
/// usable afterwards.
class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  const DecodedFormat& format() const { return format_; }

  /// Decodes frames [first, first + count), which lie inside the recording, interleaved.
  virtual void Read(std::int64_t first, std::int64_t count, float* samples) = 0;
  /// The same, for a format that fits int16 and no other.
  virtual void Read(std::int64_t first, std::int64_t count, std::int16_t* samples) = 0;

 protected:
  DecodedFormat format_;
};

/// Picks the decoder by the content. Files that were joined end to end make one recording.
std::unique_ptr<Decoder> OpenDecoder(ByteSource& bytes);

}  // namespace wavefeed
