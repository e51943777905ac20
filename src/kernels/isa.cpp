#include "kernels/isa.h"

#include <hwy/detect_targets.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.h"

namespace linnet::kernels {
namespace {

// In the order of the enum.
constexpr std::array<std::string_view, 6> kNames = {"scalar", "sse4",   "neon",
                                                    "avx2",   "avx512", "wasm"};

}  // namespace

std::string_view name_of(Isa isa) { return kNames[static_cast<size_t>(isa)]; }

// Not hwy::SupportedTargets: loading its library times the clock for milliseconds, and it asks for
// AES, which no kernel uses and a Raspberry Pi 4 lacks.
std::vector<Isa> supported_isas() {
  std::vector<Isa> isas = {Isa::kScalar};
  const auto add = [&](Isa isa, int64_t target, bool present) {
    if (present && (HWY_TARGETS & target) != 0) isas.push_back(isa);
  };
#if HWY_ARCH_X86
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  add(Isa::kSse4, HWY_SSE4, __builtin_cpu_supports("sse4.2"));
  add(Isa::kAvx2, HWY_AVX2, avx2);
  add(Isa::kAvx512, HWY_AVX3, avx2 && avx512);
#elif HWY_ARCH_WASM
  add(Isa::kWasm, HWY_WASM, true);
  isas.erase(isas.begin());  // a module that has SIMD loads only where that runs
#else
  add(Isa::kNeon, HWY_NEON, HWY_ARCH_ARM);  // a build for 32-bit Arm assumes it too
#endif
  return isas;
}

Isa default_isa() {
  std::vector<Isa> isas = supported_isas();
  const char* cap = std::getenv("LINNET_ISA");
  if (cap != nullptr && *cap != '\0' && isas.front() == Isa::kScalar) {
    const auto* named = std::ranges::find(kNames, cap);
    if (named == kNames.end()) {
      fail(ErrorCode::kInvalidArgument,
           "LINNET_ISA is '{}', but must be scalar, sse4, avx2, avx512 or neon", cap);
    }
    std::erase_if(isas, [&](Isa isa) { return static_cast<int>(isa) > named - kNames.begin(); });
  }
  return isas.back();
}

}  // namespace linnet::kernels
