// What libsndfile does not tell, read from a recording's first bytes.
#pragma once

#include <string>

#include "host/audio/byte_source.h"

namespace wavefeed {

/// The first bytes after the ID3v2 tag, if there is one.
std::string StreamStart(ByteSource& bytes);

}  // namespace wavefeed
