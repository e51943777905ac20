#include "formats/onnx/import.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "formats/onnx/answers.h"
#include "formats/onnx/translator.h"
#include "ir/outline.h"

namespace linnet {
namespace onnx {
namespace {

constexpr int64_t kNewestIrVersion = 14;
constexpr int64_t kNewestOpset = 29;

// Those of subgraphs and functions may be in a branch that is never imported.
void check_operators(const GraphProto& graph, const Library& library, const OpSet& ops) {
  const auto is_known = [&](const auto& entry) { return find_operator(ops, entry.first); };
  if (std::ranges::all_of(library.operator_counts(), is_known)) return;
  for (const NodeProto& node : graph.nodes) {
    if (library.function_called_by(node) != nullptr) continue;
    if (find_operator(ops, node.qualified_type()) == nullptr)
      refuse_unknown_operators(library, ops);
  }
}

std::vector<std::string> version_warnings(const std::filesystem::path& path,
                                          const ModelProto& model) {
  std::vector<std::string> warnings;
  const auto warn_if_newer = [&](std::string_view what, int64_t version, int64_t newest) {
    if (version <= newest) return;
    warnings.push_back(fmt::format("{}: {} {} is newer than Linnet knows, so it is read as {}",
                                   path.string(), what, version, newest));
  };
  warn_if_newer("IR version", model.ir_version, kNewestIrVersion);
  for (const OpsetProto& opset : model.opsets) {
    if (opset.domain.empty()) warn_if_newer("opset", opset.version, kNewestOpset);
  }
  return warnings;
}

std::vector<DeclaredPort> declare_inputs(const GraphProto& graph) {
  std::vector<DeclaredPort> inputs;
  for (const ValueInfoProto& input : graph.inputs) {
    try {
      inputs.push_back(declare_input(input));
    } catch (const Error& error) {
      throw error.within(fmt::format("input '{}'", input.name));
    }
  }
  // One of a type that cannot be given is just an initializer.
  for (const ValueInfoProto& input : graph.defaulted_inputs) {
    const std::optional<DType> dtype = dtype_from_onnx(input.data_type);
    if (!dtype || input.name.empty() || !input.container.empty()) continue;
    inputs.push_back({std::string(input.name), *dtype, input.shape, Container::kNone, true});
  }
  return inputs;
}

void add_inputs(std::span<const DeclaredPort> ports, Graph& graph, Translator& translator) {
  std::map<std::string_view, Dim> named_sizes;
  for (const DeclaredPort& port : ports) {
    Value* input = graph.add_input(port.name, port.dtype, {});
    translator.bind(port.name, input);
    if (port.container != Container::kNone) {
      input->container = std::make_shared<const Outline>(outline_of(port));
      continue;
    }
    for (const DeclaredSize& size : port.shape.sizes) {
      if (size.fixed) {
        input->shape.emplace_back(*size.fixed);
      } else if (size.name.empty()) {
        input->shape.push_back(
            graph.symbols().add_size(fmt::format("{}.{}", port.name, input->rank())));
      } else {
        const auto [entry, is_new] = named_sizes.try_emplace(size.name);
        if (is_new) entry->second = graph.symbols().add_size(size.name);
        input->shape.push_back(entry->second);
      }
    }
  }
}

// A loop may turn an optional into its element, or keep it, depending on whether it ever runs.
Value* as_declared(Builder& builder, Value* value, const DeclaredPort& port) {
  if (!is_optional(port.container) || is_optional(container_of(*value))) return value;
  return builder.add("Optional", {value});
}

void add_graph(Translation& translation, std::span<const DeclaredPort> inputs,
               std::span<const Tensor> answers, Graph graph, ImportedModel& model) {
  AnsweringBuilder builder(graph, answers);
  Translator translator(translation, builder);
  add_inputs(inputs, graph, translator);
  try {
    const Values outputs = translator.translate();
    for (size_t index = 0; index < outputs.size(); ++index) {
      DeclaredPort& port = model.outputs[index];
      Value* output = as_declared(builder, outputs[index], port);
      graph.add_output(port.name, output);
      port.dtype = output->dtype;
      port.container = container_of(*output);
    }
  } catch (const Unanswered& unanswered) {
    model.undecided = unanswered.what;
    graph.add_output(unanswered.what, unanswered.value);
  }
  graph.sweep();
  (model.undecided.empty() ? model.graph : model.question) = std::move(graph);
}

ImportedModel import_file(const std::filesystem::path& path, const ModelFile& file,
                          const OpSet& ops, std::span<const NamedTensor> known,
                          std::span<const Tensor> answers) {
  Library library(file);
  check_operators(file.graph, library, ops);
  if (file.graph.outputs.empty()) fail(ErrorCode::kModel, "the model has no outputs");
  library.wiring_of(file.graph);  // so that its faults show even if no graph can be built yet

  ImportedModel model = {.inputs = declare_inputs(file.graph),
                         .warnings = version_warnings(path, file.model)};
  for (const ValueInfoProto& output : file.graph.outputs) {
    model.outputs.push_back(declare_output(output));
  }
  const std::vector<DeclaredPort> inputs = inputs_for(model.inputs, known);
  for (const DeclaredPort& input : inputs) {
    if (input.container != Container::kNone || input.shape.has_rank) continue;
    model.undecided = fmt::format("the rank of the input '{}'", input.name);
    return model;
  }
  TensorReader tensors(path, file.mapping);
  Translation translation = {file, library, tensors};
  add_graph(translation, inputs, answers, Graph(ops), model);
  return model;
}

}  // namespace
}  // namespace onnx

ImportedModel import_onnx(const std::filesystem::path& path, const OpSet& ops,
                          std::span<const NamedTensor> known, std::span<const Tensor> answers) {
  const onnx::ModelFile file = onnx::ModelFile::open(path);
  try {
    ImportedModel model = onnx::import_file(path, file, ops, known, answers);
    file.mapping->release_pages();
    return model;
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace linnet
