#pragma once

namespace wavefeed::bench {

/// Registers decode_bench's pieces of MP3 and Opus files.
void AddLossyBenchmarks();

}  // namespace wavefeed::bench
