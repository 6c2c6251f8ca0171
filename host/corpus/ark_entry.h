#pragma once

#include <cstdint>
#include <string>

#include "host/audio/byte_source.h"
#include "host/corpus/open_file.h"

namespace wavefeed {

/// The bytes of the recording at `offset` in a Kaldi archive: a WAV or FLAC file, or any audio
/// file behind kaldiio's AUDIO header. Throws as ByteSource does, with `name`.
ByteRange FindArkEntry(const OpenFile& ark, std::uint64_t offset, const std::string& name);

}  // namespace wavefeed
