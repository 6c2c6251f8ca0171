#pragma once

#include <memory>

#include "host/audio/byte_source.h"
#include "host/audio/decoder.h"

namespace wavefeed {

/// The MPEG audio in `range`, through mpg123. A piece has the very bits of an unbroken pass.
std::unique_ptr<Decoder> OpenMp3(ByteSource& bytes, ByteRange range);

}  // namespace wavefeed
