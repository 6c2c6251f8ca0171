#pragma once

#include <memory>

#include "host/audio/byte_source.h"
#include "host/audio/decoder.h"

namespace wavefeed {

/// Opus or Vorbis in Ogg, with all the links of a chain.
std::unique_ptr<Decoder> OpenOgg(ByteSource& bytes);

}  // namespace wavefeed
