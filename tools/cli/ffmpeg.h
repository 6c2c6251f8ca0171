#pragma once

#include <cstddef>
#include <memory>

#include "tools/cli/scratch.h"
#include "wavefeed/corpus.h"

namespace wavefeed::cli {

/// Has the ffmpeg program on the PATH decode the recording of an utterance that gave a FormatError.
/// Returns all of it as a float WAV, with its own channels and rate. Throws DataError if there is
/// no ffmpeg or if that reports any error, and IoError if the file is not to blame.
std::unique_ptr<ScratchFile> DecodeWithFfmpeg(const Corpus& corpus, std::size_t utterance);

}  // namespace wavefeed::cli
