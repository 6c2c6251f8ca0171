#include "host/audio/headers.h"

#include <algorithm>
#include <charconv>

#include "host/util/bytes.h"

namespace wavefeed {

using namespace std::string_view_literals;

// The size of a tag has seven bits a byte.
std::string StreamStart(ByteSource& bytes) {
  std::int64_t offset = 0;
  if (bytes.head().starts_with("ID3")) {
    for (int i = 6; i < 10; ++i) offset = offset << 7 | (ByteAt(bytes.head(), i) & 0x7f);
    offset += 10;
  }
  return bytes.Read(offset, 48);
}

void MendStreamedWav(ByteSource& bytes) {
  const std::string_view head = bytes.head();
  // A finished file without samples may have other chunks after the empty one.
  const bool finished = LittleEndian(head, 4, 4) + 8 == static_cast<std::uint64_t>(bytes.size());
  if (!head.starts_with("RIFF") || finished) return;
  const std::size_t chunk = head.find("data\0\0\0\0"sv);
  if (chunk != std::string_view::npos) bytes.PatchHead(chunk + 4, "\xff\xff\xff\xff");
}

// They lie at or a little under 2^32 (ffmpeg) or 2^31 (sox, arecord, GStreamer); sox's AIFF has
// the lowest.
bool IsUnknownSize(std::uint32_t size) {
  return size >= 0xffff0000 || (size >= 0x7eff0000 && size <= 0x80000000);
}

std::uint64_t Rf64DataSize(std::string_view head) {
  return head.find("ds64") == 12 ? LittleEndian(head, 28, 8) : 0;
}

std::int64_t SphereSampleCount(std::string_view head) {
  constexpr std::string_view kField = "\nsample_count -i ";
  std::int64_t count = 0;
  if (const std::size_t at = head.find(kField); at != std::string_view::npos) {
    std::from_chars(head.data() + at + kField.size(), head.data() + head.size(), count);
  }
  return count;
}

bool Mp3StatesLength(ByteSource& bytes) {
  const std::string start = StreamStart(bytes);
  const std::size_t tag = std::min(start.find("Xing"), start.find("Info"));
  return tag != std::string::npos && (ByteAt(start, tag + 7) & 1) != 0;  // The frame count's flag.
}

LastOggPage ReadLastOggPage(ByteSource& bytes) {
  constexpr std::int64_t kLongestPage = 65307;
  constexpr std::size_t kPositionAt = 6;   // The count of samples up to a page's end.
  constexpr std::size_t kHeaderSize = 27;  // Its last byte counts the segment sizes that follow.
  constexpr std::string_view kMagic = "OggS\0"sv;
  const std::string tail =
      bytes.Read(std::max<std::int64_t>(0, bytes.size() - kLongestPage), kLongestPage);
  LastOggPage page;
  const std::size_t last = tail.rfind(kMagic);
  if (last == std::string::npos) return page;

  const unsigned segments = ByteAt(tail, last + kHeaderSize - 1);
  std::size_t end = last + kHeaderSize + segments;
  for (unsigned i = 0; i < segments; ++i) end += ByteAt(tail, last + kHeaderSize + i);
  page.truncated = end > tail.size();

  const std::size_t previous = std::string_view(tail).substr(0, last).rfind(kMagic);
  if (previous == std::string::npos) return page;
  page.samples =
      std::min<std::uint64_t>(page.samples, LittleEndian(tail, last + kPositionAt, 8) -
                                                LittleEndian(tail, previous + kPositionAt, 8));
  return page;
}

}  // namespace wavefeed
