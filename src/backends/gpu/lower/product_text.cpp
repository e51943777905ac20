#include "backends/gpu/lower/product_text.h"

namespace linnet::gpu::product_text {
namespace {

// Sums that no column needs are replaced by zeros at the end, so that the compiler drops their
// work.
constexpr std::string_view kKernel = R"(
int lane = thread % $lanes;
int slice = thread / ($lanes * $row_units);
int first_panel = group % $column_tiles * $panels;
int row_tile = group / $column_tiles % $row_tiles;
int split = group / ($column_tiles * $row_tiles) % $splits;
int batch = group / ($column_tiles * $row_tiles * $splits);
int first_row = (row_tile * $row_units + thread / $lanes % $row_units) * $unit_rows;
int end = min((split + 1) * $split_steps, $steps);
@for i loaded_rows
  int row$i = min(first_row + $loaded_row, $rows - 1);
  $row_setup
@end
@for c panels
  $panel_setup
  @for i loaded_rows
    @for r sums_per_row
      float4 sum${i}_${r}_$c = splat(0.0f);
    @end
  @end
@end
await_inputs();

int first = split * $split_steps + slice;
@if is_pipelined
  @with u 0
    $load
  @end
@end
for (; first < end; first += $slices) {
  @with u is_pipelined
    $load
  @end
  @with u 0
    @for i loaded_rows
      $adjust_left
    @end
    @for c panels
    {
      $decode_right
      $multiply
    }
    @end
  @end
  @if is_pipelined
    $carry
  @end
}

float4 results[$items];
@for i loaded_rows
  @for r sums_per_row
    @for c panels
      @if has_few_columns
        sum${i}_${r}_$c = make4(sum${i}_${r}_$c.x, sum${i}_${r}_$c.y, 0.0f, 0.0f);
      @end
      @if has_slices
        partial[(($i * $sums_per_row + $r) * $panels + $c) * $threads + thread] = sum${i}_${r}_$c;
      @else
        results[($i * $sums_per_row + $r) * $panels + $c] = sum${i}_${r}_$c;
      @end
    @end
  @end
@end
@if has_slices
  barrier();
@end
int places[$items];
@for n items
{
  $finish
}
@end
@if write
  @for n items
    if (places[$n] >= 0) {
      $write
    }
  @end
@end
)";

// A step past the end is loaded, and not used.
constexpr std::string_view kLoad = R"(
int step$u = max(min(first + $u * $slices, $steps - 1), 0);
int position$u = (step$u * $quads + lane % $quads) * 4;
$step_setup
@for i loaded_rows
  float4 left${u}_$i = $left;
@end
@for c panels
  $load_right
@end
)";

constexpr std::string_view kCarry = R"(
@for i loaded_rows
  left0_$i = left1_$i;
@end
@for c panels
  @for p parts
    right0_${c}_$p = right1_${c}_$p;
  @end
  @if scales
    scales0_$c = scales1_$c;
  @end
@end
@if has_factors
  factors0 = factors1;
@end
)";

// `owner` is the thread of slice 0 that has summed the quad, as its row `held`. Writes come after
// all of these, so that the loads of the store expression are in flight together.
constexpr std::string_view kFinish = R"(
int owner = thread % ($lanes * $row_units);
int sum = $n * $slices + slice;
int held = sum / $panels;
int row = (row_tile * $row_units + owner / $lanes) * $unit_rows + $held_row;
int column = $first_column + (first_panel + sum % $panels) * 32 + owner % $lanes / $quads * 4;
bool exists = held < $held_rows && row < $rows && column < $end_column;
@if has_slices
  float4 element = splat(0.0f);
  if (held < $held_rows) {
    @for s slices
      element = element + partial[sum * $threads + $s * $lanes * $row_units + owner];
    @end
  }
@else
  float4 element = results[$n];
@end
@if has_splits
  if (exists) {
    $partials[((split * $batches + batch) * $rows + row) * $column_quads + column / 4] = element;
  }
@else
  $locate
  exists = exists && count > 0;
  @if write
    places[$n] = pick(-1, at, exists);
    at = max(places[$n], 0);
    $store
    results[$n] = result;
  @else
    if (exists) {
      $store
    }
  @end
@end
)";

constexpr std::string_view kJoiningKernel = R"(
int item = group * $threads + thread;
await_inputs();
if (item < $batches * $rows * $column_quads) {
  float4 element = splat(0.0f);
  @for s splits
    element = element + $partials[$s * $batches * $rows * $column_quads + item];
  @end
  int column = item % $column_quads * 4;
  int row = item / $column_quads % $rows;
  int batch = item / $column_quads / $rows;
  $locate
  if (count > 0) {
    $store
  }
}
)";

// While the kernel before this one still runs, the weights can be on their way to the cache.
constexpr std::string_view kPackedSetup = R"(
int panel$c = batch * $panel_count + min(first_panel + $c, $panel_count - 1);
@if prefetches
  if (row_tile == 0) {
    const char* start = (const char*)($weights + panel$c * $steps * $parts * $lanes);
    #pragma unroll 1
    for (int byte = split * $split_steps * $step_bytes + thread * 128; byte < end * $step_bytes;
         byte += $threads * 128) {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(start + byte));
    }
  }
@end
)";

constexpr std::string_view kPackedLoad = R"(
@for p parts
  $part_type right${u}_${c}_$p = $weights[((panel$c * $steps + step$u) * $parts + $p) * $lanes + lane];
@end
@if scales
  uint2 scales${u}_$c = $scales[$first_scale + (panel$c * $groups + position$u / 32) * 8 + lane / $quads];
@end
)";

constexpr std::string_view kFloatDecoding = R"(
float4 w0 = make4(${raw}0.x, ${raw}0.z, ${raw}1.x, ${raw}1.z);
float4 w1 = make4(${raw}0.y, ${raw}0.w, ${raw}1.y, ${raw}1.w);
float4 w2 = make4(${raw}2.x, ${raw}2.z, ${raw}3.x, ${raw}3.z);
float4 w3 = make4(${raw}2.y, ${raw}2.w, ${raw}3.y, ${raw}3.w);
)";

constexpr std::string_view kHalfDecoding = R"(
float4 w0 = widen(${raw}0.x, ${raw}0.z);
float4 w1 = widen(${raw}0.y, ${raw}0.w);
float4 w2 = widen(${raw}1.x, ${raw}1.z);
float4 w3 = widen(${raw}1.y, ${raw}1.w);
)";

constexpr std::string_view kInt8Decoding = R"(
float4 w0 = widen(${raw}0.x, scales${u}_$c.x);
float4 w1 = widen(${raw}0.y, scales${u}_$c.x >> 16u);
float4 w2 = widen(${raw}0.z, scales${u}_$c.y);
float4 w3 = widen(${raw}0.w, scales${u}_$c.y >> 16u);
)";

constexpr std::string_view kInt4Decoding = R"(
float4 w0 = widen(${raw}0.x, scales${u}_$c.x);
float4 w1 = widen(${raw}0.x >> 16u, scales${u}_$c.x >> 16u);
float4 w2 = widen(${raw}0.y, scales${u}_$c.y);
float4 w3 = widen(${raw}0.y >> 16u, scales${u}_$c.y >> 16u);
)";

constexpr std::string_view kTensorSetup =
    "int column$c = (first_panel + $c) * 32 + lane / $quads * 4;\n";

constexpr std::string_view kTensorLoad = R"(
@for p 4
  float4 right${u}_${c}_$p = $right;
@end
)";

constexpr std::string_view kTransposing = R"(
float4 w0 = make4(${raw}0.x, ${raw}1.x, ${raw}2.x, ${raw}3.x);
float4 w1 = make4(${raw}0.y, ${raw}1.y, ${raw}2.y, ${raw}3.y);
float4 w2 = make4(${raw}0.z, ${raw}1.z, ${raw}2.z, ${raw}3.z);
float4 w3 = make4(${raw}0.w, ${raw}1.w, ${raw}2.w, ${raw}3.w);
)";

constexpr std::string_view kNaming = R"(
@for p 4
  float4 w$p = ${raw}$p;
@end
)";

constexpr std::string_view kPlainProducts = R"(
@for i loaded_rows
  sum${i}_0_$c = make4(add_dot(sum${i}_0_$c.x, left${u}_$i, w0), add_dot(sum${i}_0_$c.y, left${u}_$i, w1),
                     add_dot(sum${i}_0_$c.z, left${u}_$i, w2), add_dot(sum${i}_0_$c.w, left${u}_$i, w3));
@end
)";

// The weights are the instruction's first matrix, so that a tile may have as few as 8 rows. The
// order of the depth is free if both factors share it, so a thread gives a quad of its own.
constexpr std::string_view kTf32Functions = R"(
FUNCTION void mma(float& c0, float& c1, float& c2, float& c3, float a0, float a1, float a2, float a3,
                  float b0, float b1) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
      : "r"(bits_of(a0)), "r"(bits_of(a1)), "r"(bits_of(a2)), "r"(bits_of(a3)), "r"(bits_of(b0)),
        "r"(bits_of(b1)));
}
FUNCTION void multiply(float4& even, float4& odd, float4 w0, float4 w1, float4 w2, float4 w3,
                       float4 left) {
  mma(even.x, odd.x, even.y, odd.y, w0.x, w1.x, w0.y, w1.y, left.x, left.y);
  mma(even.z, odd.z, even.w, odd.w, w2.x, w3.x, w2.y, w3.y, left.x, left.y);
  mma(even.x, odd.x, even.y, odd.y, w0.z, w1.z, w0.w, w1.w, left.z, left.w);
  mma(even.z, odd.z, even.w, odd.w, w2.z, w3.z, w2.w, w3.w, left.z, left.w);
}
// What tensor cores ignore of a float.
FUNCTION float low(float x) { return x - from_bits(bits_of(x) & 0xffffe000u); }
FUNCTION float4 low(float4 x) { return make4(low(x.x), low(x.y), low(x.z), low(x.w)); }
)";

// Tensor cores round their sums towards zero, so long ones are left to ordinary additions.
constexpr std::string_view kTf32Products = R"(
@for i loaded_rows
{
  float4 even = splat(0.0f);
  float4 odd = splat(0.0f);
  @if has_low_weights
    multiply(even, odd, low(w0), low(w1), low(w2), low(w3), left${u}_$i);
  @end
  multiply(even, odd, w0, w1, w2, w3, low(left${u}_$i));
  multiply(even, odd, w0, w1, w2, w3, left${u}_$i);
  sum${i}_0_$c = sum${i}_0_$c + even;
  sum${i}_1_$c = sum${i}_1_$c + odd;
}
@end
)";

constexpr std::string_view kHalfFunctions = R"(
FUNCTION void mma(float& c0, float& c1, float& c2, float& c3, uint4 a, uint b0, uint b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.$half.$half.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "
      "{%8,%9}, {%0,%1,%2,%3};"
      : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
}
FUNCTION uint narrow(float first, float second) {
  uint pair;
  asm("cvt.rn.satfinite.${half}x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}
FUNCTION uint4 narrow(float4 a, float4 b) {
  return make_uint4(narrow(a.x, a.y), narrow(b.x, b.y), narrow(a.z, a.w), narrow(b.z, b.w));
}
FUNCTION void multiply(float4& even, float4& odd, uint4 first, uint4 second, float4 left) {
  uint b0 = narrow(left.x, left.y);
  uint b1 = narrow(left.z, left.w);
  mma(even.x, odd.x, even.y, odd.y, first, b0, b1);
  mma(even.z, odd.z, even.w, odd.w, second, b0, b1);
}
)";

constexpr std::string_view kHalfProducts = R"(
@for i loaded_rows
  @if is_narrow
    multiply(sum${i}_0_$c, sum${i}_1_$c, ${raw}0, ${raw}1, left${u}_$i);
  @else
    multiply(sum${i}_0_$c, sum${i}_1_$c, narrow(w0, w1), narrow(w2, w3), left${u}_$i);
  @end
@end
)";

}  // namespace

std::string_view kernel() { return kKernel; }
std::string_view joining_kernel() { return kJoiningKernel; }

void add_packed_right(Format format, Fields& fields) {
  fields["panel_setup"] = kPackedSetup;
  fields["load_right"] = kPackedLoad;
  fields["decode_right"] = format == Format::kF32    ? kFloatDecoding
                           : format == Format::kInt8 ? kInt8Decoding
                           : format == Format::kInt4 ? kInt4Decoding
                                                     : kHalfDecoding;
}

void add_tensor_right(bool is_along_columns, Fields& fields) {
  fields.insert({{"parts", 4}, {"scales", ""}});
  fields["panel_setup"] = kTensorSetup;
  fields["load_right"] = kTensorLoad;
  fields["decode_right"] = is_along_columns ? kTransposing : kNaming;
}

std::string add_arithmetic(Arithmetic arithmetic, DType precision, Format format, Fields& fields) {
  fields.insert(
      {{"raw", "right${u}_${c}_"}, {"finish", kFinish}, {"load", kLoad}, {"carry", kCarry}});
  if (arithmetic == Arithmetic::kPlain) {
    fields.insert({{"loaded_row", "$i"}, {"held_row", "held"}, {"multiply", kPlainProducts}});
    return "";
  }
  fields.insert({{"loaded_row", "$i * 8 + lane / 4"},
                 {"held_row", "held / 2 * 8 + owner % 4 * 2 + held % 2"}});
  if (arithmetic == Arithmetic::kTripleTf32) {
    fields.insert({{"multiply", kTf32Products},
                   {"has_low_weights", format != Format::kF16 && format != Format::kBF16}});
    return std::string(kTf32Functions);
  }
  const Format own = precision == DType::kF16 ? Format::kF16 : Format::kBF16;
  fields.insert({{"multiply", kHalfProducts}, {"is_narrow", format == own}});
  return fill_in(kHalfFunctions, {{"half", name_of(own)}});
}

std::string_view decoding_functions(Format format) {
  switch (format) {
    case Format::kF32:
      return "";
    case Format::kF16:
      return R"(FUNCTION float4 widen(uint first, uint second) {
  return make4(from_half(first), from_half(first >> 16u), from_half(second), from_half(second >> 16u));
}
)";
    case Format::kBF16:
      return R"(FUNCTION float4 widen(uint first, uint second) {
  return make4(from_bits(first << 16u), from_bits(first & 0xffff0000u), from_bits(second << 16u),
               from_bits(second & 0xffff0000u));
}
)";
    case Format::kInt8:
      return R"(FUNCTION float4 widen(uint codes, uint scale) {
  return (make4(to_float(codes & 255u), to_float((codes >> 8u) & 255u),
                to_float((codes >> 16u) & 255u), to_float(codes >> 24u)) + splat(-128.0f)) * from_half(scale);
}
)";
    case Format::kInt4:
      return R"(FUNCTION float4 widen(uint codes, uint scale) {
  return (make4(to_float(codes & 15u), to_float((codes >> 4u) & 15u), to_float((codes >> 8u) & 15u),
                to_float((codes >> 12u) & 15u)) + splat(-8.0f)) * from_half(scale);
}
)";
  }
  return "";
}

}  // namespace linnet::gpu::product_text
