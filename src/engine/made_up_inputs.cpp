#include "engine/made_up_inputs.h"

#include <algorithm>

#include "base/convert.h"
#include "base/error.h"
#include "base/noise.h"
#include "base/strings.h"
#include "formats/declared_shape.h"

namespace linnet {
namespace {

constexpr int64_t kDefaultSize = 64;

// Apart from the streams of random operators, which count nodes from 0.
constexpr uint64_t kFirstStream = uint64_t{1} << 63;

// Gives each port a shape. Sizes with one name get one value.
void complete_shapes(std::span<const Port> ports, ShapesByName& shapes) {
  std::map<std::string, int64_t> named_sizes;
  for (const Port& port : ports) {
    const DeclaredShape declared = DeclaredShape::parse(port.shape);
    const auto given = shapes.find(port.name);
    if (given == shapes.end() || !declared.admits(given->second)) continue;
    for (size_t axis = 0; axis < declared.sizes.size(); ++axis) {
      named_sizes.emplace(declared.sizes[axis].name, given->second[axis]);
    }
  }

  for (const Port& port : ports) {
    if (shapes.contains(port.name)) continue;
    const DeclaredShape declared = DeclaredShape::parse(port.shape);
    if (!declared.has_rank) {
      fail(ErrorCode::kInvalidArgument,
           "the model states no shape for its input '{0}'; give one with --shape {0}=1x3x224x224",
           port.name);
    }
    Shape& shape = shapes[port.name];
    for (const DeclaredSize& size : declared.sizes) {
      const bool is_batch = (shape.rank() == 0 && declared.sizes.size() > 1) ||
                            size.name.find("batch") != std::string::npos;
      int64_t chosen = size.fixed.value_or(is_batch ? 1 : kDefaultSize);
      if (!size.name.empty()) chosen = named_sizes.emplace(size.name, chosen).first->second;
      shape.push_back(chosen);
    }
  }
}

// In (0, 1], where logarithms, roots and divisions are finite.
Tensor random_floats(DType dtype, const Shape& shape, NoiseKey key) {
  Tensor floats(DType::kF32, shape);
  uint64_t position = 0;
  for (float& value : floats.span<float>()) {
    value = static_cast<float>((threefry(key, position++)[0] >> 8U) + 1) * 0x1p-24F;
  }
  if (dtype == DType::kF32) return floats;
  Tensor tensor(dtype, shape);
  convert(DType::kF32, floats.data, 1, dtype, tensor.data, tensor.elements());
  return tensor;
}

Tensor filled(DType dtype, const Shape& shape, int64_t value) {
  Tensor tensor(dtype, shape);
  if (dtype == DType::kString) {
    std::ranges::fill(tensor.span<String>(), String::of(std::to_string(value)));
    return tensor;
  }
  convert(DType::kI64, &value, 0, dtype, tensor.data, tensor.elements());
  return tensor;
}

}  // namespace

std::map<std::string, Tensor> make_up_inputs(std::span<const Port> ports,
                                             std::span<const NamedTensor> given,
                                             ShapesByName shapes, uint64_t seed) {
  for (const NamedTensor& input : given) shapes[input.name] = input.tensor.shape;
  complete_shapes(ports, shapes);

  std::map<std::string, Tensor> inputs;
  for (size_t index = 0; index < ports.size(); ++index) {
    const Port& port = ports[index];
    if (std::ranges::count(given, port.name, &NamedTensor::name) > 0) continue;
    const Shape& shape = shapes.at(port.name);
    // 1 serves as an index, a divisor and a mask. As a length it would mask nearly all the work.
    const Shape& first = shapes.at(ports[0].name);
    const bool is_length = port.name.find("length") != std::string::npos && first.rank() > 1;
    Tensor tensor = is_float(port.dtype) || is_narrow_float(port.dtype)
                        ? random_floats(port.dtype, shape, NoiseKey::of(seed, kFirstStream + index))
                        : filled(port.dtype, shape, is_length ? first[1] : 1);
    if (port.container != Container::kNone) {
      tensor = owning_view_of(port.dtype, Sequence({tensor}, port.container));
    }
    inputs.emplace(port.name, std::move(tensor));
  }
  return inputs;
}

}  // namespace linnet
