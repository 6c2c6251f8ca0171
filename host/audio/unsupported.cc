#include "host/audio/unsupported.h"

#include <fmt/core.h>

#include <algorithm>

#include "host/audio/headers.h"
#include "host/util/bytes.h"

namespace wavefeed {
namespace {

bool Contains(std::string_view bytes, std::string_view part) {
  return bytes.find(part) != std::string_view::npos;
}

std::string ConvertWithFfmpeg(std::string_view format, std::string_view extension) {
  return fmt::format("{} is not supported; convert it: ffmpeg -i in.{} out.wav", format, extension);
}

}  // namespace

std::optional<std::string> ExplainUnsupported(ByteSource& bytes) {
  const std::string start = StreamStart(bytes);
  if (start.find("ftyp") == 4) return ConvertWithFfmpeg("AAC or other audio in MP4 (.m4a)", "m4a");
  if (start.starts_with("\x1a\x45\xdf\xa3")) return ConvertWithFfmpeg("WebM or Matroska", "webm");
  if (start.starts_with("\x30\x26\xb2\x75")) return ConvertWithFfmpeg("WMA", "wma");
  if (start.starts_with("#!AMR")) return ConvertWithFfmpeg("AMR", "amr");
  if (start.starts_with("NIST_1A") && Contains(bytes.head(), "shorten")) {
    // These are mostly calls, which a list names twice, with a pipe for each side.
    return "SPHERE with Shorten compression is not supported; keep any choice of channel in the "
           "list, and convert it: ffmpeg -i in.sph out.wav";
  }
  if (start.starts_with("fLaC") && start.size() > 21) {
    const unsigned bits = ((ByteAt(start, 20) & 1) << 4 | ByteAt(start, 21) >> 4) + 1;
    if (bits != 8 && bits != 16 && bits != 24) {
      return ConvertWithFfmpeg(fmt::format("{}-bit FLAC", bits), "flac");
    }
  }
  if (start.starts_with("RIFF") && start.find("fmt ") == 12 && start.size() >= 28 &&
      LittleEndian(start, 24, 4) == 0) {
    return "has a sample rate of 0 Hz in its header";
  }
  if (start.starts_with("version https://git-lfs")) {
    return "is a Git LFS pointer, not audio; fetch the audio: git lfs pull";
  }
  if (ByteAt(start, 0) == 0xff && ByteAt(start, 1) >= 0xe0) {  // An MPEG frame's sync bits.
    if ((ByteAt(start, 1) & 0xf6) == 0xf0) return ConvertWithFfmpeg("AAC", "aac");
    return "cannot be decoded: it starts like an MP3, but holds no valid frames";
  }
  return std::nullopt;
}

std::optional<std::string> ExplainMisplacedSamples(std::string_view head) {
  const std::size_t format = head.find("fmt ");
  if (!head.starts_with("RIFF") || format == std::string_view::npos) return std::nullopt;
  const auto field = [&](std::size_t offset) { return LittleEndian(head, format + 8 + offset, 2); };
  constexpr unsigned kPcm = 1;
  constexpr unsigned kExtensible = 0xfffe;
  if (field(12) != 4 * field(2)) return std::nullopt;  // Bytes a frame, and channels.
  bool misplaced = field(0) == kPcm && field(14) == 24;
  // This header is sound, but then the lowest byte of each sample is padding, and zero.
  const std::size_t data = head.find("data", format);
  if (field(0) == kExtensible && field(18) == 24 && field(24) == kPcm && data < head.size()) {
    const std::size_t end = std::min(head.size(), data + 8 + LittleEndian(head, data + 4, 4));
    for (std::size_t at = data + 8; at < end; at += 4) misplaced |= head[at] != 0;
  }
  if (!misplaced) return std::nullopt;
  return "24-bit WAV in the low bytes of 32 bits (S24_LE) is not supported; convert it: ffmpeg "
         "-c:a pcm_s32le -i in.wav -af 'aeval=mod(256*val(ch)+1\\,2)-1:c=same' -c:a pcm_s24le "
         "out.wav";
}

}  // namespace wavefeed
