#include "ops/common/convolution.h"

#include <algorithm>
#include <array>

#include "formats/blueprint/window.h"

namespace linnet::blueprint {
namespace {

struct Channels {
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t groups = 1;
};

// Stored weights, seen as [O, C / G, kh, kw].
struct Filter {
  Shape stored;
  std::vector<int64_t> permutation;
  int64_t groups = 1;

  int64_t size(size_t axis) const { return stored[permutation[axis]]; }
  Pair taps() const { return {size(2), size(3)}; }

  bool gives_the_same_as(const Filter& other) const {
    for (size_t axis = 0; axis < 4; ++axis) {
      if (size(axis) != other.size(axis)) return false;
      const int64_t stride = stored.strides()[permutation[axis]];
      if (size(axis) > 1 && stride != other.stored.strides()[other.permutation[axis]]) return false;
    }
    return true;
  }
};

constexpr std::array<std::string_view, 6> kWeightLayouts = {"OHWI", "HWIO", "OIHW",
                                                            "1HWO", "1HWM", "HWCM"};

bool is_depthwise(std::string_view layout) { return layout[0] == '1' || layout == "HWCM"; }

// Nothing if the weights do not suit the channels in this layout.
std::optional<Filter> filter_in(std::string_view layout, const Shape& weights, Channels channels) {
  Filter filter = {weights, {3, 2, 0, 1}, channels.groups};  // as HWIO
  if (layout == "OHWI") filter.permutation = {0, 3, 1, 2};
  if (layout == "OIHW") filter.permutation = {0, 1, 2, 3};
  if (layout == "HWCM") {
    if (weights[2] != channels.inputs) return std::nullopt;
    filter.stored = {weights[0], weights[1], 1, weights[2] * weights[3]};
  } else if (is_depthwise(layout)) {
    filter.permutation = {3, 0, 1, 2};
  }
  const bool fits = filter.size(0) == channels.outputs && channels.outputs % filter.groups == 0 &&
                    filter.size(1) * filter.groups == channels.inputs &&
                    (!is_depthwise(layout) || filter.size(1) == 1);
  return fits ? std::optional(filter) : std::nullopt;
}

// The shapes of a Conv2D or a QConv2D.
class Convolution {
 public:
  explicit Convolution(const Operation& operation)
      : operation_(operation),
        window_(operation, Window::Pads::kRead),
        input_(operation.sizes("input", 4)),
        weights_(operation.sizes("weight", 4)),
        output_(operation.declared()) {
    const JsonField stated = operation.param("weight_layout");
    if (stated.present()) {
      stated_layout_ = stated.text();
      if (std::ranges::count(kWeightLayouts, stated_layout_) == 0) {
        stated.reject("OHWI, HWIO, OIHW, 1HWO, 1HWM or HWCM");
      }
    }
    if (output_.rank() != 4 || (filters_for({true}).empty() && filters_for({false}).empty())) {
      fail(ErrorCode::kModel,
           "its {}weights, {}, cannot make outputs_shape, {}, from {} with these groups, strides "
           "and pads",
           stated_layout_.empty() ? "" : stated_layout_ + " ", weights_.to_string(),
           output_.to_string(), input_.to_string());
    }
    layout_ = ImageLayout::best(operation, [&](ImageLayout layout) {
      int best = 0;
      for (const Filter& filter : filters_for(layout)) best = std::max(best, fit(filter, layout));
      return best;
    });
    const std::vector<Filter> filters = filters_for(layout_);
    filter_ = filters.front();
    const auto agrees = [&](const Filter& other) { return filter_.gives_the_same_as(other); };
    if (!std::ranges::all_of(filters, agrees)) {
      fail(ErrorCode::kModel,
           "its weights, {}, fit several layouts that give different results; state weight_layout",
           weights_.to_string());
    }
  }

  int64_t outputs() const { return filter_.size(0); }

  // As [O, C / G, kh, kw], and less any zero point.
  Expr weights() const {
    const Expr stored = operation_.real("weight").reshape(to_dims(filter_.stored));
    const Expr filter = stored.transpose(filter_.permutation);
    if (!operation_.has("weight_zero_point")) return filter;
    return filter - for_each_filter("weight_zero_point");
  }

  Expr for_each_filter(std::string_view port) const {
    const Expr numbers = operation_.one_or_vector(port, outputs());
    return numbers.reshape({numbers.size(0), 1, 1, 1});
  }

  // Of a list with an entry for each output channel, a form that broadcasts to the result.
  Expr along_channels(const Expr& list) const {
    return layout_.is_channels_last ? list : list.reshape({list.size(0), 1, 1});
  }

  // `op` is Conv or ConvInteger. The input and the result are in the node's own layout.
  Expr apply(std::string_view op, const Expr& x, const Expr& filter, Value* bias = nullptr) const {
    const Pair size = extents_of(output_, layout_);
    SourceNode source = {{layout_.to_channels_first(x), filter, bias},
                         window_.attributes(extents_of(input_, layout_), filter_.taps(), size)};
    source.attributes.set("group", filter_.groups);
    Builder& builder = x.builder();
    const Expr sums(builder, ops::SourceConvolution(builder, source).add_to(builder, op, source));
    return layout_.from_channels_first(cropped(sums.cast(DType::kF32), size));
  }

 private:
  int fit(const Filter& filter, ImageLayout layout) const {
    return window_.fit(extents_of(input_, layout), filter.taps(), extents_of(output_, layout));
  }

  std::vector<Filter> filters_for(ImageLayout layout) const {
    Channels channels = {input_[layout.channels()], output_[layout.channels()],
                         operation_.count("groups", 1)};
    // A depthwise layout says by itself how many groups there are.
    if (!stated_layout_.empty() && is_depthwise(stated_layout_) && channels.groups == 1) {
      channels.groups = channels.inputs;
    }
    std::vector<Filter> filters;
    for (const std::string_view name : kWeightLayouts) {
      if (!stated_layout_.empty() && name != stated_layout_) continue;
      const std::optional<Filter> filter = filter_in(name, weights_, channels);
      if (filter && fit(*filter, layout) > 0) filters.push_back(*filter);
    }
    return filters;
  }

  const Operation& operation_;
  Window window_;
  Shape input_;
  Shape weights_;
  Shape output_;
  std::string stated_layout_;
  ImageLayout layout_;
  Filter filter_;
};

Value* bias_of(const Operation& operation, int64_t outputs) {
  if (!operation.has("bias")) return nullptr;
  return operation.vector("bias", outputs);
}

Expr conv_2d(const Operation& operation) {
  const Convolution convolution(operation);
  Expr weights = convolution.weights();
  const std::string_view scale = operation.either({"scale", "weight_scale"});
  if (operation.has(scale)) weights = weights * convolution.for_each_filter(scale);
  return operation.activated(convolution.apply("Conv", operation.real(), weights,
                                               bias_of(operation, convolution.outputs())));
}

Expr quantized_conv_2d(const Operation& operation) {
  const DType dtype = operation.info("weight").dtype;
  if (dtype != DType::kI8 && dtype != DType::kU8) {
    fail(ErrorCode::kModel, "its weights are {}, but must be int8 or uint8", name_of(dtype));
  }
  if (operation.has("bias") && !is_float(operation.info("bias").dtype)) {
    fail(ErrorCode::kModel, "its bias is {}, but must be floats in real units",
         name_of(operation.info("bias").dtype));
  }
  const Convolution convolution(operation);
  const Codes codes = read_codes(operation.node().params, "input");
  const Expr scales = operation.one_or_vector("weight_scale", convolution.outputs()) * codes.scale;
  const Expr input = centred_codes(operation.real(), codes);
  Expr reals = convolution.apply("ConvInteger", input, convolution.weights()) *
               convolution.along_channels(scales);
  if (operation.has("bias")) {
    reals = reals + convolution.along_channels(operation.vector("bias", convolution.outputs()));
  }
  return operation.activated(reals);
}

Expr conv_1d(const Operation& operation) {
  const Shape& input = operation.sizes("input", 3);
  const Shape& filter = operation.sizes("weight", 3);
  const auto first_of = [&](const char* name, int64_t low) {
    const std::vector<int64_t> numbers = operation.integers(name, low);
    return numbers.empty() ? low : numbers.front();
  };
  if (std::ranges::any_of(operation.integers("dilation", 1), [](int64_t n) { return n != 1; })) {
    operation.param("dilation").reject("1");
  }
  const int64_t stride = first_of("stride", 1);
  const int64_t before = first_of("padding", 0);
  const int64_t length = operation.declared().rank() == 3 ? operation.declared()[2] : 1;
  // At most so much that the last window has a tap on the input, or as much as before it.
  const int64_t after = std::clamp((length - 1) * stride + filter[2] - before - input[2],
                                   int64_t{0}, std::max(filter[2] - 1, before));
  Expr weights = operation.real("weight");
  if (operation.has("scale")) {
    weights = weights * operation.one_or_vector("scale", filter[0]).unsqueeze(1).unsqueeze(1);
  }
  Expr sums = ops::add_from_source(operation.builder(), "Conv",
                                   {operation.real(), weights, bias_of(operation, filter[0])},
                                   {{"strides", Dims{stride}},
                                    {"pads", Dims{before, after}},
                                    {"group", operation.count("groups", 1)}});
  if (operation.declared().rank() == 3) {
    sums = sums.slice(2, 0, std::min(length, sums.size(2).evaluate({})));
  }
  return operation.level("relu") > 0 ? sums.apply("Relu") : sums;
}

Expr conv_transpose_2d(const Operation& operation) {
  const Shape& input = operation.sizes("input", 4);
  const Shape& filter = operation.sizes("weight", 4);
  const Shape& output = operation.declared();
  const Pair taps = {filter[2], filter[3]};
  if (read_pair(operation, "kernel", 1, 0) != taps) {
    operation.param("kernel").reject(
        fmt::format("that of the weights, [{}, {}]", taps[0], taps[1]));
  }
  const Window window(operation, Window::Pads::kRead);
  if (window.dilation != Pair{1, 1}) operation.param("dilation").reject("1");
  if (operation.count("groups", 1) != 1) operation.param("groups").reject("1");
  const ImageLayout layout = ImageLayout::best(operation, [&](ImageLayout candidate) {
    return static_cast<int>(output.rank() == 4 && input[candidate.channels()] == filter[0] &&
                            output[candidate.channels()] == filter[1]);
  });
  Dims pads = to_dims(window.before);
  Dims extra;
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t reach = (extents_of(input, layout)[axis] - 1) * window.stride[axis] + taps[axis];
    const int64_t after = reach - window.before[axis] - extents_of(output, layout)[axis];
    pads.emplace_back(std::max<int64_t>(after, 0));
    extra.emplace_back(std::max<int64_t>(-after, 0));
  }
  const Values inputs = {layout.to_channels_first(operation.real()), operation.real("weight"),
                         bias_of(operation, filter[1])};
  return layout.from_channels_first(ops::add_from_source(
      operation.builder(), "ConvTranspose", inputs,
      {{"strides", to_dims(window.stride)}, {"pads", pads}, {"output_padding", extra}}));
}

constexpr std::array<Operator, 4> kOperators = {{
    {"Conv2D", conv_2d},
    {"QConv2D", quantized_conv_2d},
    {"Conv1D", conv_1d},
    {"ConvTranspose2D", conv_transpose_2d},
}};

}  // namespace

std::span<const Operator> convolution_operators() { return kOperators; }

}  // namespace linnet::blueprint
