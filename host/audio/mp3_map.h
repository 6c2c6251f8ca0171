// The length of an MP3 and where its frames lie, for streams as editors and downloaders leave them.
#pragma once

#include <optional>

#include "host/audio/byte_source.h"
#include "host/audio/decoder.h"
#include "host/audio/stream_map.h"

namespace wavefeed {

/// Walks over every frame in `range`, and refuses a stream that lacks some. A seek point has a
/// frame's offset and the position of its start. There is one after each gap, so the frames from
/// one point up to the next follow each other directly. A part in free format has one header: the
/// size of its frames, in decimal.
StreamMap MapMp3(ByteSource& bytes, ByteRange range);

/// The format of a short file whose first frame states it, and accounts for all of its bytes.
std::optional<DecodedFormat> StatedMp3Format(ByteSource& bytes, ByteRange range);

}  // namespace wavefeed
