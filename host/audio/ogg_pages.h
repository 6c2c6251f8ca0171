// libogg's pages and packets, over a ByteSource.
#pragma once

#include <ogg/ogg.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "host/audio/byte_source.h"

namespace wavefeed {

/// The pages whose CRCs hold, from an offset on. Other bytes are passed over.
class OggPages {
 public:
  OggPages(ByteSource& bytes, std::int64_t offset);
  OggPages(const OggPages&) = delete;
  OggPages& operator=(const OggPages&) = delete;
  ~OggPages();

  /// Null at the end. The page is valid until the next call.
  ogg_page* Next();
  /// Where the latest page lies.
  ByteRange latest() const { return latest_; }

 private:
  ByteSource& bytes_;
  ogg_sync_state sync_ = {};
  ogg_page page_ = {};
  std::int64_t parsed_;
  std::int64_t fetched_;
  ByteRange latest_;
};

/// Puts together the packets of one logical stream. The rest of a packet that began before the
/// first page is dropped.
class OggPackets {
 public:
  /// The stream is that of `first`, which is added.
  explicit OggPackets(ogg_page& first);
  OggPackets(const OggPackets&) = delete;
  OggPackets& operator=(const OggPackets&) = delete;
  ~OggPackets();

  bool Owns(const ogg_page& page) const { return ogg_page_serialno(&page) == stream_.serialno; }
  /// False unless `page` is the stream's next, with none missing.
  [[nodiscard]] bool Add(ogg_page& page);
  /// Unset until another page is added. The packet is valid until then.
  std::optional<std::string_view> Next();

 private:
  ogg_stream_state stream_ = {};
  std::uint32_t latest_number_;
  bool is_inside_packet_;
};

}  // namespace wavefeed
