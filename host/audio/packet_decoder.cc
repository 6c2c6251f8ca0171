#include "host/audio/packet_decoder.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace wavefeed {
namespace {

// Decoding this many frames costs about as much as starting over.
constexpr std::int64_t kLongestGap = 8192;

}  // namespace

void PacketDecoder::Read(std::int64_t first, std::int64_t count, float* samples) {
  for (const std::int64_t end = first + count; first < end;) {
    const StreamPart& part = Map().PartAt(first);
    const std::int64_t frame = first - part.start, position = part.skip + frame;
    const std::int64_t pass_length = PassLength(part);
    const std::int64_t pass = pass_length == 0 ? 0 : frame / pass_length;
    std::int64_t size = std::min(end - first, part.length - frame);
    if (pass_length > 0) size = std::min(size, (pass + 1) * pass_length - frame);

    const bool on_the_way = std::exchange(part_, nullptr) == &part && pass == pass_ &&
                            position >= latest_start() &&
                            (pass_length > 0 || position - latest_.end <= kLongestGap);
    if (!on_the_way) {
      latest_ = {};
      const std::int64_t pass_start = pass == 0 ? 0 : part.skip + pass * pass_length;
      Restart(part, pass_length == 0 ? position : pass_start);
    }
    Copy(part, position, size, samples);
    part_ = &part;
    pass_ = pass;
    samples += size * format_.channels;
    first += size;
  }
}

void PacketDecoder::Read(std::int64_t /*first*/, std::int64_t /*count*/,
                         std::int16_t* /*samples*/) {
  throw std::logic_error("lossy audio does not fit int16");
}

void PacketDecoder::Copy(const StreamPart& part, std::int64_t position, std::int64_t count,
                         float* samples) {
  for (const std::int64_t end = position + count; position < end;) {
    while (latest_.end <= position) latest_ = DecodeNext(part);
    if (position < latest_start()) bytes_.Reject("is damaged: a packet gives too few samples");
    const std::int64_t size = std::min(end, latest_.end) - position;
    samples = std::copy_n(&latest_.samples[(position - latest_start()) * format_.channels],
                          size * format_.channels, samples);
    position += size;
  }
}

}  // namespace wavefeed
