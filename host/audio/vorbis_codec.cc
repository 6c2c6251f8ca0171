// Vorbis, through libvorbis.
#include <vorbis/codec.h>

#include <utility>

#include "host/audio/ogg_codec.h"

namespace wavefeed {
namespace {

using namespace std::string_view_literals;

// libvorbis insists on comments between the other two headers.
constexpr std::string_view kNoComments = "\3vorbis\0\0\0\0\0\0\0\0\1"sv;

// Without a granule position, libvorbis trims nothing. It does not write to the bytes.
ogg_packet PacketOf(std::string_view bytes) {
  ogg_packet packet = {};
  packet.packet = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  packet.bytes = std::ssize(bytes);
  packet.granulepos = -1;
  return packet;
}

class VorbisCodec final : public OggCodec {
 public:
  VorbisCodec() {
    vorbis_info_init(&info_);
    vorbis_comment_init(&comments_);
  }

  ~VorbisCodec() override {
    if (is_started_) {
      vorbis_block_clear(&block_);
      vorbis_dsp_clear(&state_);
    }
    vorbis_comment_clear(&comments_);
    vorbis_info_clear(&info_);
  }

  bool SetUp(std::string_view identification, std::string_view setup) {
    for (const std::string_view header : {identification, kNoComments, setup}) {
      ogg_packet packet = PacketOf(header);
      packet.b_o_s = header.data() == identification.data() ? 1 : 0;
      if (vorbis_synthesis_headerin(&info_, &comments_, &packet) != 0) return false;
    }
    // The first packet gives nothing, and no packet more than half a long block.
    properties_ = {.channels = info_.channels,
                   .sample_rate = static_cast<int>(info_.rate),
                   .trims_start = true,
                   .longest_run_up = vorbis_info_blocksize(&info_, 1) / 2};
    return setup.starts_with("\5vorbis");
  }

  std::optional<int> Measure(std::string_view bytes) override {
    ogg_packet packet = PacketOf(bytes);
    const int size = static_cast<int>(vorbis_packet_blocksize(&info_, &packet));
    if (size <= 0) return std::nullopt;
    const int before = std::exchange(latest_block_size_, size);
    return before == 0 ? 0 : (before + size) / 4;
  }

  int RunUp(std::string_view /*packet*/) const override { return properties_.longest_run_up; }

  void Reset() override {
    if (is_started_) vorbis_synthesis_restart(&state_);
  }

  std::optional<std::span<const float>> Decode(std::string_view bytes) override {
    if (!is_started_) {  // This builds the codebooks, which a caller who only measures is spared.
      if (is_broken_ || vorbis_synthesis_init(&state_, &info_) != 0) {
        is_broken_ = true;
        return std::nullopt;
      }
      vorbis_block_init(&state_, &block_);
      is_started_ = true;
    }
    ogg_packet packet = PacketOf(bytes);
    packet.packetno = packets_++;
    if (vorbis_synthesis(&block_, &packet) != 0 ||
        vorbis_synthesis_blockin(&state_, &block_) != 0) {
      return std::nullopt;
    }
    float** planes = nullptr;
    const int frames = vorbis_synthesis_pcmout(&state_, &planes), channels = info_.channels;
    samples_.resize(frames * channels);
    for (int channel = 0; channel < channels; ++channel) {
      for (int i = 0; i < frames; ++i) samples_[i * channels + channel] = planes[channel][i];
    }
    vorbis_synthesis_read(&state_, frames);
    return samples_;
  }

 private:
  vorbis_info info_ = {};
  vorbis_comment comments_ = {};
  vorbis_dsp_state state_ = {};
  vorbis_block block_ = {};
  bool is_started_ = false;
  bool is_broken_ = false;  // A failed start frees the codebooks, so there is no second try.
  int latest_block_size_ = 0;
  std::int64_t packets_ = 0;
  std::vector<float> samples_;
};

}  // namespace

std::unique_ptr<OggCodec> MakeVorbisCodec(const std::vector<std::string>& headers) {
  auto codec = std::make_unique<VorbisCodec>();
  return codec->SetUp(headers[0], headers[2]) ? std::move(codec) : nullptr;
}

}  // namespace wavefeed
