#pragma once

#include "host/audio/byte_source.h"
#include "host/audio/stream_map.h"

namespace wavefeed {

/// Walks over every page of an Ogg file, and refuses one that lacks some. Each link of a chain is a
/// part, whose bytes start at its audio stream's first page. Positions come from the packets
/// themselves: remuxers leave the pages' own positions shifted or rounded, so those only trim.
///
/// A seek point has a page's offset, and the position at the end of the first audio packet that
/// starts on or after it. The first point is the first page, so the headers come before its packet.
StreamMap MapOgg(ByteSource& bytes);

}  // namespace wavefeed
