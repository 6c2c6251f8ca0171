#pragma once

#include <cstdint>
#include <span>

#include "host/audio/byte_source.h"
#include "host/audio/decoder.h"
#include "host/audio/stream_map.h"

namespace wavefeed {

/// Serves any range of a lossy recording from a codec that yields a packet at a time. A read that
/// starts at or shortly after the last one's end goes on from there.
class PacketDecoder : public Decoder {
 public:
  void Read(std::int64_t first, std::int64_t count, float* samples) final;
  void Read(std::int64_t first, std::int64_t count, std::int16_t* samples) final;

 protected:
  /// The interleaved samples of a packet, valid until the next call of the codec.
  struct Decoded {
    std::span<const float> samples;
    std::int64_t end = 0;  ///< The position after them.
  };

  explicit PacketDecoder(ByteSource& bytes) : bytes_(bytes) {}

  virtual const StreamMap& Map() = 0;
  /// 0 if the samples are the same wherever decoding starts. Otherwise the part is decoded in
  /// passes of this many frames, each begun afresh, so that a piece still equals the whole.
  virtual std::int64_t PassLength(const StreamPart& part) = 0;
  /// Starts over, early enough for the samples from `position` on.
  virtual void Restart(const StreamPart& part, std::int64_t position) = 0;
  virtual Decoded DecodeNext(const StreamPart& part) = 0;

  ByteSource& bytes_;

 private:
  std::int64_t latest_start() const {
    return latest_.end - std::ssize(latest_.samples) / format_.channels;
  }
  void Copy(const StreamPart& part, std::int64_t position, std::int64_t count, float* samples);

  const StreamPart* part_ = nullptr;  // That the codec is in. Null after a failure.
  std::int64_t pass_ = 0;
  Decoded latest_;
};

}  // namespace wavefeed
