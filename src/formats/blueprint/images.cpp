// Pools, resizing, padding, batch norm, and what follows a vision model.
#include <algorithm>
#include <array>
#include <cmath>

#include "formats/blueprint/window.h"

namespace linnet::blueprint {
namespace {

bool keeps_channels(const Operation& operation, ImageLayout layout) {
  const Shape& output = operation.declared();
  return output.rank() == 4 &&
         output[layout.channels()] == operation.info().shape[layout.channels()];
}

ImageLayout layout_keeping_channels(const Operation& operation) {
  return ImageLayout::best(operation, [&](ImageLayout layout) {
    return static_cast<int>(keeps_channels(operation, layout));
  });
}

Expr pool(const Operation& operation, std::string_view op, Window::Pads pads) {
  if (operation.integers("kernel", 1).empty()) operation.param("kernel").reject("[y, x]");
  const Pair taps = read_pair(operation, "kernel", 1, 1);
  Window window(operation, pads);
  window.dilation = {1, 1};
  window.stated_after = {0, 0};  // a window with no pixel in it has no value
  if (window.before[0] >= taps[0] || window.before[1] >= taps[1]) {
    fail(ErrorCode::kModel, "its padding is as large as its kernel, so a window holds no pixel");
  }
  const Shape& input = operation.info().shape;
  const ImageLayout layout = ImageLayout::best(operation, [&](ImageLayout candidate) {
    if (!keeps_channels(operation, candidate)) return 0;
    return window.fit(extents_of(input, candidate), taps,
                      extents_of(operation.declared(), candidate));
  });
  const Pair size = extents_of(operation.declared(), layout);
  const Expr pooled =
      ops::add_from_source(operation.builder(), op, {layout.to_channels_first(operation.real())},
                           window.attributes(extents_of(input, layout), taps, size));
  return layout.from_channels_first(cropped(pooled, size));
}

Expr max_pool(const Operation& operation) {
  return pool(operation, "MaxPool", Window::Pads::kIgnored);
}

Expr average_pool(const Operation& operation) {
  return pool(operation, "AveragePool", Window::Pads::kRead);
}

Expr global_average_pool(const Operation& operation) {
  const Shape& input = operation.info().shape;
  const ImageLayout layout = ImageLayout::best(operation, [&](ImageLayout candidate) {
    return static_cast<int>(input[0] * input[candidate.channels()] ==
                            operation.declared().elements());
  });
  const auto rows = static_cast<int64_t>(layout.rows());
  return operation.reshaped(operation.real().apply("ReduceMean", {{"axes", Dims{rows, rows + 1}}}));
}

Expr batch_norm(const Operation& operation) {
  const Shape& input = operation.info().shape;
  const int64_t channels = operation.info("weight").shape.elements();
  const auto has_channels = [&](ImageLayout layout) {
    return static_cast<int>(input[layout.channels()] == channels);
  };
  const bool is_last =
      input.rank() != 4 || ImageLayout::best(operation, has_channels).is_channels_last;
  const auto list = [&](std::string_view port) {
    if (is_last) return operation.vector(port, input.rank() > 0 ? input.back() : 1);
    return operation.vector(port, channels).reshape({channels, 1, 1});
  };
  const Expr factor =
      list("weight") / (list("running_var") + operation.number("eps", 1e-5)).apply("Sqrt");
  return operation.real() * factor + (list("bias") - list("running_mean") * factor);
}

Expr resize(const Expr& x, const Dims& sizes, Attributes attributes) {
  attributes.set("sizes", sizes);
  return ops::add_from_source(x.builder(), "Resize", {x}, std::move(attributes));
}

Expr interpolated(const Expr& x, const Dims& sizes) {
  return resize(x, sizes, {{"mode", "linear"}, {"coordinate_transformation_mode", "half_pixel"}});
}

// Source index floor(i * in / out). Resize divides in float32, which is exact only for whole
// factors.
Expr nearest(Expr x, ImageLayout layout, Pair size) {
  Dims enlarged = x->shape;
  for (size_t index = 0; index < 2; ++index) {
    const size_t axis = layout.rows() + index;
    const int64_t from = x.size(axis).evaluate({});
    enlarged[axis] = size[index];
    if (size[index] % from == 0) continue;
    Tensor sources(DType::kI64, {size[index]});
    for (int64_t i = 0; i < size[index]; ++i) sources.as<int64_t>()[i] = i * from / size[index];
    x = x.gather(x.builder().constant(std::move(sources)), axis);
  }
  if (enlarged == x->shape) return x;
  return resize(x, enlarged,
                {{"mode", "nearest"},
                 {"nearest_mode", "floor"},
                 {"coordinate_transformation_mode", "asymmetric"}});
}

Expr resize_nearest(const Operation& operation) {
  const ImageLayout layout = layout_keeping_channels(operation);
  return nearest(operation.real(), layout, extents_of(operation.declared(), layout));
}

Expr resize_by_mode(const Operation& operation) {
  const JsonField mode = operation.param("mode");
  if (mode.is_text() && mode.text() == "nearest") return resize_nearest(operation);
  const ImageLayout layout = layout_keeping_channels(operation);
  Dims sizes = operation.real()->shape;
  for (const size_t axis : {layout.rows(), layout.rows() + 1})
    sizes[axis] = operation.declared()[axis];
  return interpolated(operation.real(), sizes);
}

Expr upsample(const Operation& operation) {
  const ImageLayout layout = layout_keeping_channels(operation);
  const Pair size = extents_of(operation.info().shape, layout);
  return nearest(operation.real(), layout, {2 * size[0], 2 * size[1]});
}

Expr interpolate_1d(const Operation& operation) {
  const Shape& input = operation.sizes("input", 3);
  const int64_t declared = operation.declared().rank() > 0 ? operation.declared().back() : 1;
  return interpolated(operation.real(), {input[0], input[1], operation.count("size", declared)});
}

Expr pad(const Operation& operation) {
  const Shape& input = operation.sizes("input", 4);
  const Shape& output = operation.declared();
  const std::vector<int64_t> stated = operation.integers("pads", 0);
  if (stated.size() != 4 && stated.size() != 8) operation.param("pads").reject("4 or 8 numbers");
  std::vector<int64_t> before = stated;
  if (stated.size() == 4) {
    const size_t rows = layout_keeping_channels(operation).rows();
    before.assign(4, 0);
    before[rows] = stated[0];
    before[rows + 1] = stated[1];
  }
  Dims pads(8);
  for (size_t axis = 0; axis < 4; ++axis) {
    const int64_t after = output.rank() == 4 ? output[axis] - input[axis] - before[axis] : -1;
    if (after < 0) {
      fail(ErrorCode::kModel, "its input, {}, and its pads do not fit in outputs_shape, {}",
           input.to_string(), output.to_string());
    }
    pads[axis] = before[axis];
    pads[4 + axis] = after;
  }
  const Expr x = operation.real();
  const Attributes attributes = {{"pads", pads}, {"mode", "constant"}};
  const float fill = operation.number("value", 0);
  return fill == 0 ? x.apply("Pad", attributes) : x.apply("Pad", x.scalar(fill), attributes);
}

// From an NHWC image whose rows or columns are reduced to one, to [N, C, what is left].
Expr by_channel(const Expr& line) {
  return line.reshape({line.size(0), line.size(1) * line.size(2), line.size(3)})
      .transpose({0, 2, 1});
}

Expr image_of(const Operation& operation) {
  operation.sizes("input", 4);
  return operation.real();
}

Expr mean_height(const Operation& operation) {
  return by_channel(image_of(operation).reduce("ReduceMean", 1));
}

template <size_t kAxis>
Expr profile(const Operation& operation) {
  const Expr image = image_of(operation);
  const Expr peaks = by_channel(image.reduce("ReduceMax", kAxis));
  return peaks.concat(by_channel(image.reduce("ReduceMean", kAxis)), 1);
}

Expr soft_argmax_y(const Operation& operation) {
  const Expr columns = image_of(operation).transpose({0, 3, 2, 1});
  const int64_t height = operation.info().shape[1];
  const Expr rows(operation.builder(),
                  operation.builder().constant(counting(DType::kF32, {height})));
  const Expr centres = (rows + 0.5) / static_cast<double>(height);
  return (columns.apply("Softmax", {{"axis", int64_t{3}}}) * centres).reduce("ReduceSum", 3);
}

Expr non_max_suppression(const Operation& operation) {
  Builder& builder = operation.builder();
  const Expr scores = operation.real("scores");
  // ONNX drops a score that equals the threshold, and takes none that is not a number.
  const Expr candidates = scores.apply("GreaterOrEqual", operation.scalar("score_threshold", 0))
                              .choose(scores, scores.scalar(std::nan("")));
  const Values inputs = {operation.real("boxes"), candidates,
                         operation.scalar("max_output_boxes_per_class", 0).cast(DType::kI64),
                         operation.scalar("iou_threshold", 0.5)};
  const Expr chosen(builder, builder.add("NonMaxSuppression", inputs));
  const int64_t rows = operation.declared().elements() / 3;
  const Dim used = builder.symbols().min(chosen.size(0), rows);
  return operation.reshaped(chosen.slice(0, 0, used).cast(DType::kF32).pad(0, 0, rows - used, -1));
}

constexpr std::array<Operator, 17> kOperators = {{
    {"MaxPool2D", max_pool},
    {"AveragePool2D", average_pool},
    {"AveragePool", average_pool},
    {"GlobalAveragePool", global_average_pool},
    {"BatchNorm2D", batch_norm},
    {"ResizeNearest2D", resize_nearest},
    {"Resize", resize_by_mode},
    {"UpsampleNearest2D", upsample},
    {"Upsample2x", upsample},
    {"InterpLinear1D", interpolate_1d},
    {"Interp1D", interpolate_1d},
    {"Pad", pad},
    {"MeanHeight", mean_height},
    {"ProfileX", profile<1>},
    {"ProfileY", profile<2>},
    {"SpatialSoftargmaxY", soft_argmax_y},
    {"NonMaxSuppression", non_max_suppression},
}};

}  // namespace

std::span<const Operator> image_operators() { return kOperators; }

}  // namespace linnet::blueprint
