#include "backends/gpu/lower/writer.h"

#include <algorithm>

#include "base/error.h"
#include "ir/region.h"

namespace linnet::gpu {

void refuse(std::string_view reason) {
  throw Error(ErrorCode::kNotImplemented, std::string(reason));
}

void exceed(std::string_view limit) { throw Error(ErrorCode::kHardware, std::string(limit)); }

int64_t constant_size(const Dim& size) {
  const std::optional<int64_t> value = size.constant();
  if (!value) refuse("a size that the kernel is built for varies from run to run");
  return *value;
}

bool is_multiple(const Dim& size, int64_t unit) { return floor_div(size, unit) * unit == size; }

Dims dense_strides(const Dims& shape) {
  Dims strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

Strided Strided::dense(Binding binding, const Dims& shape) {
  return {binding, shape, dense_strides(shape), 0};
}

Strided Strided::input(const Node& node, size_t index) {
  Strided whole = dense({Binding::Kind::kInput, index}, node.inputs[index]->shape);
  if (!node.region || index >= node.region->core_inputs.size()) return whole;
  const std::optional<Region::View>& view = node.region->core_inputs[index];
  return view ? whole.through(view->map, view->shape) : whole;
}

Strided Strided::through(const AxisMap& map, const Dims& new_shape) const {
  Strided result = {binding, new_shape, {}, offset};
  for (size_t axis = 0; axis < map.starts.size(); ++axis)
    result.offset = result.offset + map.starts[axis] * strides[axis];
  for (const AxisMap::Axis& axis : map.axes)
    result.strides.push_back(axis.source < 0 ? 0 : axis.step * strides[axis.source]);
  return result;
}

Strided Strided::broadcast_to(const Dims& new_shape) const {
  return through(AxisMap::broadcasting(shape, new_shape), new_shape);
}

bool Strided::has_quads_along(size_t axis) const {
  for (size_t other = 0; other < shape.size(); ++other) {
    if (other != axis && shape[other] != 1 && !is_multiple(strides[other], 4)) return false;
  }
  return strides[axis] == 1 && is_multiple(shape[axis], 4) && is_multiple(offset, 4);
}

Writer::Writer(const Target& target, const Node& node, std::string name, int threads)
    : target_(target), node_(node), shader_{.name = std::move(name), .threads = threads} {}

std::string Writer::size(const Dim& value) {
  if (const std::optional<int64_t> number = value.constant()) {
    if (*number > kMaxIndex || *number < -kMaxIndex)
      exceed("a size is past what 32 bits can index");
    return *number < 0 ? fmt::format("({})", *number) : std::to_string(*number);
  }
  const size_t index = std::ranges::find(parameters_, value) - parameters_.begin();
  if (index == parameters_.size()) parameters_.push_back(value);
  return fmt::format("p{}", index);
}

std::string Writer::bind(Binding binding, std::string_view type, Use use) {
  for (size_t index = 0; index < bindings_.size(); ++index) {
    if (bindings_[index] == binding && shader_.buffers[index].type == type)
      return shader_.buffers[index].name;
  }
  const std::string name = fmt::format("buffer{}", bindings_.size());
  bindings_.push_back(binding);
  return shader_.buffers.emplace_back(Shader::Buffer{name, std::string(type), use}).name;
}

std::string Writer::read(Binding binding, std::string_view type) {
  const bool is_constant =
      binding.kind == Binding::Kind::kPacked ||
      (binding.kind == Binding::Kind::kInput && node_.inputs[binding.index]->constant);
  return bind(binding, type, is_constant ? Use::kConstant : Use::kRead);
}

std::string Writer::write(Binding binding, std::string_view type) {
  return bind(binding, type, Use::kWritten);
}

std::string Writer::offset(std::string_view flat, const Dims& shape, const Dims& strides) {
  // Neighbours that step as one axis are joined, since each axis costs a division.
  std::vector<std::pair<Dim, Dim>> axes;  // lengths and strides, the innermost first
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (!axes.empty() && axes.back().first * axes.back().second == strides[axis]) {
      axes.back().first = axes.back().first * shape[axis];
    } else {
      axes.emplace_back(shape[axis], strides[axis]);
    }
  }
  std::vector<std::string> terms;
  Dim inner = 1;
  for (const auto& axis : axes) {
    const auto& [length, stride] = axis;
    if (stride != 0) {
      std::string dividing;  // without signs, which is cheaper
      if (inner != 1) dividing += fmt::format(" / to_uint({})", size(inner));
      if (&axis != &axes.back()) dividing += fmt::format(" % to_uint({})", size(length));
      std::string& term = terms.emplace_back(
          dividing.empty() ? std::string(flat)
                           : fmt::format("to_int(to_uint({}){})", flat, dividing));
      if (stride != 1) term += " * " + size(stride);
    }
    inner = inner * length;
  }
  return terms.empty() ? "0" : fmt::format("({})", fmt::join(terms, " + "));
}

std::string Writer::element(const Strided& source, std::string_view flat) {
  const std::string buffer = read(source.binding);
  const std::string first = size(source.offset);
  return fmt::format("{}[{} + {}]", buffer, first, offset(flat, source.shape, source.strides));
}

std::string Writer::quad(const Strided& source, size_t axis, std::string_view base,
                         std::string_view position, std::string_view condition) {
  const bool is_whole = source.has_quads_along(axis);
  const Fields fields = {{"buffer", read(source.binding, is_whole ? "float4" : "float")},
                         {"first", fmt::format("{} + {}", size(source.offset), base)},
                         {"length", size(source.shape[axis])},
                         {"stride", size(source.strides[axis])},
                         {"position", position},
                         {"condition", condition}};
  if (is_whole) {
    return fill_in(
        "pick(splat(0.0f), $buffer[($first + $position) >> 2], $condition && $position < $length)",
        fields);
  }
  std::vector<std::string> parts;
  for (const int part : {0, 1, 2, 3}) {
    parts.push_back(fill_in(fmt::format("pick(0.0f, $buffer[$first + ($position + {0}) * $stride], "
                                        "$condition && $position + {0} < $length)",
                                        part),
                            fields));
  }
  return fmt::format("make4({})", fmt::join(parts, ", "));
}

void Writer::share(std::string name, std::string type, int64_t count) {
  if (std::ranges::count(shader_.shared, name, &Shader::Shared::name) == 0)
    shader_.shared.push_back({std::move(name), std::move(type), count});
}

Dispatch Writer::finish(std::string_view text, Fields fields, const Dim& groups,
                        const Dim& iterations) {
  if (bindings_.size() > traits().max_buffers) exceed("it reads more buffers than a kernel may");
  if (parameters_.size() > kMaxParameters) exceed("it has more varying sizes than a kernel may");
  if (shader_.threads > traits().max_threads || shader_.shared_bytes() > traits().max_shared_bytes)
    exceed("it needs larger groups of threads than the device has");
  fields["threads"] = shader_.threads;
  shader_.body = expand(text, std::move(fields));
  shader_.parameter_count = parameters_.size();
  return {std::move(shader_), std::move(bindings_), std::move(parameters_), groups, iterations};
}

const OpDef* core_of(const Node& node) { return node.region ? node.region->core : node.op; }

bool has_core_input(const Node& node, size_t index) {
  return node.has_input(index) && (!node.region || index < node.region->core_inputs.size());
}

}  // namespace linnet::gpu
