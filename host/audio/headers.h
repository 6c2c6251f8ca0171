// What libsndfile does not tell, read from a recording's first bytes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "host/audio/byte_source.h"

namespace wavefeed {

/// The first bytes after the ID3v2 tag, if there is one.
std::string StreamStart(ByteSource& bytes);

/// A program that streams a WAV may leave its size at 0. This marks the size as unknown instead,
/// so that the samples run to the end of the file.
void MendStreamedWav(ByteSource& bytes);

/// Whether a chunk's size is one of the stand-ins that streaming programs write for "unknown".
bool IsUnknownSize(std::uint32_t size);

/// The bytes of samples that an RF64 header promises.
std::uint64_t Rf64DataSize(std::string_view head);

/// The samples that a SPHERE header promises, or 0.
std::int64_t SphereSampleCount(std::string_view head);

/// Whether an MP3 starts with the Xing or Info frame that gives its exact length.
bool Mp3StatesLength(ByteSource& bytes);

struct LastOggPage {
  bool truncated = false;
  std::int64_t samples = 255 * 4096;  ///< That it holds; if unknown, the most that it can.
};
LastOggPage ReadLastOggPage(ByteSource& bytes);

}  // namespace wavefeed
