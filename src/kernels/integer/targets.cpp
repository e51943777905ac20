#include "kernels/integer/targets.h"

#include "kernels/compact/compact.h"

namespace linnet::kernels::integer {

std::vector<Routines> routines_within([[maybe_unused]] Isa isa) {
  // Compact products want the same dot products, so their choice speaks for both.
  [[maybe_unused]] const auto has = [compact =
                                         compact::routines_within(isa)](std::string_view name) {
    for (const compact::Routines& routines : compact) {
      if (routines.name == name) return true;
    }
    return false;
  };
#if defined(__wasm_simd128__)
  return {wasm_routines()};
#endif
  std::vector<Routines> all = {portable_routines()};
#if defined(__x86_64__)
  if (isa >= Isa::kSse4) all.push_back(sse2_routines());
  if (isa >= Isa::kAvx2) all.push_back(avx2_routines());
  if (isa == Isa::kAvx512) all.push_back(avx512_routines());
  if (has("avx-vnni")) all.push_back(avx_vnni_routines());
  if (has("vnni")) all.push_back(vnni_routines());
#elif defined(__aarch64__)
  if (isa == Isa::kNeon) all.push_back(neon_routines());
  if (has("neon dot")) all.push_back(neon_dot_routines());
#elif defined(__ARM_NEON)
  if (isa == Isa::kNeon) all.push_back(neon_routines());
#endif
  return all;
}

}  // namespace linnet::kernels::integer
