#include "base/memory_limit.h"

#include <gtest/gtest.h>

#include "base/os/linux/cgroup.h"
#include "support/scratch_folder.h"

namespace linnet {
namespace {

TEST(MemoryLimit, TheTightestAncestorCountsInVersion2) {
  const ScratchFolder root;
  root.write("proc/self/cgroup", "0::/pod/job\n");
  root.write("sys/fs/cgroup/pod/job/memory.max", "max\n");
  EXPECT_EQ(os::cgroup_memory_limit(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/pod/memory.max", "3000000000\n");
  root.write("sys/fs/cgroup/memory.max", "8000000000\n");
  EXPECT_EQ(os::cgroup_memory_limit(root.path()), 3'000'000'000);
}

TEST(MemoryLimit, AVersion1ContainerSeesItsGroupAtTheRoot) {
  const ScratchFolder root;
  root.write("proc/self/cgroup", "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "536870912\n");
  EXPECT_EQ(os::cgroup_memory_limit(root.path()), 536'870'912);
}

TEST(MemoryLimit, RefusesMoreThanAnyMachineHas) {
  EXPECT_TRUE(fails_saying("not enough memory", [] { check_memory_for(size_t{1} << 60); }));
}

}  // namespace
}  // namespace linnet
