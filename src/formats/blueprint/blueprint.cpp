#include "formats/blueprint/blueprint.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/convert.h"
#include "formats/blueprint/key_order.h"
#include "formats/blueprint/operators.h"
#include "formats/identity.h"
#include "formats/safetensors.h"

namespace linnet::blueprint {
namespace {

namespace fs = std::filesystem;
using Origin = TensorInfo::Origin;

constexpr size_t kMaxShapeRank = 8;
constexpr int64_t kMaxSize = int64_t{1} << 28;
constexpr std::string_view kConfigEnding = "_config.json";
constexpr std::string_view kWeightsEnding = "_weights.safetensors";

constexpr std::array<std::pair<std::string_view, DType>, 6> kInputTypes = {{
    {"float32", DType::kF32},
    {"float16", DType::kF16},
    {"int32", DType::kI32},
    {"int64", DType::kI64},
    {"int8", DType::kI8},
    {"uint8", DType::kU8},
}};

bool is_file(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_regular_file(path, unreadable);
}

// By names alone.
std::optional<Files> files_named_by(const fs::path& file) {
  const std::string name = file.filename().string();
  const fs::path folder = file.parent_path();
  if (name == "config.json" || name == "model.safetensors") {
    return Files{folder / "config.json", folder / "model.safetensors"};
  }
  for (const std::string_view ending : {kConfigEnding, kWeightsEnding}) {
    if (!name.ends_with(ending)) continue;
    const std::string stem = name.substr(0, name.size() - ending.size());
    return Files{folder / (stem + std::string(kConfigEnding)),
                 folder / (stem + std::string(kWeightsEnding))};
  }
  return std::nullopt;
}

std::optional<Files> files_in(const fs::path& folder) {
  if (is_file(folder / "config.json")) return files_named_by(folder / "config.json");
  std::optional<Files> found;
  std::error_code unreadable;
  for (const fs::path& path : fs::directory_iterator(folder, unreadable)) {
    if (!path.filename().string().ends_with(kWeightsEnding)) continue;
    if (found) {
      fail(ErrorCode::kInvalidArgument, "{} holds several blueprints; name one, as in {}",
           folder.string(), path.string());
    }
    found = files_named_by(path);
  }
  return found;
}

Shape read_shape(const JsonField& field) {
  if (!field.is_list()) field.reject("a list of sizes");
  const std::vector<JsonField> sizes = field.elements();
  if (sizes.size() > kMaxShapeRank) field.reject("a list of at most 8 sizes");
  Shape shape;
  for (const JsonField& size : sizes) {
    if (size.dump() == "0") {
      size.reject("above 0, which marks a size that was not resolved; export with fixed shapes");
    }
    shape.push_back(size.integer(1, kMaxSize));
  }
  shape.checked_elements();
  return shape;
}

DType read_dtype(const JsonField& field) {
  if (!field.present()) return DType::kF32;
  for (const auto& [name, dtype] : kInputTypes) {
    if (name == field.text()) return dtype;
  }
  field.reject("float32, float16, int32, int64, int8 or uint8");
}

class Reader {
 public:
  Reader(Blueprint& blueprint, const Files& files)
      : blueprint_(blueprint), weights_name_(files.weights.filename()) {
    if (files.weights.archive() == nullptr && !files.weights.exists()) return;
    WeightFiles weights = WeightFiles::of_file(files.weights);
    constants_ = std::move(weights.tensors);
    weights_identity_ = std::move(weights.identity);
  }

  const std::string& weights_identity() const { return weights_identity_; }

  void read(const JsonField& config, KeyOrder order) {
    if (config["format"].is_text()) blueprint_.format = config["format"].text();
    if (blueprint_.format.starts_with("volvox-graph/")) {
      fail(ErrorCode::kNotImplemented,
           "it is a graph of a later VolvoxAI, not a blueprint; export the model to ONNX");
    }
    if (!config["inputs"].is_object()) config["inputs"].reject("an object");
    for (const std::string& name : order["inputs"]) add_input(name, config["inputs"][name]);

    const std::vector<JsonField> nodes = config["nodes"].elements();
    if (nodes.empty()) config["nodes"].reject("a list of one or more nodes");
    for (const JsonField& node : nodes) {
      NodeInfo info = {.index = blueprint_.nodes.size(), .params = node};
      try {
        if (!node.is_object()) node.called("it").reject("an object");
        read_node(node.called(""), info);
      } catch (const Error& error) {
        throw error.within(blueprint_.label(info));
      }
      blueprint_.nodes.push_back(std::move(info));
    }

    const JsonField outputs = config["outputs"];
    if (outputs.keys().empty()) return add_unconsumed_results();
    for (const std::string& name : order["outputs"]) {
      blueprint_.outputs.push_back({look_up(outputs[name].text(), "an output"), name});
    }
  }

 private:
  TensorId add(TensorInfo tensor) {
    blueprint_.tensors.push_back(std::move(tensor));
    return blueprint_.tensors.size() - 1;
  }

  void define(TensorId id) {
    const auto [entry, is_new] = ids_.try_emplace(blueprint_.tensors[id].name, id);
    if (!is_new) blueprint_.tensors[std::exchange(entry->second, id)].is_overwritten = true;
  }

  TensorId look_up(const std::string& name, std::string_view reader) {
    if (const auto found = ids_.find(name); found != ids_.end()) return found->second;
    if (!constants_ || !constants_->contains(name)) {
      fail(ErrorCode::kModel, "{} is '{:.200}', which is no input or earlier result, and {} {}",
           reader, name, constants_ ? "is not in" : "there is no", weights_name_);
    }
    const Constant& constant = constants_->at(name);
    if (constant.shape().elements() == 0) {
      fail(ErrorCode::kModel, "the constant '{:.200}' has no elements", name);
    }
    define(add({name, Origin::kConstant, constant.shape(), constant.dtype(), constant}));
    return ids_.at(name);
  }

  void add_input(const std::string& name, const JsonField& input) {
    const TensorId id =
        add({name, Origin::kInput, read_shape(input["shape"]), read_dtype(input["dtype"])});
    define(id);
    const JsonField source = input["source_name"];
    blueprint_.inputs.push_back({id, source.is_text() ? source.text() : ""});
  }

  void read_node(const JsonField& node, NodeInfo& info) {
    info.type = (node["opType"].present() ? node["opType"] : node["op"]).text();
    info.params = node["params"];
    const std::vector<std::string> ports = node["outputs"].keys();
    if (ports.empty()) node["outputs"].reject("an object that names the result");
    for (const std::string& port : ports) {
      info.outputs.push_back(add({node["outputs"][port].text()}));
      blueprint_.tensors.back().shape = read_shape(node["outputs_shape"][port]);
    }
    info.op = &operator_named(info.type);
    if (ports.size() > 1 && info.type != "Split") node["outputs"].reject("one tensor");
    if (info.params.present() && !info.params.is_object()) info.params.reject("an object");

    for (const std::string& port : node["inputs"].keys()) {
      const JsonField name = node["inputs"][port];
      // Exporters mark an optional port that is left out in both of these ways.
      if (!name.present() || name.text().empty()) continue;
      info.inputs[port] = look_up(name.text(), fmt::format("its port '{:.40}'", port));
    }
    for (const TensorId id : info.outputs) define(id);
  }

  void add_unconsumed_results() {
    std::vector<bool> is_consumed(blueprint_.tensors.size());
    for (const NodeInfo& node : blueprint_.nodes) {
      for (const auto& [port, id] : node.inputs) is_consumed[id] = true;
    }
    for (const NodeInfo& node : blueprint_.nodes) {
      for (const TensorId id : node.outputs) {
        if (!is_consumed[id] && !blueprint_.tensors[id].is_overwritten) {
          blueprint_.outputs.push_back({id});
        }
      }
    }
  }

  Blueprint& blueprint_;
  std::string weights_name_;
  std::string weights_identity_ = "no weights";
  std::optional<NamedConstants> constants_;  // absent if their file is
  std::map<std::string, TensorId> ids_;
};

}  // namespace

std::optional<TensorId> NodeInfo::find(std::string_view port) const {
  auto found = inputs.find(port);
  if (found == inputs.end() && port == "input") found = inputs.find("x");
  if (found == inputs.end() && port == "input") found = inputs.find("data");
  return found != inputs.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<Files> Files::find(const fs::path& path) {
  std::error_code absent;
  const std::optional<Files> files = fs::is_directory(path, absent) ? files_in(path)
                                     : is_file(path)                ? files_named_by(path)
                                                                    : std::nullopt;
  if (!files || !is_file(files->config.string())) return std::nullopt;
  const bool is_blueprint = read_json_file(files->config, [](const JsonField& config) {
    if (!config.is_object()) config.called("the document").reject("an object");
    return config["nodes"].present() ||
           (config["inputs"].present() && !config["model_type"].present());
  });
  return is_blueprint ? files : std::nullopt;
}

ModelPath Files::folder() const {
  return config.parent().string().empty() ? fs::path(".") : config.parent();
}

std::shared_ptr<const Blueprint> Blueprint::read(const Files& files) {
  auto blueprint = std::make_shared<Blueprint>(Blueprint{files.config.string()});
  Reader reader(*blueprint, files);
  const FileContent content = files.config.read();
  blueprint->folder = files.folder();
  blueprint->identity =
      joined_identity({"blueprint", std::string(content.text()), reader.weights_identity()});
  try {
    const JsonField config = JsonField::parse(content.text());
    reader.read(config, read_key_order(content.text()));
    blueprint->squares_are_depth_first = are_most_dense_weights_depth_first(*blueprint);
    spread_codes(*blueprint);
  } catch (const Error& error) {
    throw error.within(blueprint->name);
  }
  return blueprint;
}

std::string Blueprint::label(const NodeInfo& node) const {
  if (node.type.empty()) return fmt::format("node {}", node.index);
  if (node.outputs.empty()) return fmt::format("node {} ({:.40})", node.index, node.type);
  return fmt::format("node {} ({:.40} '{:.200}')", node.index, node.type,
                     tensors[node.outputs[0]].name);
}

std::optional<TensorId> Blueprint::find_input(std::string_view tensor_name) const {
  for (const Terminal& input : inputs) {
    if (tensors[input.tensor].name == tensor_name) return input.tensor;
  }
  return std::nullopt;
}

Tensor counting(DType dtype, const Shape& shape) {
  const Tensor numbers(DType::kI64, shape);
  std::iota(numbers.as<int64_t>(), numbers.as<int64_t>() + numbers.elements(), 0);
  Tensor result(dtype, shape);
  convert(DType::kI64, numbers.data, 1, dtype, result.data, result.elements());
  return result;
}

}  // namespace linnet::blueprint
