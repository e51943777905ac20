#include "tasks/packing/input_moments.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "backends/cpu/row_filter.h"
#include "ir/graph.h"

namespace linnet::packing {
namespace {

constexpr int64_t kBand = Compensation::kBand;

// Factors a band's moments H as U D U^T, with U upper triangular and ones on its diagonal, and
// leaves D on it and U^T below. If step j is rounded after adding U[i][j] times the error of each
// earlier step i, the layer's error is the sum of D[j] times the squares of the roundings alone.
// That is the method of GPTQ and LDLQ.
void factor_band(float* band, int64_t size, double rows) {
  // Few rows make inputs look more dependent than they are, so those count for less.
  constexpr double kDamping = 0.002;
  constexpr double kDoubt = 0.25;
  double mean = 0;
  for (int64_t i = 0; i < size; ++i) mean += band[i * kBand + i] / static_cast<double>(size);
  if (!std::isnormal(mean)) {
    std::fill_n(band, size * kBand, 0.0F);
    return;
  }
  std::vector<double> moments(band, band + size * kBand);
  for (int64_t i = 0; i < size; ++i) {
    double& own = moments[i * kBand + i];
    own += kDamping * mean + own * kDoubt * static_cast<double>(size) / rows;
  }
  for (int64_t j = size - 1; j >= 0; --j) {
    const double* last = &moments[j * kBand];
    band[j * kBand + j] = static_cast<float>(last[j]);
    for (int64_t i = 0; i < j; ++i) {
      const double share = last[i] / last[j];
      band[j * kBand + i] = static_cast<float>(share);
      for (int64_t k = 0; k <= i; ++k) moments[i * kBand + k] -= share * last[k];
    }
  }
}

}  // namespace

Lanes Compensation::shortfall(int64_t step, const Errors& errors) const {
  Lanes sums = {};
  for (int64_t earlier = 0; earlier < step % kBand; ++earlier) {
    const float share = shares[step * kBand + earlier];
#pragma GCC unroll 16
    for (size_t lane = 0; lane < Lanes().size(); ++lane)
      sums[lane] += share * errors[earlier][lane];
  }
  return sums;
}

bool InputMoments::suits(const Node& node) {
  if (node.inputs[0]->dtype != DType::kF32 || node.inputs[0]->constant) return false;
  if (node.is("Conv") || node.is("ConvTranspose")) return node.attributes.integer("group") == 1;
  return node.is("MatMul") || node.is("linnet.Linear");
}

InputMoments::InputMoments(const Node& node, int64_t depth)
    : depth_(depth), is_transposed_(node.is("ConvTranspose")), sums_(depth * kBand) {
  if (!node.is("Conv") && !is_transposed_) return;
  for (size_t axis = 2; axis < node.inputs[1]->rank(); ++axis) {
    axes_.push_back({node.inputs[1]->shape[axis].evaluate({}),
                     node.attributes.integers("strides")[axis - 2],
                     node.attributes.integers("dilations")[axis - 2]});
  }
}

// Any position serves as a window's centre, since only the statistics matter. A transposed filter
// uses the taps of one phase for each output.
void InputMoments::gather_window(const TensorView& input, int64_t position, int64_t phase,
                                 float* row) const {
  const int64_t channels = input.shape[1];
  const int64_t pixels = input.shape.elements(2, input.shape.rank());
  const int64_t taps = depth_ / channels;
  const float* item = input.as<float>() + position / pixels * channels * pixels;
  for (int64_t tap = 0; tap < taps; ++tap) {
    int64_t offset = 0;
    bool exists = true;
    int64_t other_taps = tap;
    int64_t other_phases = phase;
    int64_t step = 1;
    for (size_t index = axes_.size(); index-- > 0;) {
      const Axis& axis = axes_[index];
      const int64_t size = input.shape[index + 2];
      int64_t distance = (other_taps % axis.taps - axis.taps / 2) * axis.dilation;
      if (is_transposed_) {
        distance = other_phases % axis.stride - distance;
        exists = exists && distance % axis.stride == 0;
        distance /= axis.stride;
        other_phases /= axis.stride;
      }
      const int64_t at = position / step % size + distance;
      exists = exists && Range{0, size}.contains(at);
      offset += at * step;
      step *= size;
      other_taps /= axis.taps;
    }
    for (int64_t channel = 0; channel < channels; ++channel)
      row[channel * taps + tap] = exists ? item[channel * pixels + offset] : 0;
  }
}

void InputMoments::add(const TensorView& input, int64_t most_rows) {
  if (input.elements() == 0) return;
  const int64_t positions = input.elements() / (axes_.empty() ? depth_ : input.shape[1]);
  int64_t phases = 1;
  for (const Axis& axis : axes_) phases *= is_transposed_ ? axis.stride : 1;
  const int64_t all = positions * phases;
  const int64_t count = std::min(all, most_rows);
  std::vector<float> rows(count * depth_);
  std::minstd_rand random(count);  // an even spacing could keep meeting one phase of a signal
  for (int64_t row = 0; row < count; ++row) {
    const Range choices = Range{0, all}.part(row, count);
    const int64_t chosen = choices.begin + static_cast<int64_t>(random() % choices.size());
    if (axes_.empty()) {
      std::copy_n(input.as<float>() + chosen * depth_, depth_, &rows[row * depth_]);
    } else {
      gather_window(input, chosen / phases, chosen % phases, &rows[row * depth_]);
    }
  }
  add_products(rows, count);
  rows_ += static_cast<double>(count);
}

void InputMoments::add_products(const std::vector<float>& rows, int64_t count) {
  static_assert(kBand <= cpu::RowFilter::kMaxRows);
  const kernels::KernelTable table = kernels::kernels_for(kernels::supported_isas().back());
  const int64_t width = table.panel_width;
  std::vector<float> left(kBand * count);
  std::vector<float> panels(kBand * count);
  std::vector<float> products(kBand * kBand);
  const std::vector<float> zeros(kBand);
  std::vector<const float*> pointers(kBand);
  for (int64_t i = 0; i < kBand; ++i) pointers[i] = &left[i * count];
  for (int64_t first = 0; first < depth_; first += kBand) {
    const int64_t size = std::min(kBand, depth_ - first);
    table.copy_matrix(&rows[first], 1, depth_, size, count, left.data(), count);
    for (int64_t column = 0; column < size; column += width) {
      table.copy_matrix(&rows[first + column], depth_, 1, count, std::min(width, size - column),
                        &panels[column * count], width);
    }
    const cpu::RowFilter filter = {table, panels.data(), count * width, size, count};
    filter.apply(pointers.data(), {products.data(), kBand, {0, size}, size, zeros.data()});
    for (int64_t i = 0; i < size * kBand; ++i) sums_[first * kBand + i] += products[i];
  }
}

Compensation InputMoments::finish() && {
  if (rows_ == 0) return {};
  for (int64_t first = 0; first < depth_; first += kBand)
    factor_band(&sums_[first * kBand], std::min(kBand, depth_ - first), rows_);
  const bool is_usable = std::ranges::all_of(sums_, [](float x) { return std::isfinite(x); });
  if (!is_usable) return {};
  std::vector<float> costs(depth_);
  for (int64_t step = 0; step < depth_; ++step) costs[step] = sums_[step * kBand + step % kBand];
  return {std::move(sums_), std::move(costs)};
}

}  // namespace linnet::packing
