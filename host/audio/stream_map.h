// What one pass over a compressed or joined file finds out, kept so that no later read repeats it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "host/audio/byte_source.h"
#include "host/audio/decoder.h"

namespace wavefeed {

/// Bytes between seek points. Walking that far costs a hundredth of decoding a segment.
inline constexpr std::int64_t kSeekPointSpacing = 64 << 10;

/// A position counts the frames that a part's packets decode to, before any are trimmed.
struct SeekPoint {
  std::int64_t offset = 0;
  std::int64_t position = 0;
};

/// One of the streams that were joined, which is decoded by itself.
struct StreamPart {
  ByteRange bytes = {};
  std::int64_t start = 0;   ///< Its first frame's number in the whole recording.
  std::int64_t length = 0;  ///< In frames.
  std::int64_t skip = 0;    ///< The position of its first frame: the encoder's delay.
  std::vector<SeekPoint> points = {};
  std::vector<std::string> headers = {};  ///< What its codec needs before any packet.

  /// The index of the last point at or before `position`, or 0 if there is none.
  std::size_t PointBefore(std::int64_t position) const;
};

struct StreamMap {
  /// Adds a part of this format, and sets its start and length. An empty part is left out. Refuses
  /// `bytes` if the rate or the channels differ from those before.
  void Append(const ByteSource& bytes, const DecodedFormat& part_format, StreamPart part);
  /// `frame` lies inside the recording.
  const StreamPart& PartAt(std::int64_t frame) const;

  DecodedFormat format;
  std::vector<StreamPart> parts;
};

/// The maps that were used last, within a bound on their memory. It does no locking.
class StreamMapCache {
 public:
  explicit StreamMapCache(std::size_t most_bytes) : most_bytes_(most_bytes) {}

  /// Null if it is not there.
  std::shared_ptr<const StreamMap> Find(const ByteSource::Identity& key);
  void Add(const ByteSource::Identity& key, std::shared_ptr<const StreamMap> map);

 private:
  struct Entry {
    ByteSource::Identity key;
    std::shared_ptr<const StreamMap> map;
    std::size_t bytes;
  };

  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::list<Entry> entries_;  // The latest use is first.
  std::map<ByteSource::Identity, std::list<Entry>::iterator> places_;
};

/// The result of `scan`, from the process's cache if these bytes have been scanned before. Small
/// files and memory are scanned each time. Safe from any thread, and across fork.
std::shared_ptr<const StreamMap> RememberedMap(ByteSource& bytes,
                                               const std::function<StreamMap()>& scan);

/// For bytes that no longer are what their map says.
[[noreturn]] void RejectAsChanged(const ByteSource& bytes);

}  // namespace wavefeed
