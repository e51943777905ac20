// Compact products in plain C++, and the choice among the faster ones.
#include <algorithm>

#include "base/os/processor.h"
#include "kernels/compact/coding-inl.h"
#include "kernels/compact/targets.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace linnet::kernels::compact {
namespace {

struct Portable {};

#if defined(__x86_64__)
// Asking the processor is slow in a virtual machine.
const bool kHasAvxVnni = [] {
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  return __get_cpuid_count(7, 1, &a, &b, &c, &d) != 0 && (a & bit_AVXVNNI) != 0;
}();
#endif

void add_halves(Format format, const uint8_t* group, const float* input, float* __restrict sums) {
  const auto* halves = reinterpret_cast<const uint16_t*>(group);
  for (int64_t step = 0; step < kGroup; ++step, halves += kPanel) {
    for (int64_t column = 0; column < kPanel; ++column) {
      const uint16_t bits = halves[column];
      sums[column] +=
          input[step] * (format == Format::kF16 ? from_float16(bits) : from_bfloat16(bits));
    }
  }
}

int32_t code_at(Format format, const uint8_t* codes, int64_t step, int64_t column) {
  if (format == Format::kInt8) return codes[(step / 4 * kPanel + column) * 4 + step % 4] - 128;
  const uint8_t pair = codes[(step % 16 / 4 * kPanel + column) * 4 + step % 4];
  return (step < 16 ? pair & 15 : pair >> 4) - 8;
}

void add_codes(Format format, const uint8_t* group, const InputGroup& input, float* sums) {
  const auto* scales = reinterpret_cast<const uint16_t*>(group);
  for (int64_t column = 0; column < kPanel; ++column) {
    int32_t whole = 0;
    for (int64_t step = 0; step < kGroup; ++step) {
      whole += input.codes[step] * code_at(format, group + kScaleBytes, step, column);
    }
    sums[column] += static_cast<float>(whole) * (from_float16(scales[column]) * input.scale);
  }
}

void multiply_one(Format format, const Product& product, int64_t panel, int64_t row) {
  float sums[kPanel] = {};
  for (int64_t group = 0; group < product.groups; ++group) {
    const uint8_t* weights =
        product.weights + (panel * product.groups + group) * group_bytes(format);
    const int64_t index = group * product.rows + row;
    if (is_integer(format)) {
      add_codes(format, weights, static_cast<const InputGroup*>(product.input)[index], sums);
    } else {
      add_halves(format, weights, static_cast<const float*>(product.input) + index * kGroup, sums);
    }
  }
  std::memcpy(product.output + row * product.output_stride + panel * kPanel, sums, sizeof sums);
}

void multiply(Format format, const Product& product) {
  for (int64_t panel = 0; panel < product.panels; ++panel) {
    for (int64_t row = 0; row < product.rows; ++row) multiply_one(format, product, panel, row);
  }
}

}  // namespace

void place_column(Format format, const uint16_t* scales, std::span<const int8_t> codes,
                  int64_t column, uint8_t* panel) {
  for (size_t first = 0; first < codes.size(); first += kGroup, panel += group_bytes(format)) {
    std::memcpy(panel + column * sizeof(uint16_t), scales++, sizeof(uint16_t));
    uint8_t group[kGroup] = {};
    std::memcpy(group, &codes[first], std::min<size_t>(kGroup, codes.size() - first));
    for (uint8_t& code : group) code += zero_code(format);
    const int64_t bytes = format == Format::kInt4 ? kGroup / 2 : kGroup;
    for (int64_t i = 0; i < kGroup - bytes; ++i) group[i] |= group[bytes + i] << 4;
    for (int64_t i = 0; i < bytes; i += 4)
      std::memcpy(panel + kScaleBytes + i * kPanel + column * 4, group + i, 4);
  }
}

void take_column(Format format, const uint8_t* panel, int64_t column, uint16_t* scales,
                 std::span<int8_t> codes) {
  const int64_t bytes = format == Format::kInt4 ? kGroup / 2 : kGroup;
  for (int64_t first = 0; first < std::ssize(codes);
       first += kGroup, panel += group_bytes(format)) {
    std::memcpy(scales++, panel + column * sizeof(uint16_t), sizeof(uint16_t));
    for (int64_t i = 0; i < std::min(kGroup, std::ssize(codes) - first); ++i) {
      int code = panel[kScaleBytes + i % bytes / 4 * 4 * kPanel + column * 4 + i % 4];
      if (format == Format::kInt4) code = i < bytes ? code & 15 : code >> 4;
      codes[first + i] = static_cast<int8_t>(code - zero_code(format));
    }
  }
}

std::vector<Routines> routines_within([[maybe_unused]] Isa isa) {
  std::vector<Routines> all = {
      {"portable", Coding<Portable>::encode, Coding<Portable>::stage, multiply}};
#if defined(__x86_64__)
  if (isa >= Isa::kAvx2) all.push_back(avx2_routines());
  // A processor whose AVX-512 is turned off stands for one with plain AVX2.
  const bool is_capped = isa < Isa::kAvx512 && __builtin_cpu_supports("avx512f");
  if (isa >= Isa::kAvx2 && !is_capped && kHasAvxVnni) all.push_back(avx_vnni_routines());
  if (isa == Isa::kAvx512 && __builtin_cpu_supports("avx512vnni")) all.push_back(vnni_routines());
#elif defined(__aarch64__)
  if (isa == Isa::kNeon) all.push_back(neon_routines());
  if (isa == Isa::kNeon && os::has_arm_dot_product()) {
    all.push_back(neon_dot_routines());
  }
#elif defined(__ARM_NEON)
  if (isa == Isa::kNeon) all.push_back(neon_routines());
#elif defined(__wasm_simd128__)
  if (isa == Isa::kWasm) all.push_back(wasm_routines());
#endif
  return all;
}

}  // namespace linnet::kernels::compact
