#include "engine/sample_node.h"

#include <algorithm>

#include "base/convert.h"
#include "base/error.h"
#include "engine/backends.h"
#include "engine/compile.h"
#include "ir/builder.h"
#include "ops/registry.h"
#include "runtime/session.h"

namespace linnet {
namespace {

struct Operand {
  Shape shape;
  bool is_constant = false;
  DType dtype = DType::kF32;

  // 1 is a valid scale or variance, and 0 a valid index.
  Tensor make() const {
    const int64_t element = is_float(dtype) ? 1 : 0;
    Tensor tensor(dtype, shape);
    convert(DType::kI64, &element, 0, dtype, tensor.data, tensor.elements());
    return tensor;
  }
};

using Operands = std::vector<Operand>;

// The first that an operator accepts is its sample, so those that few accept come first.
std::vector<Operands> usual_operands(const OpDef& op) {
  const Operand image = {{1, 8, 16, 16}};
  const Operand flags = {image.shape, false, DType::kBool};
  const Operand indexes = {image.shape, false, DType::kI64};
  const Operand tuples = {{4, 4}, false, DType::kI64};
  const Operand filter = {{8, 8, 3, 3}, true};
  const Operand per_channel = {{8}, true};
  const Operand per_column = {{16}, true};
  const Operand scalar = {{}, true};
  const Operand sequence = {{1, 8, 16}};
  const auto recurrent = [&](int64_t gates) {
    const Operand weights = {{1, gates * 16, 16}, true};
    return Operands{sequence, weights, weights};
  };
  if (op.profile.computation_structures.has(Structure::kPointwise)) {
    return {{image},   {image, image},     {flags, image, image}, {flags},       {flags, flags},
            {indexes}, {indexes, indexes}, {image, scalar},       {image, flags}};
  }
  return {{image},
          {},
          {image, filter},
          {image, per_channel, per_channel},
          {image, per_channel, per_channel, per_channel, per_channel},
          {{{8, 16}}, {{16, 16}, true}},
          {image, per_column},
          {image, image},
          {image, image, image},
          {sequence, sequence, per_column},
          {sequence, per_column},
          {sequence, sequence, sequence},
          recurrent(1),
          recurrent(3),
          recurrent(4),
          {image, {{1, 16, 16, 2}}},
          {image, indexes},
          {image, indexes, image},
          {image, tuples},
          {image, tuples, {{4}}},
          {image, {{}, true, DType::kI64}}};
}

// For attributes that have no default. A name has several entries if its meaning varies.
std::vector<Attributes> usual_attributes() {
  const auto list = [](const std::vector<int64_t>& values) { return to_dims(values); };
  return {{},
          {{"axis", int64_t{1}}},
          {{"axis", list({1})}},
          {{"axes", list({1})}},
          {{"to", int64_t{7}}},
          {{"value_float", 1.0F}},
          {{"alpha", 2.0F}},
          {{"scale", 2.0F}},
          {{"axis", int64_t{1}}, {"split", list({4, 4})}},
          {{"shape", list({2, 8, 16, 16})}},
          {{"kernel_shape", list({3, 3})}},
          {{"shape", list({1, 8, 16, 16})}},
          {{"sizes", list({1, 8, 32, 32})}},
          {{"repeats", list({1, 1, 2, 2})}},
          {{"pads", list({0, 0, 1, 1, 0, 0, 1, 1})}},
          {{"starts", list({0, 2})}, {"ends", list({1, 6})}},
          {{"blocksize", int64_t{2}}},
          {{"num_groups", int64_t{2}}},
          {{"num_heads", int64_t{2}}},
          {{"hidden_size", int64_t{16}}},
          {{"equation", std::string("ij,jk->ik")}},
          {{"size", int64_t{3}}},
          {{"k", list({3})}},
          {{"direction", std::string("LEFT")}}};
}

// As the importer checks a node: expansions and shape rules rely on that.
bool fits(const OpDef& op, size_t operand_count, const Attributes& attributes) {
  for (const auto& [name, value] : attributes.entries()) {
    if (op.find_attribute(name) == nullptr) return false;
  }
  size_t least = op.inputs.min;
  size_t most = op.inputs.max;
  for (const AttributeDef& attribute : op.attributes) {
    if (attribute.input < 0) continue;
    const bool is_required = static_cast<size_t>(attribute.input) < op.inputs.min;
    if (is_required && !attributes.has(attribute.name)) return false;
    least -= is_required ? 1 : 0;
    --most;
  }
  return least <= operand_count && operand_count <= most;
}

void add_once(std::vector<std::string>& names, std::string_view name) {
  if (std::ranges::count(names, name) == 0) names.emplace_back(name);
}

std::vector<std::vector<Access>> access_of(const Node& node) {
  std::vector<std::vector<Access>> inputs(node.inputs.size());
  for (size_t input = 0; input < inputs.size(); ++input) {
    for (size_t axis = 0; node.has_input(input) && axis < node.output()->rank(); ++axis) {
      inputs[input].push_back(node.access(input, axis));
    }
  }
  return inputs;
}

std::vector<std::string> cpu_kernels_of(Graph graph, const std::vector<Tensor>& inputs) {
  const std::unique_ptr<Backend> cpu = open_backend({});
  ThreadPool pool(1);
  Session session(compile(std::move(graph), *cpu), pool);
  Trace trace;
  session.run(std::vector<TensorView>(inputs.begin(), inputs.end()), {.trace = &trace});
  std::vector<std::string> kernels;
  for (const TraceEvent& event : trace.events) {
    if (event.kernel != "none") add_once(kernels, event.kernel);
  }
  // Beside a heavier kernel, this one only changes the layout.
  if (kernels.size() > 1) std::erase(kernels, "pointwise");
  return kernels;
}

// Throws if the operator refuses these operands or attributes.
SampleNode run_sample(const OpDef& op, const Operands& operands, const Attributes& attributes) {
  Graph graph(standard_ops());
  Builder builder(graph);
  SourceNode source = {.attributes = attributes, .output_count = op.outputs.min};
  if (attributes.has("split")) source.output_count = attributes.dims("split").size();
  std::vector<Tensor> inputs;
  std::string types;
  for (const Operand& operand : operands) {
    const Tensor tensor = operand.make();
    types += (types.empty() ? "" : ", ") + tensor.describe();
    if (!operand.is_constant) inputs.push_back(tensor);
    source.inputs.push_back(operand.is_constant
                                ? builder.constant(tensor)
                                : graph.add_input("", operand.dtype, to_dims(operand.shape)));
  }
  for (Value* output : builder.add_source(op, source)) {
    if (output != nullptr) graph.add_output("", output);
  }

  SampleNode sample = {fmt::format("{}({})", op.name, types)};
  const std::vector<Node*> nodes = graph.nodes();
  for (const Node* node : nodes) add_once(sample.expansion, node->op->name);
  if (nodes.size() == 1) sample.access = access_of(*nodes.front());
  sample.cpu_kernels = cpu_kernels_of(std::move(graph), inputs);
  return sample;
}

}  // namespace

std::optional<SampleNode> try_sample_node(const OpDef& op) {
  // Only passes know what an internal operator needs, and only files hold sequences and subgraphs.
  if (op.internal || op.takes_containers) return std::nullopt;
  // A Sum of one tensor leaves no work, which says little about Sum.
  std::optional<SampleNode> idle;
  for (const Operands& operands : usual_operands(op)) {
    for (const Attributes& attributes : usual_attributes()) {
      if (!fits(op, operands.size(), attributes)) continue;
      try {
        SampleNode sample = run_sample(op, operands, attributes);
        if (!sample.cpu_kernels.empty()) return sample;
        if (!idle) idle = std::move(sample);
      } catch (const Error&) {
        continue;  // the next may suit it
      }
    }
  }
  return idle;
}

}  // namespace linnet
