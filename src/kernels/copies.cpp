#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/copies.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kQuad = 4;

void copy_elements(const float* source, int64_t row_stride, int64_t column_stride, Range rows,
                   Range columns, float* target, int64_t target_stride) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      target[row * target_stride + column] =
          load_one(source + row * row_stride + column * column_stride);
    }
  }
}

HWY_INLINE void transpose_quad(const float* source, int64_t source_stride, float* target,
                               int64_t target_stride) {
#if HWY_TARGET == HWY_SCALAR
  copy_elements(source, 1, source_stride, {0, kQuad}, {0, kQuad}, target, target_stride);
#else
  const hn::FixedTag<float, kQuad> quad;
  const auto a = hn::LoadU(quad, source);
  const auto b = hn::LoadU(quad, source + source_stride);
  const auto c = hn::LoadU(quad, source + 2 * source_stride);
  const auto d = hn::LoadU(quad, source + 3 * source_stride);
  const auto ac_low = hn::InterleaveLower(quad, a, c);
  const auto ac_high = hn::InterleaveUpper(quad, a, c);
  const auto bd_low = hn::InterleaveLower(quad, b, d);
  const auto bd_high = hn::InterleaveUpper(quad, b, d);
  hn::StoreU(hn::InterleaveLower(quad, ac_low, bd_low), quad, target);
  hn::StoreU(hn::InterleaveUpper(quad, ac_low, bd_low), quad, target + target_stride);
  hn::StoreU(hn::InterleaveLower(quad, ac_high, bd_high), quad, target + 2 * target_stride);
  hn::StoreU(hn::InterleaveUpper(quad, ac_high, bd_high), quad, target + 3 * target_stride);
#endif
}

// In bands of a cache line's worth of rows, so that each line of the source is fetched once.
void transpose(const float* source, int64_t column_stride, int64_t rows, int64_t columns,
               float* target, int64_t target_stride) {
  const int64_t whole_rows = rows / kQuad * kQuad;
  const int64_t whole_columns = columns / kQuad * kQuad;
  for (int64_t band = 0; band < whole_rows; band += kBlock) {
    for (int64_t column = 0; column < whole_columns; column += kQuad) {
      for (int64_t row = band; row < std::min(band + kBlock, whole_rows); row += kQuad) {
        transpose_quad(source + column * column_stride + row, column_stride,
                       target + row * target_stride + column, target_stride);
      }
    }
  }
  copy_elements(source, 1, column_stride, {0, whole_rows}, {whole_columns, columns}, target,
                target_stride);
  copy_elements(source, 1, column_stride, {whole_rows, rows}, {0, columns}, target, target_stride);
}

void reverse(const float* source, int64_t row_stride, int64_t rows, int64_t columns, float* target,
             int64_t target_stride) {
  const int64_t whole_columns = columns - columns % kLanes;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < whole_columns; column += kLanes) {
      const Vec x = load(source + row * row_stride - column - (kLanes - 1));
      store(hn::Reverse(kFloats, x), target + row * target_stride + column);
    }
  }
  copy_elements(source, row_stride, -1, {0, rows}, {whole_columns, columns}, target, target_stride);
}

// From three planes to pixels, as the input of every network for colour images goes.
void interleave_three(const float* source, int64_t plane_stride, int64_t rows, float* target) {
  const int64_t whole_rows = rows - rows % kLanes;
  for (int64_t row = 0; row < whole_rows; row += kLanes) {
    const float* in = source + row;
    hn::StoreInterleaved3(load(in), load(in + plane_stride), load(in + 2 * plane_stride), kFloats,
                          target + 3 * row);
  }
  copy_elements(source, 1, plane_stride, {whole_rows, rows}, {0, 3}, target, 3);
}

}  // namespace

void copy_matrix(const float* source, int64_t row_stride, int64_t column_stride, int64_t rows,
                 int64_t columns, float* target, int64_t target_stride) {
  if (target_stride == columns && rows > 1) {
    if (column_stride == 1 && row_stride == columns && columns < kLanes) {
      return copy_matrix(source, 0, 1, 1, rows * columns, target, 0);
    }
    if (columns == 3 && row_stride == 1)
      return interleave_three(source, column_stride, rows, target);
  }
  const bool by_rows = column_stride >= -1 && column_stride <= 1;
  if (columns < kQuad || (!by_rows && row_stride != 1)) {
    return copy_elements(source, row_stride, column_stride, {0, rows}, {0, columns}, target,
                         target_stride);
  }
  if (!by_rows) return transpose(source, column_stride, rows, columns, target, target_stride);
  if (column_stride == -1) return reverse(source, row_stride, rows, columns, target, target_stride);
  for (int64_t row = 0; row < rows; ++row) {
    const float* in = source + row * row_stride;
    float* out = target + row * target_stride;
    for (int64_t column = 0; column < columns; column += kLanes) {
      const Vec x =
          column_stride == 0 ? splat(load_one(in)) : load_some(in + column, columns - column);
      store_some(x, out + column, columns - column);
    }
  }
}

void add_copies(KernelTable& table) { table.copy_matrix = copy_matrix; }

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
