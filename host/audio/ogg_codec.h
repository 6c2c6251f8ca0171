#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace wavefeed {

/// Opus or Vorbis, set up for one stream. Packets are given in order, and none is empty.
class OggCodec {
 public:
  struct Properties {
    int channels = 0;
    int sample_rate = 0;
    int granules_per_frame = 1;  ///< Pages count time in granules.
    int delay = 0;               ///< Granules at the start that are no audio.
    /// Whether a first page with too few granules for its packets cuts the start off.
    bool trims_start = false;
    int longest_run_up = 0;  ///< The most that RunUp returns.
    /// Whether the samples depend a little on where decoding starts, however long the run-up.
    bool has_memory = false;
  };

  OggCodec() = default;
  OggCodec(const OggCodec&) = delete;
  OggCodec& operator=(const OggCodec&) = delete;
  virtual ~OggCodec() = default;

  const Properties& properties() const { return properties_; }

  /// The frames that `packet` adds after the one that was measured last. Unset if it is no audio.
  virtual std::optional<int> Measure(std::string_view packet) = 0;
  /// How many frames before those that are wanted to start decoding, in packets like this one.
  virtual int RunUp(std::string_view packet) const = 0;
  /// Forgets the packets that were decoded.
  virtual void Reset() = 0;
  /// Interleaved samples, valid until the next call. Unset if the packet is malformed.
  virtual std::optional<std::span<const float>> Decode(std::string_view packet) = 0;

 protected:
  Properties properties_;
};

/// `headers` are a stream's first packets, of which the comments are not looked at. These return
/// null if they are malformed.
std::unique_ptr<OggCodec> MakeOpusCodec(const std::vector<std::string>& headers);
std::unique_ptr<OggCodec> MakeVorbisCodec(const std::vector<std::string>& headers);

/// The number of headers of the stream that starts with this packet, or 0 for another codec.
inline int CountOggHeaders(std::string_view first_packet) {
  return first_packet.starts_with("OpusHead") ? 2 : first_packet.starts_with("\1vorbis") ? 3 : 0;
}

inline std::unique_ptr<OggCodec> MakeOggCodec(const std::vector<std::string>& headers) {
  if (std::ssize(headers) != CountOggHeaders(headers[0])) return nullptr;
  return headers[0].starts_with("OpusHead") ? MakeOpusCodec(headers) : MakeVorbisCodec(headers);
}

}  // namespace wavefeed
