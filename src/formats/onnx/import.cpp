#include "formats/onnx/import.h"

#include <algorithm>

#include "base/error.h"
#include "formats/onnx/model_file.h"
#include "formats/onnx/translator.h"

namespace linnet {
namespace onnx {
namespace {

constexpr int64_t kNewestIrVersion = 14;
constexpr int64_t kNewestOpset = 29;

int64_t default_opset(const ModelProto& model, const GraphProto& graph) {
  for (const OpsetProto& opset : model.opsets) {
    if (opset.domain.empty() && opset.version >= 1) return opset.version;
  }
  const bool is_used =
      std::ranges::any_of(graph.nodes, [](const NodeProto& node) { return node.domain.empty(); });
  if (model.opsets.empty() || !is_used) return 1;  // the oldest files state none
  fail(ErrorCode::kModel, "it states no version of ONNX's own operator set; export it again");
}

void check_operators(const GraphProto& graph, const OpSet& ops) {
  std::string unknown;
  int count = 0;
  for (const auto& [type, uses] : count_operators(graph)) {
    if (find_operator(ops, type) == nullptr) unknown += (count++ > 0 ? ", " : "") + type;
  }
  if (count > 0) {
    fail(ErrorCode::kNotImplemented, "it uses {} that Linnet does not support: {}",
         count == 1 ? "an operator" : "operators", unknown);
  }
}

void check_is_tensor(const ValueInfoProto& info) {
  if (!info.container.empty()) {
    fail(ErrorCode::kNotImplemented, "its type is '{}', but only dense tensors are supported",
         info.container);
  }
}

DeclaredTensor declare_input(const ValueInfoProto& input) {
  try {
    check_is_tensor(input);
    Shape smallest;
    for (const DeclaredSize& size : input.shape.sizes) smallest.push_back(size.fixed.value_or(1));
    smallest.checked_elements();
    return {std::string(input.name), supported_dtype(input.data_type), input.shape.to_string()};
  } catch (const Error& error) {
    throw error.within(fmt::format("input '{}'", input.name));
  }
}

// The type may be missing or stale: the graph's replaces it.
DeclaredTensor declare_output(const ValueInfoProto& output) {
  try {
    check_is_tensor(output);
    const DType dtype = output.data_type == 0 ? DType::kF32 : supported_dtype(output.data_type);
    return {std::string(output.name), dtype, output.shape.to_string()};
  } catch (const Error& error) {
    throw error.within(fmt::format("output '{}'", output.name));
  }
}

std::vector<InputBinding> bind_inputs(const GraphProto& graph, std::span<const NamedTensor> known) {
  std::vector<InputBinding> bindings;
  for (const ValueInfoProto& input : graph.inputs) {
    const auto given = std::find_if(known.begin(), known.end(), [&](const NamedTensor& candidate) {
      return candidate.name == input.name;
    });
    bindings.push_back({input.shape.has_rank ? Need::kNothing : Need::kShape,
                        given == known.end() ? nullptr : &given->tensor});
  }
  return bindings;
}

// Whether everything needed is known. What is built into the graph is checked here, since the
// graph cannot tell what the file declared.
bool needs_are_met(const GraphProto& graph, std::span<const InputBinding> bindings) {
  for (size_t index = 0; index < bindings.size(); ++index) {
    const auto [need, tensor] = bindings[index];
    if (need == Need::kNothing) continue;
    if (tensor == nullptr) return false;
    const ValueInfoProto& input = graph.inputs[index];
    if (onnx_code(tensor->dtype) != input.data_type || !input.shape.admits(tensor->shape)) {
      fail(ErrorCode::kInvalidArgument, "the input '{}' must be {}{}, not {}", input.name,
           data_type_name(input.data_type), input.shape.to_string(), tensor->describe());
    }
  }
  return true;
}

ImportedModel import_file(const std::filesystem::path& path, const ModelFile& file,
                          const OpSet& ops, std::span<const NamedTensor> known) {
  const GraphProto& source = file.graph;
  check_operators(source, ops);
  if (source.has_sparse_initializers) {
    fail(ErrorCode::kNotImplemented, "sparse initializers are not supported; export dense ones");
  }
  if (source.outputs.empty()) fail(ErrorCode::kModel, "the model has no outputs");
  const int64_t opset = default_opset(file.model, source);
  const Wiring wiring = Wiring::of(source);

  ImportedModel model;
  for (const ValueInfoProto& input : source.inputs) model.inputs.push_back(declare_input(input));
  for (const ValueInfoProto& output : source.outputs) {
    model.outputs.push_back(declare_output(output));
  }
  const auto warn_if_newer = [&](std::string_view what, int64_t version, int64_t newest) {
    if (version <= newest) return;
    model.warnings.push_back(
        fmt::format("{}: {} {} is newer than Linnet knows, so it is read as {}", path.string(),
                    what, version, newest));
  };
  warn_if_newer("IR version", file.model.ir_version, kNewestIrVersion);
  warn_if_newer("opset", opset, kNewestOpset);

  // Each attempt that fails raises a need, so this ends.
  TensorReader tensors(path, file.mapping);
  std::vector<InputBinding> bindings = bind_inputs(source, known);
  while (!model.graph && needs_are_met(source, bindings)) {
    Graph& graph = model.graph.emplace(ops);
    if (!Translator(source, wiring, file.model.opsets, tensors, bindings, graph).translate()) {
      model.graph.reset();
      continue;
    }
    for (size_t index = 0; index < model.outputs.size(); ++index) {
      model.outputs[index].dtype = graph.outputs()[index].value->dtype;
    }
  }
  for (size_t index = 0; index < bindings.size(); ++index) {
    const Need need = bindings[index].need;
    if (need != Need::kNothing) {
      model.needed.push_back({model.inputs[index].name, need == Need::kElements});
    }
  }
  return model;
}

}  // namespace
}  // namespace onnx

ImportedModel import_onnx(const std::filesystem::path& path, const OpSet& ops,
                          std::span<const NamedTensor> known) {
  const onnx::ModelFile file = onnx::ModelFile::open(path);
  try {
    ImportedModel model = onnx::import_file(path, file, ops, known);
    file.mapping->release_pages();
    return model;
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace linnet
