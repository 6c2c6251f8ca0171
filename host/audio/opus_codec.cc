// Opus in Ogg (RFC 7845), through libopus.
#include <opus.h>
#include <opus_multistream.h>

#include <new>

#include "host/audio/ogg_codec.h"
#include "host/util/bytes.h"

namespace wavefeed {
namespace {

constexpr int kGranuleRate = 48000;
constexpr int kLongestPacketMs = 120;
// CELT's error halves every 20 ms, and is down to rounding by then. SILK never quite
// converges. It is within about 50 dB by then, and takes a second to do much better.
constexpr int kCeltRunUpMs = 440;
constexpr int kSilkRunUpMs = 320;
constexpr std::size_t kMappingAt = 21;

// The lowest rate that libopus offers and that loses nothing of the encoder's input. A header may
// leave that rate unstated, as 0.
int OutputRate(std::int32_t input_rate) {
  for (const int rate : {8000, 12000, 16000, 24000}) {
    if (input_rate > 0 && input_rate <= rate) return rate;
  }
  return kGranuleRate;
}

const unsigned char* Unsigned(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

class OpusCodec final : public OggCodec {
 public:
  bool SetUp(std::string_view head) {
    const int channels = static_cast<int>(ByteAt(head, 9));
    const int rate = OutputRate(static_cast<std::int32_t>(LittleEndian(head, 12, 4)));
    const int gain = static_cast<std::int16_t>(LittleEndian(head, 16, 2));
    properties_ = {.channels = channels,
                   .sample_rate = rate,
                   .granules_per_frame = kGranuleRate / rate,
                   .delay = static_cast<int>(LittleEndian(head, 10, 2)),
                   .longest_run_up = kCeltRunUpMs * rate / 1000,
                   .has_memory = true};
    if (head.size() < 19 || ByteAt(head, 8) > 15) return false;  // The version.
    int error = OPUS_BAD_ARG;
    const unsigned family = ByteAt(head, 18);
    // In libopus 1.3 the multistream decoder asks the CPU for its features at every packet, which
    // in a virtual machine takes longer than decoding.
    if (family == 0) {
      single_.reset(opus_decoder_create(rate, channels, &error));
      if (single_) opus_decoder_ctl(single_.get(), OPUS_SET_GAIN(gain));
    } else if (family != 3 && head.size() >= kMappingAt + channels) {  // 3 needs a matrix.
      multiple_.reset(opus_multistream_decoder_create(
          rate, channels, ByteAt(head, 19), ByteAt(head, 20), Unsigned(head) + kMappingAt, &error));
      if (multiple_) opus_multistream_decoder_ctl(multiple_.get(), OPUS_SET_GAIN(gain));
    }
    if (error == OPUS_ALLOC_FAIL) throw std::bad_alloc();
    return error == OPUS_OK;
  }

  std::optional<int> Measure(std::string_view packet) override {
    const int frames =
        opus_packet_get_nb_samples(Unsigned(packet), packet.size(), properties_.sample_rate);
    return frames > 0 ? std::optional(frames) : std::nullopt;
  }

  int RunUp(std::string_view packet) const override {
    // The first bit is set for CELT alone. Of several streams, it tells of the first only.
    const bool has_silk = single_ && ByteAt(packet, 0) < 0x80;
    return (has_silk ? kSilkRunUpMs : kCeltRunUpMs) * properties_.sample_rate / 1000;
  }

  void Reset() override {
    if (single_) opus_decoder_ctl(single_.get(), OPUS_RESET_STATE);
    if (multiple_) opus_multistream_decoder_ctl(multiple_.get(), OPUS_RESET_STATE);
  }

  std::optional<std::span<const float>> Decode(std::string_view packet) override {
    const int room = kLongestPacketMs * properties_.sample_rate / 1000;
    samples_.resize(room * properties_.channels);
    const int frames = single_
                           ? opus_decode_float(single_.get(), Unsigned(packet), packet.size(),
                                               samples_.data(), room, 0)
                           : opus_multistream_decode_float(multiple_.get(), Unsigned(packet),
                                                           packet.size(), samples_.data(), room, 0);
    if (frames < 0) return std::nullopt;
    return std::span(samples_).first(frames * properties_.channels);
  }

 private:
  std::unique_ptr<OpusDecoder, void (*)(OpusDecoder*)> single_{nullptr, opus_decoder_destroy};
  std::unique_ptr<OpusMSDecoder, void (*)(OpusMSDecoder*)> multiple_{
      nullptr, opus_multistream_decoder_destroy};
  std::vector<float> samples_;
};

}  // namespace

std::unique_ptr<OggCodec> MakeOpusCodec(const std::vector<std::string>& headers) {
  auto codec = std::make_unique<OpusCodec>();
  return codec->SetUp(headers[0]) ? std::move(codec) : nullptr;
}

}  // namespace wavefeed
