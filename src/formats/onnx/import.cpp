#include "formats/onnx/import.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "formats/onnx/translator.h"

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

std::vector<std::string> version_warnings(std::string_view name, const ModelProto& model) {
  std::vector<std::string> warnings;
  const auto warn_if_newer = [&](std::string_view what, int64_t version, int64_t newest) {
    if (version <= newest) return;
    warnings.push_back(fmt::format("{}: {} {} is newer than Linnet knows, so it is read as {}",
                                   name, what, version, newest));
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

// A model's messages, checked as far as they can be without building a graph.
class Importer {
 public:
  Importer(const Storage& storage, const OpSet& ops)
      : storage_(storage), file_(ModelFile::parse(storage.bytes)), library_(file_) {
    check_operators(file_.graph, library_, ops);
    if (file_.graph.outputs.empty()) fail(ErrorCode::kModel, "the model has no outputs");
    library_.wiring_of(file_.graph);  // so that its faults show even if no graph can be built yet
  }

  ImportedModel declare(std::string_view name) const {
    ImportedModel model = {.inputs = declare_inputs(file_.graph),
                           .warnings = version_warnings(name, file_.model)};
    for (const ValueInfoProto& output : file_.graph.outputs) {
      model.outputs.push_back(declare_output(output));
    }
    return model;
  }

  Values add_to(Builder& builder, const std::map<std::string, Value*>& inputs,
                std::string_view prefix, int64_t first_index) {
    TensorReader tensors(storage_);
    Translation translation = {file_, library_, tensors, std::string(prefix), first_index};
    Translator translator(translation, builder);
    for (const DeclaredPort& port : declare_inputs(file_.graph)) {
      const auto given = inputs.find(port.name);
      if (given != inputs.end()) {
        translator.bind(port.name, given->second);
      } else if (!port.has_default) {
        fail(ErrorCode::kModel, "nothing gives its input '{}'", port.name);
      }
    }
    return translator.translate();
  }

 private:
  const Storage& storage_;
  ModelFile file_;
  Library library_;
};

template <typename Work>
auto with_importer(const std::string& name, const Storage& storage, const OpSet& ops,
                   const Work& work) {
  try {
    Importer importer(storage, ops);
    auto result = work(importer);
    if (storage.file) storage.file->release_pages();
    return result;
  } catch (const Error& error) {
    if (storage.host) storage.host->check();  // damage explains more than its consequences do
    throw error.within(name);
  }
}

}  // namespace
}  // namespace onnx

std::shared_ptr<const OnnxSource> OnnxSource::from_file(const std::filesystem::path& path) {
  auto file = std::make_shared<const MappedFile>(path);
  return std::make_shared<OnnxSource>(path.string(), onnx::Storage::of(path, std::move(file)));
}

std::shared_ptr<const OnnxSource> OnnxSource::borrowing(std::string name, std::string_view bytes,
                                                        std::shared_ptr<const void> owner) {
  return std::make_shared<OnnxSource>(std::move(name),
                                      onnx::Storage{.bytes = bytes, .owner = std::move(owner)});
}

std::shared_ptr<const OnnxSource> OnnxSource::copying(std::string name, std::string_view bytes) {
  auto copy = std::make_shared<const std::string>(bytes);
  return borrowing(std::move(name), *copy, copy);
}

std::string OnnxSource::identity() const {
  if (storage_.host) return storage_.host->identity();
  const std::string stamp = storage_.file ? storage_.file->stamp() : "";
  // The path decides where external data is found.
  return stamp.empty()
             ? ""
             : fmt::format("onnx {} {}", stamp, std::filesystem::absolute(storage_.path).string());
}

ImportedModel OnnxSource::import(const ImportRequest& request) const {
  ImportedModel imported =
      onnx::with_importer(name_, storage_, request.ops, [&](onnx::Importer& importer) {
        ImportedModel model = importer.declare(name_);
        build_graph(model, request, [&](Builder& builder, const Values& inputs) {
          std::map<std::string, Value*> named;
          for (Value* input : inputs) named[input->name] = input;
          return importer.add_to(builder, named, "", 0);
        });
        return model;
      });
  if (storage_.host) storage_.host->check();
  return imported;
}

ImportedModel OnnxSource::declare(const OpSet& ops) const {
  return onnx::with_importer(name_, storage_, ops, [&](const onnx::Importer& importer) {
    return importer.declare(name_);
  });
}

Values OnnxSource::add_to(Builder& builder, const std::map<std::string, Value*>& inputs,
                          std::string_view prefix, int64_t first_index) const {
  Values outputs =
      onnx::with_importer(name_, storage_, builder.ops(), [&](onnx::Importer& importer) {
        return importer.add_to(builder, inputs, prefix, first_index);
      });
  if (storage_.host) storage_.host->check();
  return outputs;
}

ImportedModel import_onnx(const std::filesystem::path& path, const OpSet& ops,
                          std::span<const NamedTensor> known, std::span<const Tensor> answers) {
  return OnnxSource::from_file(path)->import({ops, known, answers});
}

}  // namespace linnet
