// Resize, and Upsample, its older form. common/resampling.h describes a canonical node.
#include <algorithm>
#include <bit>
#include <cmath>
#include <string>

#include "ops/common/choices.h"
#include "ops/common/elements.h"
#include "ops/common/indices.h"
#include "ops/common/operands.h"
#include "ops/common/operator.h"
#include "ops/common/resampling.h"

namespace linnet::ops {
namespace {

enum class Policy : uint8_t { kStretch, kNotLarger, kNotSmaller };

// What a file asks for. The lists have an entry for each of `axes`; the roi has two.
struct Request {
  Value* input = nullptr;
  std::vector<int64_t> axes;
  Value* scales = nullptr;
  Value* roi = nullptr;
  Dims sizes;
};

// Exporters leave an input out by giving an empty tensor.
Value* list_input(Builder& builder, Value* value, size_t count, std::string_view name) {
  if (value == nullptr || product(value->shape) == 0) return nullptr;
  if (!is_float(value->dtype)) {
    fail(ErrorCode::kModel, "'{}' is {}, but must be a floating-point type", name,
         name_of(value->dtype));
  }
  const auto length = static_cast<int64_t>(count);
  builder.require_equal(product(value->shape), length,
                        fmt::format("'{}' has the wrong length for the axes", name));
  return reshape(builder, value, {length});
}

Value* as_floats(Builder& builder, Dims sizes) {
  const Dims shape = {Dim(std::ssize(sizes))};
  return builder.add(
      "Sizes", {},
      {{"values", std::move(sizes)}, {"shape", shape}, {"to", onnx_code(DType::kF32)}});
}

// Rounds down. Unless `floats` is a constant, this starts a stage.
Dims as_sizes(Builder& builder, Value* floats) {
  Value* integers = cast(builder, builder.add("Floor", {floats}), DType::kI64);
  return *builder.add("ReadSizes", {integers})->contents;
}

Dims input_lengths(const Request& request) {
  Dims lengths;
  for (const int64_t axis : request.axes) lengths.push_back(request.input->shape[axis]);
  return lengths;
}

void check_scales(const TensorView& scales) {
  for (int64_t i = 0; i < scales.elements(); ++i) {
    const auto scale = read_as<double>(scales.dtype, scales.data, i);
    if (scale > 0 && scale <= kMaxElements) continue;
    fail(ErrorCode::kModel, "a scale must be above 0 and at most 2^40, not {}", scale);
  }
}

// A constant scale that is a short binary fraction multiplies without rounding, so the size stays
// an expression. Any other product is rounded to float32 first: 0.7 times 10 is then 7.
Dims scaled_sizes(Builder& builder, const Request& request) {
  constexpr int64_t kDenominator = 64;
  const Dims lengths = input_lengths(request);
  const auto rounded_sizes = [&] {
    Value* scales = cast(builder, request.scales, DType::kF32);
    return as_sizes(builder, builder.add("Mul", {as_floats(builder, lengths), scales}));
  };
  if (!request.scales->constant) return rounded_sizes();

  const Tensor scales = request.scales->constant->load();
  check_scales(scales);
  Dims sizes;
  Dims measured;
  for (size_t i = 0; i < lengths.size(); ++i) {
    const auto scale = read_as<float>(scales.dtype, scales.data, static_cast<int64_t>(i));
    const float numerator = scale * kDenominator;
    if (numerator == std::floor(numerator)) {
      sizes.push_back(floor_div(lengths[i] * static_cast<int64_t>(numerator), kDenominator));
    } else if (const std::optional<int64_t> length = lengths[i].constant()) {
      const float size = std::min<float>(static_cast<float>(*length) * scale, 2 * kMaxElements);
      sizes.emplace_back(static_cast<int64_t>(size));
    } else {
      if (measured.empty()) measured = rounded_sizes();
      sizes.push_back(measured[i]);
    }
  }
  return sizes;
}

// Gives all the axes the smallest or the largest of the scales that the sizes ask for.
void keep_aspect_ratio(Builder& builder, Policy policy, Request& request) {
  Value* lengths = as_floats(builder, input_lengths(request));
  Value* ratios = builder.add("Div", {as_floats(builder, request.sizes), lengths});
  Value* scale = builder.add(policy == Policy::kNotLarger ? "ReduceMin" : "ReduceMax", {ratios},
                             {{"axes", Dims{0}}});
  request.scales = builder.add("Expand", {scale}, {{"shape", lengths->shape}});
  Value* exact = builder.add("Mul", {lengths, scale});
  request.sizes = as_sizes(builder, builder.add("Add", {exact, builder.scalar(DType::kF32, 0.5)}));
}

bool has_element(const Value& list, size_t index, double wanted) {
  if (!list.constant) return false;
  const Tensor tensor = list.constant->load();
  return read_as<double>(tensor.dtype, tensor.data, static_cast<int64_t>(index)) == wanted;
}

// Whether it is known at load that an axis does not change.
bool stays(const Request& request, size_t entry) {
  const bool whole =
      request.roi == nullptr || (has_element(*request.roi, entry, 0) &&
                                 has_element(*request.roi, request.axes.size() + entry, 1));
  return whole && request.sizes[entry] == request.input->shape[request.axes[entry]] &&
         (request.scales == nullptr || has_element(*request.scales, entry, 1));
}

Value* add_resize(Builder& builder, const Request& request, Attributes attributes) {
  Dims shape = request.input->shape;
  Dims entries(shape.size(), -1);
  for (size_t entry = 0; entry < request.axes.size(); ++entry) {
    if (stays(request, entry)) continue;
    shape[request.axes[entry]] = request.sizes[entry];
    entries[request.axes[entry]] = static_cast<int64_t>(entry);
  }
  attributes.set("sizes", std::move(shape));
  attributes.set("entries", std::move(entries));
  Values inputs = {request.input, request.scales, request.roi};
  while (inputs.back() == nullptr) inputs.pop_back();
  return builder.add("Resize", std::move(inputs), std::move(attributes));
}

// Upsample, and Resize in opset 10.
Values expand_old(Builder& builder, const SourceNode& source) {
  Request request = {required_input(source, 0)};
  request.axes = all_axes(request.input->rank());
  Value* scales = optional_input(source, 1);
  if (source.attributes.has("scales")) {
    const std::vector<float>& list = source.attributes.reals("scales");
    scales = builder.constant(Tensor::floats({std::ssize(list)}, list));
  }
  request.scales = list_input(builder, scales, request.axes.size(), "scales");
  if (request.scales == nullptr) fail(ErrorCode::kModel, "'scales' is required, but is missing");
  request.sizes = scaled_sizes(builder, request);
  const std::string mode(source.attributes.text("mode", "nearest"));
  return {add_resize(builder, request,
                     {{"mode", mode == "bilinear" ? "linear" : mode},
                      {"coordinate_transformation_mode", "asymmetric"},
                      {"nearest_mode", "floor"},
                      {"round_up_to_shrink", int64_t{1}}})};
}

Values expand(Builder& builder, const SourceNode& source) {
  if (source.opset < 11) return expand_old(builder, source);
  Attributes attributes = source.attributes;
  Request request = {required_input(source, 0)};
  const size_t rank = request.input->rank();
  request.axes = normalize_axes(integers_or(attributes, "axes", {}), rank);
  if (request.axes.empty()) request.axes = all_axes(rank);
  const size_t count = request.axes.size();
  if (attributes.text("coordinate_transformation_mode", "") == "tf_crop_and_resize") {
    request.roi = list_input(builder, optional_input(source, 1), 2 * count, "roi");
    if (request.roi == nullptr) fail(ErrorCode::kModel, "tf_crop_and_resize needs a 'roi'");
  }
  const auto policy = choice<Policy>(attributes, "keep_aspect_ratio_policy",
                                     {"stretch", "not_larger", "not_smaller"});

  Value* scales = optional_input(source, 2);
  if (attributes.has("sizes") && !attributes.dims("sizes").empty()) {
    if (scales != nullptr) {
      builder.require_equal(product(scales->shape), 0, "'scales' must be empty beside 'sizes'");
    }
    request.sizes = attributes.dims("sizes");
    check_count(request.sizes.size(), count, "sizes");
    if (policy != Policy::kStretch) keep_aspect_ratio(builder, policy, request);
  } else {
    request.scales = list_input(builder, scales, count, "scales");
    if (request.scales == nullptr) fail(ErrorCode::kModel, "'scales' or 'sizes' is required");
    request.sizes = scaled_sizes(builder, request);
  }
  attributes.erase("axes");
  attributes.erase("keep_aspect_ratio_policy");
  return {add_resize(builder, request, std::move(attributes))};
}

bool is_nearest(const Attributes& attributes) {
  return attributes.text("mode", "nearest") == "nearest";
}

// An axis has a place in the scales and the region, or else keeps its size.
void check_entries(ShapeRule& rule) {
  const std::vector<int64_t> entries = rule.attributes().integers("entries");
  for (size_t axis = 0; axis < entries.size(); ++axis) {
    if (entries[axis] == -1) {
      rule.require_equal(rule.attributes().dims("sizes")[axis], rule.input(0).shape[axis],
                         "an axis that is not resized changes its size");
      continue;
    }
    const int64_t count = static_cast<int64_t>(canonical_axis(entries[axis], entries.size())) + 1;
    for (const int64_t input : {1, 2}) {
      if (!rule.has_input(input)) continue;
      input_type(rule, input, Types::kFloats);
      rule.require_at_least(shape_of_rank(rule, input, 1, "a list of scales or bounds")[0],
                            input * count, "a list of scales or bounds is too short");
    }
  }
}

void infer(ShapeRule& rule) {
  const Attributes& attributes = rule.attributes();
  check_resize_modes(attributes);
  check_count(attributes.dims("sizes").size(), rule.input(0).rank(), "sizes");
  check_count(attributes.dims("entries").size(), rule.input(0).rank(), "entries");
  check_entries(rule);
  const bool only_copies = is_nearest(attributes) && !rule.has_input(2);
  rule.set_output(0, input_type(rule, 0, only_copies ? Types::kAny : Types::kNumbers),
                  attributes.dims("sizes"));
}

TensorView pick(const Call& call, const TensorView& input, const AxisTable& table,
                const Shape& shape) {
  const TensorView result = scratch_tensor(call, input.dtype, shape);
  const auto [outer, length, inner] = AroundAxis(input.shape, table.axis);
  const size_t block = inner * size_of(input.dtype);
  for (int64_t row = 0; row < outer; ++row) {
    gather_blocks(input.bytes() + row * length * block, table.sources, block,
                  result.bytes() + row * table.length * block);
  }
  return result;
}

TensorView interpolate(const Call& call, const TensorView& input, const AxisTable& table,
                       const Shape& shape) {
  const TensorView result = scratch_tensor(call, DType::kF64, shape);
  std::ranges::fill(result.span<double>(), 0);
  const auto [outer, length, inner] = AroundAxis(input.shape, table.axis);
  for (int64_t row = 0; row < outer; ++row) {
    for (int64_t tap = 0; tap < table.taps; ++tap) {
      for (int64_t position = 0; position < table.length; ++position) {
        const int64_t entry = tap * table.length + position;
        const double* source = input.as<double>() + (row * length + table.sources[entry]) * inner;
        double* target = result.as<double>() + (row * table.length + position) * inner;
        for (int64_t i = 0; i < inner; ++i) target[i] += table.weights[entry] * source[i];
      }
    }
  }
  return result;
}

// The cubic filter overshoots, and an integer must not wrap round.
void round_and_saturate(std::span<double> values, DType dtype) {
  const bool is_signed = is_signed_integer(dtype);
  const double limit = std::ldexp(1.0, static_cast<int>(8 * size_of(dtype)) - (is_signed ? 1 : 0));
  for (double& value : values) {
    value = std::clamp(std::nearbyint(value), is_signed ? -limit : 0, limit - 1);
  }
}

void run(const Call& call) {
  const TensorView& output = call.output();
  const std::span<AxisTable> tables = resize_tables(call);
  if (tables.empty()) return copy_input(call);
  // Axes that shrink go first, so that nothing between is larger than the input and the output.
  TensorView current = call.input(0);
  std::ranges::partition(
      tables, [&](const AxisTable& table) { return table.length < current.shape[table.axis]; });
  const bool nearest = is_nearest(call.attributes);
  if (!nearest) current = {DType::kF64, current.shape, load<double>(call, current).data()};
  for (const AxisTable& table : tables) {
    Shape shape = current.shape;
    shape[table.axis] = table.length;
    current =
        nearest ? pick(call, current, table, shape) : interpolate(call, current, table, shape);
  }
  if (nearest) {
    std::copy_n(current.bytes(), output.byte_size(), output.bytes());
  } else {
    if (!is_float(output.dtype)) round_and_saturate(current.span<double>(), output.dtype);
    store(current.span<double>(), output);
  }
  extrapolate(call, tables);
}

// The whole number by which an axis grows, if one is known and every stretch of it grows alike.
std::optional<int64_t> repeating_factor(const Node& node, size_t axis) {
  const Attributes& attributes = node.attributes;
  const std::string_view mapping = attributes.text("coordinate_transformation_mode", "half_pixel");
  if (mapping == "align_corners" || node.has_input(2)) return std::nullopt;
  const Dim& from = node.inputs[0]->shape[axis];
  const Dim& to = node.output()->shape[axis];
  const auto at_one = [](const Dim& size) { return size.substitute([](SymbolId) { return 1; }); };
  const int64_t factor = floor_div(at_one(to), max(at_one(from), 1)).evaluate({});
  const size_t entry = attributes.dims("entries")[axis].evaluate({});
  if (factor < 2 || to != from * factor ||
      (node.has_input(1) && !has_element(*node.inputs[1], entry, static_cast<double>(factor)))) {
    return std::nullopt;
  }
  // Other factors give weights whose rounding depends on the position.
  if (!is_nearest(attributes) && !std::has_single_bit(static_cast<uint64_t>(factor))) {
    return std::nullopt;
  }
  return factor;
}

Access access(const Node& node, size_t input, size_t axis) {
  if (input != 0) return Access::whole();
  if (node.attributes.dims("entries")[axis] == -1) return Access::same(axis);
  const std::optional<int64_t> factor = repeating_factor(node, axis);
  if (!factor) return Access::whole();
  const int64_t radius = node.attributes.text("mode", "nearest") == "cubic" ? 2 : 1;
  return {.kind = Access::Kind::kUpsample,
          .axis = static_cast<int>(axis),
          .stride = *factor,
          .extent = (2 * radius + 1) * *factor,
          .padding = radius * *factor};
}

Profile profile(std::string_view summary, AccessRule rule) {
  using enum Preservation;
  return {
      .computation_structures = {Structure::kWeightedAggregation},
      .preservation_classes = {kOrder, kRepresentation, kRematerialization},
      .access = rule,
      .possible_primitives = {"indexed_copy", "separable_filter"},
      .pipeline = {"map coordinates", "weigh", "filter each axis"},
      .summary = summary,
  };
}

}  // namespace

void define_resize(OpSet& ops) {
  ops.add({
      .name = "Resize",
      .inputs = {1, 4},
      .attributes = {{"antialias"},
                     {"axes"},
                     {"coordinate_transformation_mode"},
                     {"cubic_coeff_a"},
                     {"exclude_outside"},
                     {"extrapolation_value"},
                     {"keep_aspect_ratio_policy"},
                     {"mode"},
                     {"nearest_mode"},
                     {.name = "sizes", .role = Role::kPerAxis, .input = 3, .symbolic = true},
                     {.name = "entries", .role = Role::kPerAxis, .internal = true},
                     {.name = "round_up_to_shrink", .internal = true}},
      .profile = profile("Changes the sizes of axes by interpolating.", access),
      .expand = expand,
      .infer = infer,
      .run = run,
      .follows_layout = true,
  });
  ops.add({
      .name = "Upsample",
      .inputs = {1, 2},
      .attributes = {{"mode"}, {"scales"}},
      .profile = profile("Enlarges axes by interpolating.", nullptr),
      .expand = expand_old,
  });
}

}  // namespace linnet::ops
