#include "kernels/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/kernels.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

void add_all(KernelTable& table) {
  add_products(table);
  add_recurrent(table);
  add_row_products(table);

  add_winograd(table);
  add_windows(table);
  add_attention(table);
  add_decoding(table);
  add_staging(table);
  add_toom_cook(table);
  add_fourier(table);
  add_pointwise(table);
  add_normalizations(table);
  add_axes(table);
  add_noise(table);
  add_copies(table);
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

KernelTable kernels_for(Isa isa) {
  // In the order of the enum; null for one that is not built.
  constexpr std::array<void (*)(KernelTable&), 6> kBuilders = {
      HWY_CHOOSE_FALLBACK(add_all), HWY_CHOOSE_SSE4(add_all), HWY_CHOOSE_NEON(add_all),
      HWY_CHOOSE_AVX2(add_all),     HWY_CHOOSE_AVX3(add_all), HWY_CHOOSE_WASM(add_all)};
  KernelTable table = {isa};
  kBuilders[static_cast<size_t>(isa)](table);
  return table;
}

}  // namespace linnet::kernels
#endif
