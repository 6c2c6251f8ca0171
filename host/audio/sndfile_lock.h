#pragma once

#include <mutex>

namespace wavefeed {

/// Held around every sf_open in the process. Each writes libsndfile's global error state, even one
/// that succeeds.
inline std::mutex sndfile_open_mutex;

}  // namespace wavefeed
