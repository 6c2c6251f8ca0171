#include "host/audio/ogg_pages.h"

#include <new>

namespace wavefeed {
namespace {

constexpr int kReadSize = 16 << 10;

// A segment of 255 bytes is never a packet's last.
bool EndsInsidePacket(const ogg_page& page, bool started_inside) {
  constexpr int kSegmentCountAt = 26;
  return page.header[kSegmentCountAt] == 0 ? started_inside
                                           : page.header[page.header_len - 1] == 255;
}

}  // namespace

OggPages::OggPages(ByteSource& bytes, std::int64_t offset)
    : bytes_(bytes), parsed_(offset), fetched_(offset), latest_{offset, 0} {
  ogg_sync_init(&sync_);
}

OggPages::~OggPages() { ogg_sync_clear(&sync_); }

ogg_page* OggPages::Next() {
  while (true) {
    const std::int64_t size = ogg_sync_pageseek(&sync_, &page_);
    if (size < 0) {
      parsed_ -= size;
    } else if (size > 0) {
      latest_ = {parsed_, size};
      parsed_ += size;
      if (ogg_page_version(&page_) == 0) return &page_;
    } else {
      if (fetched_ >= bytes_.size()) return nullptr;
      char* buffer = ogg_sync_buffer(&sync_, kReadSize);
      if (buffer == nullptr) throw std::bad_alloc();
      const std::int64_t got = bytes_.Read(fetched_, kReadSize, buffer);
      ogg_sync_wrote(&sync_, got);
      fetched_ += got;
    }
  }
}

OggPackets::OggPackets(ogg_page& first)
    : latest_number_(ogg_page_pageno(&first)),
      is_inside_packet_(EndsInsidePacket(first, ogg_page_continued(&first) != 0)) {
  if (ogg_stream_init(&stream_, ogg_page_serialno(&first)) != 0) throw std::bad_alloc();
  ogg_stream_reset(&stream_);  // Now it takes any page for the first.
  if (ogg_stream_pagein(&stream_, &first) != 0) throw std::bad_alloc();
}

OggPackets::~OggPackets() { ogg_stream_clear(&stream_); }

bool OggPackets::Add(ogg_page& page) {
  if (static_cast<std::uint32_t>(ogg_page_pageno(&page)) != latest_number_ + 1 ||
      (ogg_page_continued(&page) != 0) != is_inside_packet_) {
    return false;
  }
  ++latest_number_;
  is_inside_packet_ = EndsInsidePacket(page, is_inside_packet_);
  return ogg_stream_pagein(&stream_, &page) == 0;
}

std::optional<std::string_view> OggPackets::Next() {
  ogg_packet packet;
  int result = 0;
  // It reports a hole where the numbers of the pages wrap around, and Add has ruled out a true one.
  while ((result = ogg_stream_packetout(&stream_, &packet)) < 0) continue;
  if (result == 0) return std::nullopt;
  return std::string_view(reinterpret_cast<const char*>(packet.packet), packet.bytes);
}

}  // namespace wavefeed
