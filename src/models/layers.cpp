#include "models/layers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/json_field.h"

namespace linnet::models {
namespace {

int64_t depth_of(const Expr& x) { return x->shape.back().constant().value(); }

// `verify` compares the values that have names.
Expr named(const Expr& value, const std::string& name) {
  value->name = name;
  return value;
}

Attributes norm_attributes(const Expr& x, float epsilon) {
  return {{"axis", std::ssize(x->shape) - 1}, {"epsilon", epsilon}};
}

// By value, so that deferred elements are not kept.
bool is_exact_in_f16(Constant tensor) {  // NOLINT(performance-unnecessary-value-param)
  constexpr uint32_t kLostBits = (1U << 13U) - 1;
  if (tensor.dtype() != DType::kF32) return false;
  const std::byte* end = tensor.bytes() + tensor.shape().elements() * sizeof(float);
  for (const std::byte* at = tensor.bytes(); at != end; at += sizeof(float)) {
    uint32_t bits = 0;
    std::memcpy(&bits, at, sizeof bits);
    const float size = std::abs(std::bit_cast<float>(bits));
    if ((bits & kLostBits) != 0 || !(size <= 65504)) return false;
    if (size < 0x1p-14F && size * 0x1p24F != std::floor(size * 0x1p24F)) return false;  // subnormal
  }
  return true;
}

}  // namespace

Activation read_activation(const JsonField& name, Activation fallback) {
  if (!name.present()) return fallback;
  const std::string text = name.text();
  if (text == "gelu" || text == "gelu_python") return Activation::kGelu;
  if (text == "gelu_new" || text == "gelu_fast" || text == "gelu_pytorch_tanh")
    return Activation::kTanhGelu;
  if (text == "relu") return Activation::kRelu;
  if (text == "silu" || text == "swish") return Activation::kSilu;
  name.reject("gelu, gelu_new, relu or silu");
}

Expr activate(const Expr& x, Activation activation) {
  if (activation == Activation::kRelu) return x.apply("Relu");
  if (activation == Activation::kSilu) return x * x.apply("Sigmoid");
  return x.apply("Gelu",
                 {{"approximate", std::string(activation == Activation::kGelu ? "none" : "tanh")}});
}

const Constant* Layers::find(const std::string& name) const {
  auto found = tensors_.find(prefix_ + name);
  if (found == tensors_.end()) found = tensors_.find(name);
  return found != tensors_.end() ? &found->second : nullptr;
}

const Constant& Layers::required(const std::string& name) const {
  if (const Constant* tensor = find(name)) return *tensor;
  fail(ErrorCode::kModel, "the tensor '{}' is missing; the weights do not suit config.json", name);
}

std::string Layers::either(const std::string& name, const std::string& other) const {
  return !has(name + ".weight") && has(other + ".weight") ? other : name;
}

Shape Layers::shape_of(const std::string& tensor, size_t rank) const {
  const Shape& shape = required(tensor).shape();
  if (shape.rank() != rank || shape.elements() == 0) {
    fail(ErrorCode::kModel,
         "the tensor '{}' has the shape {}, but it needs {} axes and some values", tensor,
         shape.to_string(), rank);
  }
  return shape;
}

Expr Layers::stored(const std::string& name, const Shape& shape) const {
  const Constant* tensor = &required(name);
  if (tensor->shape() != shape || !is_float(tensor->dtype())) {
    fail(ErrorCode::kModel, "the tensor '{}' is {}{}, but config.json calls for floats of shape {}",
         name, name_of(tensor->dtype()), tensor->shape().to_string(), shape.to_string());
  }
  Value*& value = values_[tensor];
  if (value == nullptr) value = builder_.constant(*tensor);
  return {builder_, value};
}

Expr Layers::floats(const std::string& tensor, const Shape& shape) const {
  return stored(tensor, shape).cast(DType::kF32);
}

Expr Layers::vector(const std::string& tensor, int64_t size) const {
  const Expr values = floats(tensor, {size});
  find(tensor)->release_pages();  // a few bytes bring all their neighbours into memory
  return values;
}

Expr Layers::embed(const Expr& ids, const std::string& name, int64_t rows, int64_t width) const {
  builder_.set_name(name);
  return stored(name + ".weight", {rows, width}).gather(ids).cast(DType::kF32);
}

std::string Layers::token_table(const std::string& name, bool is_tied,
                                const std::string& head) const {
  return is_tied ? either(name, head) : name;
}

Expr Layers::product(const Expr& x, const std::vector<Part>& parts, bool depth_first,
                     const std::string& storage) const {
  builder_.set_name(parts[0].name);
  Values inputs = {x};
  bool fits_f16 = storage == kLosslessStorage;
  for (const auto& [name, columns] : parts) {
    const Shape shape = depth_first ? Shape{depth_of(x), columns} : Shape{columns, depth_of(x)};
    inputs.push_back(stored(name + ".weight", shape));
    fits_f16 = fits_f16 && is_exact_in_f16(*find(name + ".weight"));
  }
  Attributes attributes = {{"depth_first", int64_t{depth_first ? 1 : 0}}};
  if (fits_f16) attributes.set("storage", std::string("f16"));
  if (storage != kLosslessStorage && !storage.empty()) attributes.set("storage", storage);
  return named(ops::add_from_source(builder_, "linnet.Linear", inputs, attributes), parts[0].name);
}

Expr Layers::linear(const Expr& x, const std::string& name, int64_t columns, bool has_bias) const {
  return joined_linear(x, {{name, columns}}, has_bias);
}

Expr Layers::joined_linear(const Expr& x, const std::vector<Part>& parts, bool has_bias) const {
  const Expr sums = product(x, parts, false, storage_);
  if (!has_bias) return sums;
  Expr bias = vector(parts[0].name + ".bias", parts[0].columns);
  for (const Part& part : std::span(parts).subspan(1))
    bias = bias.concat(vector(part.name + ".bias", part.columns), 0);
  return sums + bias;
}

Expr Layers::depth_first_linear(const Expr& x, const std::string& name, int64_t columns) const {
  const Expr sums = product(x, {{name, columns}}, true, storage_);
  return sums + vector(name + ".bias", columns);
}

Expr Layers::convolution(const Expr& x, const std::string& name, int64_t channels,
                         int64_t stride) const {
  stored(name + ".weight", {channels, x.size(1).constant().value(), 3});
  required(name + ".bias");
  return convolution(x, name, Window{stride});
}

Expr Layers::convolution(const Expr& x, const std::string& name, const Window& window) const {
  builder_.set_name(name);
  const size_t axes = x->shape.size() - 2;
  const Shape shape = shape_of(name + ".weight", axes + 2);
  Values inputs = {x, floats(name + ".weight", shape)};
  if (has(name + ".bias")) inputs.push_back(vector(name + ".bias", shape[0]));
  const int64_t padding = window.is_padded ? shape.back() / 2 * window.dilation : 0;
  const int64_t groups = std::max<int64_t>(x.size(1).constant().value() / shape[1], 1);
  return named(ops::add_from_source(builder_, "Conv", inputs,
                                    {{"pads", Dims(2 * axes, padding)},
                                     {"strides", Dims(axes, window.stride)},
                                     {"dilations", Dims(axes, window.dilation)},
                                     {"group", groups}}),
               name);
}

Expr Layers::logits(const Expr& x, int64_t vocabulary, const std::string& embedding, bool is_tied,
                    const std::string& head) const {
  const bool uses_table = is_tied && !has(head + ".weight");
  // No later layer averages this one's errors away, so it keeps 8 bits.
  return product(x, {{uses_table ? embedding : head, vocabulary}}, false,
                 storage_ == "int4" ? "int8" : storage_);
}

Expr Layers::layer_norm(const Expr& x, const std::string& name, float epsilon) const {
  builder_.set_name(name);
  const bool has_old_names = has(name + ".gamma");  // from TensorFlow
  const Values inputs = {x, vector(name + (has_old_names ? ".gamma" : ".weight"), depth_of(x)),
                         vector(name + (has_old_names ? ".beta" : ".bias"), depth_of(x))};
  return named(
      ops::add_from_source(builder_, "LayerNormalization", inputs, norm_attributes(x, epsilon)),
      name);
}

Expr Layers::rms_norm(const Expr& x, const std::string& name, float epsilon) const {
  builder_.set_name(name);
  const Values inputs = {x, vector(name + ".weight", depth_of(x))};
  return named(
      ops::add_from_source(builder_, "RMSNormalization", inputs, norm_attributes(x, epsilon)),
      name);
}

Expr Layers::batch_norm(const Expr& x, const std::string& name) const {
  builder_.set_name(name);
  Values inputs = {x};
  for (const char* part : {".weight", ".bias", ".running_mean", ".running_var"}) {
    inputs.push_back(vector(name + part, x.size(1).constant().value()));
  }
  return named(ops::add_from_source(builder_, "BatchNormalization", inputs, {}), name);
}

void Layers::require_no_more(const std::string& stack, int64_t count) const {
  const std::string next = fmt::format("{}.{}.", stack, count);
  for (const std::string& start : {prefix_ + next, next}) {
    const auto found = tensors_.lower_bound(start);
    if (found == tensors_.end() || !found->first.starts_with(start)) continue;
    fail(ErrorCode::kModel, "config.json counts {} layers, but there is also the tensor '{:.200}'",
         count, found->first);
  }
}

}  // namespace linnet::models
