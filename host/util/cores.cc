#include "host/util/cores.h"

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "wavefeed/system.h"

namespace wavefeed {
namespace {

namespace fs = std::filesystem;

/// Without a quota, version 2 says "max" and version 1 says -1.
std::optional<double> QuotaIn(const fs::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return quota / period;
}

/// The folders of /sys/fs/cgroup in which a line of /proc/self/cgroup may have a CPU quota.
std::vector<std::string> MountsOf(const std::string& controllers) {
  if (controllers.empty()) return {""};  // Version 2 has one tree for all.
  if (("," + controllers + ",").find(",cpu,") == std::string::npos) return {};
  // The kernel's order of the names need not be the mount's, as on CentOS 7.
  return {controllers, "cpu", "cpu,cpuacct", "cpuacct,cpu"};
}

}  // namespace

std::optional<double> CgroupQuota(const fs::path& root) {
  std::optional<double> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  std::string number, controllers, path;
  while (std::getline(std::getline(std::getline(groups, number, ':'), controllers, ':'), path)) {
    for (const std::string& mount : MountsOf(controllers)) {
      fs::path group = root / "sys/fs/cgroup" / mount;
      // The first step stays at the top, which is all that a container may see of its own path.
      for (const fs::path& step : fs::path(".") / fs::path(path).relative_path()) {
        group /= step;
        const std::optional<double> quota = QuotaIn(group);
        if (quota) tightest = std::min(*quota, tightest.value_or(*quota));
      }
    }
  }
  return tightest;
}

int UsableCores() {
  const char* variable = std::getenv("LOCAL_WORLD_SIZE");
  const double ranks = std::max(variable != nullptr ? std::strtol(variable, nullptr, 10) : 1, 1L);
  const double machine = std::thread::hardware_concurrency();
  cpu_set_t mask;
  const double allowed = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : machine;
  // A rank cannot tell whether the others share its mask. Too few threads is the lesser harm.
  const double share = std::min(allowed, CgroupQuota().value_or(allowed)) / ranks;
  return std::clamp(static_cast<int>(share), 1, kMaxThreads);
}

double SecondsWaitedForCore() {
  double running_ns = 0, waiting_ns = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running_ns >> waiting_ns;
  return 1e-9 * waiting_ns;
}

}  // namespace wavefeed
