#include "host/audio/headers.h"

#include "host/audio/file_bounds.h"

namespace wavefeed {

std::string StreamStart(ByteSource& bytes) { return bytes.Read(TagSize(bytes, 0), 48); }

}  // namespace wavefeed
