#include "kernels/isa.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "base/error.h"

namespace linnet::kernels {
namespace {

TEST(Isa, TheVariableCapsIt) {
  for (const Isa isa : supported_isas()) {
    setenv("LINNET_ISA", std::string(name_of(isa)).c_str(), 1);
    EXPECT_EQ(default_isa(), isa);
  }
  setenv("LINNET_ISA", "avx1024", 1);
  EXPECT_THROW(default_isa(), Error);
  unsetenv("LINNET_ISA");
  EXPECT_EQ(default_isa(), supported_isas().back());
}

// Otherwise the other tests would pass without ever running a SIMD kernel.
TEST(Isa, TheMachinesOwnSetsAreBuilt) {
#if defined(__ARM_NEON)
  EXPECT_EQ(supported_isas().back(), Isa::kNeon);
#else
  const bool has_avx2 = __builtin_cpu_supports("avx2") != 0;
  const bool has_avx512 = __builtin_cpu_supports("avx512bw") != 0;
  EXPECT_EQ(supported_isas().back() >= Isa::kAvx2, has_avx2);
  EXPECT_EQ(supported_isas().back() == Isa::kAvx512, has_avx512);
#endif
}

}  // namespace
}  // namespace linnet::kernels
