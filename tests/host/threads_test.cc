// How many threads there are, and what they do when a read fails or hangs.
#include <gtest/gtest.h>
#include <sched.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include "host/corpus/read_each.h"
#include "host/util/cores.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace wavefeed::test {
namespace {

TEST(CgroupQuotaTest, IsTheTightestOnTheWayToAVersion2Group) {
  const TempFolder root;
  root.Write("proc/self/cgroup", "0::/jobs/17\n");
  root.Write("sys/fs/cgroup/jobs/17/cpu.max", "max 100000\n");
  EXPECT_EQ(CgroupQuota(root.root()), std::nullopt);
  root.Write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  root.Write("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
  EXPECT_EQ(CgroupQuota(root.root()), 2.5);
}

TEST(CgroupQuotaTest, IsFoundInAVersion1ContainerThatCannotSeeItsOwnPath) {
  const TempFolder root;
  root.Write("proc/self/cgroup", "5:memory:/docker/ab\n4:cpu,cpuacct:/docker/ab\n");
  root.Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(CgroupQuota(root.root()), std::nullopt);
  root.Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
  EXPECT_EQ(CgroupQuota(root.root()), 3);
}

TEST(CgroupQuotaTest, IsFoundHoweverTheVersion1MountIsNamed) {
  for (const std::string listed : {"cpu", "cpu,cpuacct", "cpuacct,cpu"}) {
    for (const std::string mount : {"cpu", "cpu,cpuacct", "cpuacct,cpu"}) {
      const TempFolder root;
      root.Write("proc/self/cgroup", "6:cpuset:/other\n4:" + listed + ":/job\n");
      for (const std::string group : {"job", "other"}) {
        const std::filesystem::path folder = std::filesystem::path("sys/fs/cgroup") / mount / group;
        root.Write((folder / "cpu.cfs_period_us").native(), "100000\n");
        root.Write((folder / "cpu.cfs_quota_us").native(), group == "job" ? "300000\n" : "1000\n");
      }
      EXPECT_EQ(CgroupQuota(root.root()), 3) << listed << " on " << mount;
    }
  }
}

std::string NameOf(std::size_t i) { return "file" + std::to_string(i); }

TEST(ReadEachTest, RetriesAnIoErrorAndThenThrowsIt) {
  CorpusOptions options;
  options.threads = 3;
  std::vector<std::atomic<int>> calls(10);
  const auto failing_once = [&](std::size_t i) {
    if (++calls[i] == 1 && i == 4) throw IoError("stale");
  };
  ReadEach({"testing", calls.size(), NameOf, failing_once}, options);
  for (std::size_t i = 0; i < calls.size(); ++i) EXPECT_EQ(calls[i], i == 4 ? 2 : 1);

  const auto failing = [](std::size_t i) {
    if (i == 4) throw IoError("stale");
  };
  EXPECT_TRUE(Fails<IoError>([&] { ReadEach({"testing", 10, NameOf, failing}, options); },
                             {"stale", "4 times"}));
}

TEST(ReadEachTest, NamesAReadThatHangs) {
  std::promise<void> named;
  SetNoticeHandler([&](std::string_view line) {
    if (Mentions(line, {"file1"})) named.set_value();
  });
  const auto hanging = [&](std::size_t i) {
    if (i != 1) return;
    EXPECT_EQ(named.get_future().wait_for(std::chrono::minutes(1)), std::future_status::ready);
  };
  ReadEach({"testing", 3, NameOf, hanging, 0.01}, {});
  SetNoticeHandler({});
}

TEST(SecondsWaitedForCore, CountsTheQueueForACoreAndNotSleep) {
  if (!std::filesystem::exists("/proc/thread-self/schedstat")) {
    GTEST_SKIP() << "this kernel keeps no scheduler statistics";
  }
  cpu_set_t one_core = {};
  CPU_SET(sched_getcpu(), &one_core);
  std::atomic<bool> done = false;
  const auto pinned = [&](auto work) {
    return std::jthread([&, work] {
      sched_setaffinity(0, sizeof one_core, &one_core);
      work();
    });
  };
  const std::jthread rival = pinned([&] {
    while (!done) {
    }
  });
  pinned([&] {
    const auto start = std::chrono::steady_clock::now();
    const auto elapsed = [&] {
      return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    const double before = SecondsWaitedForCore();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    while (SecondsWaitedForCore() - before < 0.02 && elapsed() < 60) {
    }
    const double waited = SecondsWaitedForCore() - before;
    EXPECT_GE(waited, 0.02);
    EXPECT_LT(waited, elapsed() - 0.04);
    done = true;
  });
}

}  // namespace
}  // namespace wavefeed::test
