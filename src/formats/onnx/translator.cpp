#include "formats/onnx/translator.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/convert.h"
#include "base/error.h"
#include "formats/onnx/signature.h"

namespace linnet::onnx {
namespace {

// Of an input that becomes an attribute. Only Split's comes anywhere near.
constexpr int64_t kMaxListLength = int64_t{1} << 20;

bool all_constant(const Dims& dims) {
  return std::all_of(dims.begin(), dims.end(), [](const Dim& dim) { return dim.is_constant(); });
}

// The oldest files state none, and some writers leave out the domains beside the default one.
int64_t opset_of(std::span<const OpsetProto> opsets, std::string_view domain) {
  const auto found = std::ranges::find(opsets, domain, &OpsetProto::domain);
  return found == opsets.end() ? 1 : found->version;
}

Dims integers_of(const Constant& constant) {
  const Tensor tensor = constant.load();
  std::vector<int64_t> integers(static_cast<size_t>(tensor.elements()));
  convert(tensor.dtype, tensor.data, 1, DType::kI64, integers.data(), tensor.elements());
  return to_dims(integers);
}

}  // namespace

Translator::Translator(const GraphProto& source, const Wiring& wiring,
                       std::span<const OpsetProto> opsets, TensorReader& tensors,
                       std::span<InputBinding> bindings, Graph& graph)
    : source_(source),
      wiring_(wiring),
      opsets_(opsets),
      tensors_(tensors),
      bindings_(bindings),
      graph_(graph),
      builder_(graph),
      values_(wiring.producers.size()) {}

bool Translator::translate() {
  add_inputs();
  for (const size_t index : wiring_.order) {
    try {
      if (!add_node(index)) return false;
    } catch (const Error& error) {
      throw error.within(source_.nodes[index].label());
    }
  }
  for (size_t index = 0; index < wiring_.outputs.size(); ++index) {
    graph_.add_output(std::string(source_.outputs[index].name), value_at(wiring_.outputs[index]));
  }
  return true;
}

void Translator::add_inputs() {
  // A shape that is built in also fixes the sizes of the same name in other inputs.
  std::map<std::string_view, Dim> named_sizes;
  for (size_t index = 0; index < bindings_.size(); ++index) {
    if (bindings_[index].need == Need::kNothing) continue;
    const std::vector<DeclaredSize>& sizes = source_.inputs[index].shape.sizes;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (!sizes[axis].name.empty()) {
        named_sizes.emplace(sizes[axis].name, bindings_[index].tensor->shape[axis]);
      }
    }
  }

  for (size_t index = 0; index < bindings_.size(); ++index) {
    const ValueInfoProto& input = source_.inputs[index];
    const auto [need, tensor] = bindings_[index];
    Dims shape;
    if (need != Need::kNothing) {
      shape.assign(tensor->shape.begin(), tensor->shape.end());
    } else {
      for (const DeclaredSize& size : input.shape.sizes) {
        if (size.fixed) {
          shape.emplace_back(*size.fixed);
        } else if (size.name.empty()) {
          shape.push_back(
              graph_.symbols().add_size(fmt::format("{}.{}", input.name, shape.size())));
        } else {
          const auto [entry, is_new] = named_sizes.try_emplace(size.name);
          if (is_new) entry->second = graph_.symbols().add_size(size.name);
          shape.push_back(entry->second);
        }
      }
    }
    origins_.resize(graph_.symbols().size(), {.input = index});
    values_[index] = graph_.add_input(std::string(input.name), supported_dtype(input.data_type),
                                      std::move(shape));
    if (need == Need::kElements) values_[index] = builder_.constant(Tensor::copy_of(*tensor));
  }
}

bool Translator::add_node(size_t index) {
  const NodeProto& node = source_.nodes[index];
  const Wiring::Node& wires = wiring_.nodes[index];
  const OpDef& op = graph_.ops().get(node.qualified_type());
  check_arity(node, op);
  builder_.set_name(std::string(node.name));

  SourceNode source{.attributes = read_attributes(node, op, tensors_),
                    .output_count = node.outputs.size(),
                    .opset = opset_of(opsets_, node.domain),
                    .index = static_cast<int64_t>(index)};
  for (size_t position = 0; position < node.outputs.size(); ++position) {
    if (node.outputs[position].empty()) source.unnamed_outputs.push_back(position);
  }
  for (size_t position = 0; position < wires.inputs.size(); ++position) {
    const size_t slot = wires.inputs[position];
    const auto attribute = std::find_if(
        op.attributes.begin(), op.attributes.end(),
        [&](const AttributeDef& candidate) { return std::cmp_equal(candidate.input, position); });
    if (attribute == op.attributes.end()) {
      source.inputs.push_back(slot == Wiring::kNone ? nullptr : value_at(slot));
    } else if (slot != Wiring::kNone) {
      if (source.attributes.has(attribute->name)) {
        fail(ErrorCode::kModel, "'{}' is both an attribute and an input", attribute->name);
      }
      std::optional<Dims> integers = integers_at(slot, *attribute);
      origins_.resize(graph_.symbols().size(), {.node = index});
      if (!integers) {
        trace_needs(slot, *attribute);
        return false;
      }
      source.attributes.set(attribute->name, std::move(*integers));
    }
  }
  while (!source.inputs.empty() && source.inputs.back() == nullptr) source.inputs.pop_back();

  const Values results = builder_.add_source(op, source);
  origins_.resize(graph_.symbols().size(), {.node = index});
  for (size_t position = 0; position < node.outputs.size(); ++position) {
    if (node.outputs[position].empty()) continue;
    if (position >= results.size() || results[position] == nullptr) {
      fail(ErrorCode::kNotImplemented, "output {} is not supported", position);
    }
    Value* result = results[position];
    if (result->name.empty()) result->name = node.outputs[position];
    values_[wires.first_output + position] = result;
  }
  return true;
}

// Initializers are read on first use, so that an unused one can be of any type.
Value* Translator::value_at(size_t slot) {
  if (values_[slot] == nullptr) {
    const TensorProto& initializer = source_.initializers[slot - source_.inputs.size()];
    try {
      values_[slot] = builder_.constant(tensors_.read(initializer));
    } catch (const Error& error) {
      throw error.within(fmt::format("initializer '{}'", initializer.name));
    }
    values_[slot]->name = initializer.name;
  }
  return values_[slot];
}

std::optional<Dims> Translator::integers_at(size_t slot, const AttributeDef& attribute) {
  Value* value = value_at(slot);
  if (!is_integer(value->dtype) || value->rank() > 1) {
    fail(ErrorCode::kModel, "'{}' must be a list of integers, not {}{}", attribute.name,
         name_of(value->dtype), graph_.symbols().to_string(value->shape));
  }
  const std::optional<Shape> shape = value->static_shape();
  if (!shape) return std::nullopt;
  if (shape->elements() > kMaxListLength) {
    fail(ErrorCode::kNotImplemented, "'{}' has more than {} entries, the limit", attribute.name,
         kMaxListLength);
  }
  if (shape->elements() == 0) return Dims();
  if (value->contents && (attribute.symbolic || all_constant(*value->contents))) {
    return value->contents;
  }
  if (value->constant) return integers_of(*value->constant);
  if (!attribute.symbolic || shape->elements() > kMaxContents) return std::nullopt;

  Value*& sizes = read_sizes_[value];
  if (sizes == nullptr) sizes = builder_.add("ReadSizes", {value});
  return sizes->contents;
}

void Translator::trace_needs(size_t slot, const AttributeDef& attribute) {
  bool raised = false;
  std::vector<size_t> pending;  // slots whose elements must be known
  std::vector<bool> visited(wiring_.nodes.size());
  const auto need_node = [&](size_t node) {
    if (visited[node]) return;
    visited[node] = true;
    for (const size_t input : wiring_.nodes[node].inputs) {
      if (input != Wiring::kNone && values_[input] != nullptr) pending.push_back(input);
    }
  };
  const auto need_dims = [&](const Dims& dims) {
    for (const Dim& dim : dims) {
      dim.for_each_symbol([&](SymbolId symbol) {
        const Origin origin = origins_[static_cast<size_t>(symbol)];
        if (origin.input == Wiring::kNone) {
          need_node(origin.node);
        } else if (raise_need(origin.input, Need::kShape, attribute)) {
          raised = true;
        }
      });
    }
  };

  // Once its length is known, ReadSizes can do the rest for a symbolic attribute.
  if (attribute.symbolic && !all_constant(values_[slot]->shape)) {
    need_dims(values_[slot]->shape);
  } else {
    pending.push_back(slot);
  }
  while (!pending.empty()) {
    const size_t current = pending.back();
    pending.pop_back();
    const Value& value = *values_[current];
    if (value.constant) continue;
    if (value.contents) {
      need_dims(*value.contents);
    } else if (wiring_.producers[current] != Wiring::kNone) {
      need_node(wiring_.producers[current]);
    } else if (raise_need(current, Need::kElements, attribute)) {
      raised = true;
    }
  }
  if (!raised) {
    fail(ErrorCode::kNotImplemented,
         "'{}' cannot be worked out before the model runs; export the model with it as a constant",
         attribute.name);
  }
}

bool Translator::raise_need(size_t input, Need need, const AttributeDef& attribute) {
  InputBinding& binding = bindings_[input];
  if (binding.need >= need) return false;
  if (need == Need::kElements) {
    // Each new value of such an input compiles the model again, which suits only short lists.
    const Value& value = *graph_.inputs()[input];
    const std::optional<Shape> shape =
        binding.tensor != nullptr ? binding.tensor->shape : value.static_shape();
    if (is_float(value.dtype) || (shape && shape->elements() > kMaxContents)) {
      fail(ErrorCode::kNotImplemented,
           "'{}' depends on the elements of the input '{}', which works only for up to {} "
           "integers; export the model with '{}' as a constant",
           attribute.name, value.name, kMaxContents, attribute.name);
    }
  }
  binding.need = need;
  return true;
}

}  // namespace linnet::onnx
