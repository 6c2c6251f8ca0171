// What a loader's statistics say of its speed.
#pragma once

#include <string>

#include "wavefeed/loader.h"

namespace wavefeed::cli {

enum class Limit { kNothing, kCores, kDisk, kDecoding, kUpload, kKernels };

struct Diagnosis {
  Limit limit = Limit::kNothing;
  std::string text;  ///< Lines for the user: what limits the loader, and what to change.
};

/// If the consumer waits, the limit is whatever is busy for longest: the readers, who share their
/// time between waiting for a core, the disk, decoding and, on the CPU, kernels; the upload; or the
/// GPU's kernels. `pack_command` is the advice if it is decoding.
Diagnosis Diagnose(const LoaderStats& stats, const std::string& pack_command);

}  // namespace wavefeed::cli
