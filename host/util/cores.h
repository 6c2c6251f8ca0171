// What Linux tells of this process's cores. UsableCores, in wavefeed/system.h, is built on it.
#pragma once

#include <filesystem>
#include <optional>

namespace wavefeed {

/// The tightest CPU quota, in cores, on this process's cgroup (v1 or v2) and those above it.
/// `root` stands for / in /proc and /sys.
std::optional<double> CgroupQuota(const std::filesystem::path& root = "/");

/// How long the calling thread has so far been ready to run, but without a core. It is 0 on a
/// kernel that keeps no such statistics.
double SecondsWaitedForCore();

}  // namespace wavefeed
