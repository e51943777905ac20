#include "kernels/isa.h"

#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.h"

namespace linnet::kernels {
namespace {

// In the order of the enum.
constexpr std::array<std::string_view, 5> kNames = {"scalar", "sse4", "neon", "avx2", "avx512"};

}  // namespace

std::string_view name_of(Isa isa) { return kNames[static_cast<size_t>(isa)]; }

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas = {Isa::kScalar};
#if HWY_ARCH_X86
  const int64_t targets = hwy::SupportedTargets() & HWY_TARGETS;
  if ((targets & HWY_SSE4) != 0) isas.push_back(Isa::kSse4);
  if ((targets & HWY_AVX2) != 0) isas.push_back(Isa::kAvx2);
  if ((targets & HWY_AVX3) != 0) isas.push_back(Isa::kAvx512);
#elif HWY_ARCH_ARM_A64
  // Every 64-bit Arm has NEON. Highway's own test also asks for AES, which a Raspberry Pi 4 lacks
  // and no kernel uses.
  if ((HWY_TARGETS & HWY_NEON) != 0) isas.push_back(Isa::kNeon);
#endif
  return isas;
}

Isa default_isa() {
  std::vector<Isa> isas = supported_isas();
  const char* cap = std::getenv("LINNET_ISA");
  if (cap != nullptr && *cap != '\0') {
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
