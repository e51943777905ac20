// Pooling over windows, or over all the spatial axes. A canonical node has `kernel_shape`,
// `strides`, `dilations`, `pads` and `channels_last`. `ceil_mode` only sizes the output: the last
// window may then hang past the end pads, and what is past them never counts.
#include <algorithm>
#include <cmath>
#include <limits>

#include "base/range.h"
#include "base/strided.h"
#include "ops/common/elements.h"
#include "ops/common/window.h"

namespace linnet::ops {
namespace {

std::vector<int64_t> kernel_of(const Attributes& attributes, const Value& input) {
  check_rank_at_least(input, 3, "the input");
  std::vector<int64_t> kernel = attributes.integers("kernel_shape");
  check_count(kernel.size(), input.rank() - 2, "kernel_shape");
  for (const int64_t taps : kernel) {
    if (taps < 1 || taps > kMaxElements) {
      fail(ErrorCode::kModel, "'kernel_shape' must be from 1 to 2^40, not {}", taps);
    }
  }
  return kernel;
}

int64_t power_of(const Attributes& attributes) {
  const int64_t power = attributes.integer("p", 2);
  if (power < 1) fail(ErrorCode::kModel, "'p' must be positive, not {}", power);
  return power;
}

Attributes window_attributes(Builder& builder, const SourceNode& source) {
  const Value& input = *required_input(source, 0);
  const Dims kernel = to_dims(kernel_of(source.attributes, input));
  SourceWindow window(builder, source.attributes, sizes_between(input.shape, 2, input.rank()),
                      kernel);
  window.apply_same_padding(builder.symbols());
  Attributes attributes = window.canonical_attributes();
  attributes.set("kernel_shape", kernel);
  if (source.attributes.integer("ceil_mode", 0) != 0) attributes.set("ceil_mode", int64_t{1});
  return attributes;
}

Value* add_pool(Builder& builder, const SourceNode& source, std::string_view op,
                const Attributes& own = {}) {
  Attributes attributes = window_attributes(builder, source);
  attributes.set("channels_last", int64_t{0});
  for (const auto& [name, value] : own.entries()) attributes.set(name, value);
  return builder.add(op, source.inputs, std::move(attributes));
}

Values expand_max(Builder& builder, const SourceNode& source) {
  if (!source.wants(1)) return {add_pool(builder, source, "MaxPool")};
  Attributes attributes = window_attributes(builder, source);
  const int64_t order = source.attributes.integer("storage_order", 0);
  if (order != 0 && order != 1) {
    fail(ErrorCode::kModel, "'storage_order' must be 0 or 1, not {}", order);
  }
  attributes.set("storage_order", order);
  return builder.add(builder.ops().get("MaxPoolWithIndices"), source.inputs, attributes, 2);
}

Values expand_average(Builder& builder, const SourceNode& source) {
  const int64_t include = source.attributes.integer("count_include_pad", 0) != 0 ? 1 : 0;
  return {add_pool(builder, source, "AveragePool", {{"count_include_pad", include}})};
}

Values expand_lp(Builder& builder, const SourceNode& source) {
  return {add_pool(builder, source, "LpPool", {{"p", power_of(source.attributes)}})};
}

Value* reduce_spatial_axes(Builder& builder, std::string_view op, Value* input) {
  check_rank_at_least(*input, 2, "the input");
  const Dims axes = sizes_between(to_dims(all_axes(input->rank())), 2, input->rank());
  return builder.add(op, {input}, {{"axes", axes}});
}

Values expand_global_lp(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  const auto power = static_cast<double>(power_of(source.attributes));
  if (power <= 2) {
    return {reduce_spatial_axes(builder, power == 1 ? "ReduceL1" : "ReduceL2", input)};
  }
  // High powers soon overflow a narrower type.
  Value* magnitudes = builder.add("Abs", {cast(builder, input, DType::kF64)});
  Value* powers = builder.add("Pow", {magnitudes, builder.scalar(DType::kF64, power)});
  Value* sums = reduce_spatial_axes(builder, "ReduceSum", powers);
  Value* roots = builder.add("Pow", {sums, builder.scalar(DType::kF64, 1 / power)});
  return {cast(builder, roots, input->dtype)};
}

size_t first_spatial_axis(const Attributes& attributes) {
  return is_channels_last(attributes) ? 1 : 2;
}

Dims pooled_shape(ShapeRule& rule) {
  const Attributes& attributes = rule.attributes();
  const std::vector<int64_t> kernel = kernel_of(attributes, rule.input(0));
  const size_t rank = kernel.size();
  const std::vector<int64_t> strides = steps_of(attributes, "strides", rank);
  const std::vector<int64_t> dilations = steps_of(attributes, "dilations", rank);
  const Dims& pads = attributes.dims("pads");
  check_count(pads.size(), 2 * rank, "pads");
  check_constant_pads(pads);

  Dims shape = rule.input(0).shape;
  for (size_t axis = 0; axis < rank; ++axis) {
    // Where the last window may start, from the end of the input. Rounding up adds no window that
    // starts in the end pads.
    Dim last_start = pads[rank + axis] - extent_of(kernel[axis], dilations[axis]);
    if (attributes.integer("ceil_mode", 0) != 0) {
      const Dim rounded = rule.symbols().min(last_start + strides[axis] - 1, -1);
      last_start = rule.symbols().max(last_start, rounded);
    }
    Dim& length = shape[first_spatial_axis(attributes) + axis];
    length = floor_div(length + pads[axis] + last_start, strides[axis]) + 1;
    rule.require_at_least(length, 1, "the input is too short for the kernel and the pads");
  }
  return shape;
}

void infer_floats(ShapeRule& rule) {
  rule.set_output(0, input_type(rule, 0, Types::kFloats), pooled_shape(rule));
}

void infer_max(ShapeRule& rule) {
  const DType dtype = rule.input(0).dtype;
  if (dtype != DType::kI8 && dtype != DType::kU8) input_type(rule, 0, Types::kFloats);
  const Dims shape = pooled_shape(rule);
  rule.set_output(0, dtype, shape);
  if (rule.output_count() > 1) rule.set_output(1, DType::kI64, shape);
}

// The windows along one axis. Maxima, sums and counts are separable, so the plain loops pool one
// axis after another.
struct AxisWindows {
  AxisWindows(const Call& call, size_t spatial)
      : axis(first_spatial_axis(call.attributes) + spatial),
        length(call.input(0).shape[axis]),
        count(call.output().shape[axis]),
        taps(call.attributes.dims("kernel_shape")[spatial].evaluate({})),
        stride(call.attributes.dims("strides")[spatial].evaluate({})),
        dilation(call.attributes.dims("dilations")[spatial].evaluate({})) {
    const Dims& pads = call.attributes.dims("pads");
    padded = {-pads[spatial].evaluate(call.symbols),
              length + pads[pads.size() / 2 + spatial].evaluate(call.symbols)};
  }

  int64_t position(int64_t window, int64_t tap) const {
    return padded.begin + window * stride + tap * dilation;
  }

  Range taps_within(int64_t window, Range positions) const {
    const int64_t start = position(window, 0);
    return Range{0, taps}.intersect(
        {ceil_div(positions.begin - start, dilation), ceil_div(positions.end - start, dilation)});
  }

  size_t axis;
  int64_t length;
  int64_t count;
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  Range padded;
};

// `merge(total, element, weight)` takes in one element; the weight averages its window's axis.
// The last axis goes first, so that elements meet in row-major order.
template <typename T, typename Merge>
std::span<T> pool(const Call& call, std::span<T> values, T initial, Merge merge) {
  const bool count_pads = call.attributes.integer("count_include_pad", 0) != 0;
  Shape shape = call.input(0).shape;
  for (size_t spatial = shape.rank() - 2; spatial-- > 0;) {
    const AxisWindows windows(call, spatial);
    const auto [outer, length, inner] = AroundAxis(shape, windows.axis);
    shape[windows.axis] = windows.count;
    const std::span<T> totals = call.scratch.take<T>(shape.checked_elements());
    std::ranges::fill(totals, initial);
    for (int64_t row = 0; row < outer * windows.count; ++row) {
      const int64_t window = row % windows.count;
      const Range taps = windows.taps_within(window, {0, length});
      const Range counted = count_pads ? windows.taps_within(window, windows.padded) : taps;
      const double weight = 1 / static_cast<double>(std::max<int64_t>(counted.size(), 1));
      T* total = totals.data() + row * inner;
      for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
        const int64_t source = row / windows.count * length + windows.position(window, tap);
        const T* elements = values.data() + source * inner;
        for (int64_t i = 0; i < inner; ++i) merge(total[i], elements[i], weight);
      }
    }
    values = totals;
  }
  return values;
}

// The maximum of a window that holds only padding.
double lowest_of(DType dtype) {
  if (is_float(dtype)) return -std::numeric_limits<double>::infinity();
  return dtype == DType::kI8 ? std::numeric_limits<int8_t>::min() : 0;
}

void run_max(const Call& call) {
  const auto merge = [](double& total, double x, double /*weight*/) { total = larger(total, x); };
  store(pool(call, load<double>(call, call.input(0)), lowest_of(call.input(0).dtype), merge),
        call.output());
}

void run_average(const Call& call) {
  const auto merge = [](double& total, double x, double weight) { total += x * weight; };
  store(pool(call, load<double>(call, call.input(0)), 0.0, merge), call.output());
}

void run_lp(const Call& call) {
  const auto power = static_cast<double>(power_of(call.attributes));
  const std::span<double> values = load<double>(call, call.input(0));
  for (double& value : values) value = std::pow(std::abs(value), power);
  const std::span<double> totals =
      pool(call, values, 0.0, [](double& total, double x, double /*weight*/) { total += x; });
  for (double& total : totals) total = std::pow(total, 1 / power);
  store(totals, call.output());
}

// The same element's number when the first spatial axis varies fastest.
int64_t column_major(int64_t flat, const Shape& shape) {
  const Shape index = unravel(flat, shape);
  int64_t result = index[0] * shape[1] + index[1];
  for (size_t axis = shape.rank(); axis-- > 2;) result = result * shape[axis] + index[axis];
  return result;
}

void run_max_with_indices(const Call& call) {
  struct Found {
    double value;
    int64_t index;
  };
  const TensorView& input = call.input(0);
  const std::span<const double> values = load<double>(call, input);
  const std::span<Found> elements = call.scratch.take<Found>(input.elements());
  for (int64_t i = 0; i < input.elements(); ++i) elements[i] = {values[i], i};
  const auto merge = [](Found& best, Found next, double /*weight*/) {
    if (best.index < 0 || next.value > best.value || std::isnan(next.value)) best = next;
  };
  const std::span<Found> found = pool(call, elements, Found{lowest_of(input.dtype), -1}, merge);

  const bool by_columns = call.attributes.integer("storage_order") == 1;
  const std::span<double> maxima = call.scratch.take<double>(std::ssize(found));
  for (size_t i = 0; i < found.size(); ++i) {
    const auto [value, index] = found[i];
    maxima[i] = value;
    call.output(1).as<int64_t>()[i] =
        by_columns && index >= 0 ? column_major(index, input.shape) : index;
  }
  store(maxima, call.output());
}

Access access(const Node& node, size_t /*input*/, size_t axis) {
  const Attributes& attributes = node.attributes;
  const Dims& kernel = attributes.dims("kernel_shape");
  const size_t first = first_spatial_axis(attributes);
  if (axis < first || axis >= first + kernel.size()) return Access::same(axis);
  const size_t spatial = axis - first;
  const std::optional<int64_t> padding = attributes.dims("pads")[spatial].constant();
  if (!padding) return Access::whole();
  return {
      .kind = Access::Kind::kWindow,
      .axis = static_cast<int>(axis),
      .stride = attributes.integers("strides")[spatial],
      .extent = extent_of(kernel[spatial], attributes.integers("dilations")[spatial]).evaluate({}),
      .padding = *padding,
  };
}

std::vector<AttributeDef> attributes_with(std::string_view own, bool either_layout = true) {
  std::vector<AttributeDef> attributes = {{"auto_pad"},  {"ceil_mode"},
                                          {"dilations"}, {"kernel_shape"},
                                          {"strides"},   {.name = "pads", .symbolic = true},
                                          {own}};
  if (either_layout) attributes.push_back({.name = "channels_last", .internal = true});
  return attributes;
}

void define_global_pools(OpSet& ops) {
  ops.add({
      .name = "GlobalAveragePool",
      .profile = reduction_profile("Averages each channel.", nullptr, {"sum", "divide"}),
      .expand = [](Builder& builder, const SourceNode& source) -> Values {
        return {reduce_spatial_axes(builder, "ReduceMean", required_input(source, 0))};
      },
  });
  ops.add({
      .name = "GlobalMaxPool",
      .profile = reduction_profile("Takes the largest element of each channel.", nullptr, {"max"}),
      .expand = [](Builder& builder, const SourceNode& source) -> Values {
        return {reduce_spatial_axes(builder, "ReduceMax", required_input(source, 0))};
      },
  });
  ops.add({
      .name = "GlobalLpPool",
      .attributes = {{"p"}},
      .profile =
          reduction_profile("Takes the p-norm of each channel.", nullptr, {"power", "sum", "root"}),
      .expand = expand_global_lp,
  });
}

}  // namespace

void define_pool(OpSet& ops) {
  ops.add({
      .name = "MaxPool",
      .outputs = {1, 2},
      .attributes = attributes_with("storage_order"),
      .profile = reduction_profile("Takes the largest element of each window.", access, {"max"}),
      .expand = expand_max,
      .infer = infer_max,
      .run = run_max,
  });
  ops.add({
      .name = "MaxPoolWithIndices",
      .internal = true,
      .outputs = {2, 2},
      .attributes = attributes_with("storage_order", false),
      // Indices count in the model's layout, and the order decides ties: nothing may change.
      .profile = {.computation_structures = {Structure::kReduction},
                  .access = access,
                  .possible_primitives = {"vector_reduction"},
                  .pipeline = {"max", "locate"},
                  .summary = "Takes the largest element of each window, and says where it is."},
      .infer = infer_max,
      .run = run_max_with_indices,
  });
  ops.add({
      .name = "AveragePool",
      .attributes = attributes_with("count_include_pad"),
      .profile = reduction_profile("Averages each window.", access, {"sum", "divide"}),
      .expand = expand_average,
      .infer = infer_floats,
      .run = run_average,
  });
  ops.add({
      .name = "LpPool",
      .attributes = attributes_with("p"),
      .profile =
          reduction_profile("Takes the p-norm of each window.", access, {"power", "sum", "root"}),
      .expand = expand_lp,
      .infer = infer_floats,
      .run = run_lp,
  });
  define_global_pools(ops);
}

}  // namespace linnet::ops
