#include "formats/blueprint/operation.h"

#include <algorithm>
#include <limits>

namespace linnet::blueprint {
namespace {

constexpr int64_t kMaxInteger = int64_t{1} << 28;

}  // namespace

std::string_view Operation::either(std::initializer_list<std::string_view> ports) const {
  const auto* found = std::ranges::find_if(ports, [&](std::string_view port) { return has(port); });
  return found != ports.end() ? *found : *ports.begin();
}

TensorId Operation::id_of(std::string_view port) const {
  const std::optional<TensorId> id = node_.find(port);
  if (!id) fail(ErrorCode::kModel, "its port '{}' is missing", port);
  return *id;
}

const TensorInfo& Operation::info(std::string_view port) const {
  return assembler_.blueprint().tensors[id_of(port)];
}

const TensorInfo& Operation::result() const {
  return assembler_.blueprint().tensors[node_.outputs[part_]];
}

const Shape& Operation::sizes(std::string_view port, size_t rank) const {
  const Shape& sizes = info(port).shape;
  if (sizes.rank() != rank) {
    fail(ErrorCode::kModel, "its port '{}' is {}, but must have rank {}", port, sizes.to_string(),
         rank);
  }
  return sizes;
}

Expr Operation::stored(std::string_view port) const { return assembler_.value(id_of(port)); }

Expr Operation::real(std::string_view port) const { return assembler_.real(id_of(port), node_); }

Expr Operation::operand(std::string_view port) const {
  const Shape& from = info(port).shape;
  bool fits = true;
  for (size_t back = 1; back <= from.rank(); ++back) {
    const int64_t size = from[from.rank() - back];
    fits &=
        size == 1 || (back <= declared().rank() && size == declared()[declared().rank() - back]);
  }
  if (!fits && from.elements() != declared().elements()) {
    fail(ErrorCode::kModel, "its port '{}' is {}, which does not broadcast to outputs_shape, {}",
         port, from.to_string(), declared().to_string());
  }
  return assembler_.aligned(real(port), id_of(port), node_.outputs[part_]);
}

Expr Operation::vector(std::string_view port, int64_t size) const {
  if (info(port).shape.elements() != size) {
    fail(ErrorCode::kModel, "its port '{}' is {}, but must have {} element{}", port,
         info(port).shape.to_string(), size, size == 1 ? "" : "s");
  }
  return real(port).reshape({size});
}

Expr Operation::one_or_vector(std::string_view port, int64_t size) const {
  return vector(port, info(port).shape.elements() == 1 ? 1 : size);
}

Expr Operation::scalar(std::string_view port, double fallback) const {
  return has(port) ? vector(port, 1).reshape({})
                   : Expr(builder(), builder().scalar(DType::kF32, fallback));
}

Expr Operation::plus_bias(const Expr& x, int64_t size) const {
  return has("bias") ? x + vector("bias", size) : x;
}

Expr Operation::reshaped(const Expr& x) const {
  if (product(x->shape) != product(shape())) {
    fail(ErrorCode::kModel, "{} does not have as many elements as outputs_shape, {}",
         builder().symbols().to_string(x->shape), declared().to_string());
  }
  return x.reshape(shape());
}

int64_t Operation::count(const std::string& name, int64_t fallback) const {
  return param(name).integer(1, kMaxInteger, fallback);
}

int64_t Operation::level(const std::string& name) const {
  const JsonField field = param(name);
  return field.is_boolean() ? static_cast<int64_t>(field.boolean())
                            : field.integer(0, kMaxInteger, 0);
}

float Operation::number(const std::string& name, double fallback) const {
  constexpr double kLargest = std::numeric_limits<float>::max();
  const JsonField field = param(name);
  if (!field.present()) return static_cast<float>(fallback);
  if (!field.is_number()) field.reject("a number");
  constexpr double kAny = std::numeric_limits<double>::max();
  return static_cast<float>(std::clamp(field.number(-kAny, kAny), -kLargest, kLargest));
}

std::vector<int64_t> Operation::integers(const std::string& name, int64_t low) const {
  const JsonField field = param(name);
  if (field.is_number()) return {field.integer(low, kMaxInteger)};
  std::vector<int64_t> numbers;
  for (const JsonField& element : field.elements()) {
    numbers.push_back(element.integer(low, kMaxInteger));
  }
  return numbers;
}

size_t Operation::axis(int64_t fallback, size_t rank) const {
  const auto axes = static_cast<int64_t>(rank);
  if (!param("axis").present() && (fallback >= axes || fallback < -axes)) {
    fail(ErrorCode::kModel, "a tensor of rank {} lacks the default axis, {}", rank, fallback);
  }
  const int64_t given = param("axis").integer(-axes, axes - 1, fallback);
  return given < 0 ? given + axes : given;
}

Expr Operation::activated(const Expr& x) const {
  const int64_t relu = level("relu");
  if (relu == 0) return x;
  return relu == 1 ? x.apply("Relu") : x.apply("Max", x.scalar(0)).apply("Min", x.scalar(6));
}

ImageLayout ImageLayout::best(const Operation& operation,
                              const std::function<int(ImageLayout)>& score) {
  const Shape& input = operation.sizes("input", 4);
  const int last = score({true});
  const int first = score({false});
  if (last == 0 && first == 0) {
    fail(ErrorCode::kModel, "its input, {}, cannot give outputs_shape, {}, as NHWC or as NCHW",
         input.to_string(), operation.declared().to_string());
  }
  if (last != first) return {last > first};
  return {operation.assembler().blueprint().format != "volvoxai-onnx-v1"};
}

Expr ImageLayout::to_channels_first(const Expr& x) const {
  return is_channels_last ? x.transpose({0, 3, 1, 2}) : x;
}

Expr ImageLayout::from_channels_first(const Expr& x) const {
  return is_channels_last ? x.transpose({0, 2, 3, 1}) : x;
}

}  // namespace linnet::blueprint
