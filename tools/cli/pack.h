#pragma once

#include "tools/cli/extractor.h"
#include "tools/cli/pack_plan.h"
#include "wavefeed/config.h"

namespace wavefeed::cli {

struct PackOptions {
  PackSettings settings;  ///< The config gives its rate, its channel and its resampling.
  bool resume = false;
};

/// Writes this rank's shards, and the list once all ranks have. It returns and throws as the other
/// subcommands do.
bool Pack(const Config& config, const JobOptions& job, PackOptions options);

}  // namespace wavefeed::cli
