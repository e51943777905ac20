#include "tasks/speech/staged_voice.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/json_field.h"
#include "base/suggest.h"
#include "formats/identity.h"
#include "formats/lef/source.h"
#include "formats/onnx/external_path.h"
#include "formats/onnx/import.h"
#include "formats/onnx/library.h"
#include "formats/onnx/model_file.h"
#include "formats/onnx/signature.h"
#include "formats/packed_folder.h"
#include "formats/tensor_file.h"
#include "hub/resolve.h"
#include "ops/common/expr.h"
#include "tasks/speech/staged_glue.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;
using Kind = VoiceStage::Kind;
using ops::Expr;

// Part of the manifest's format: a stored voice must keep its meaning.
constexpr int64_t kOpset = 23;

// A node's number gives it its noise. Operator stages take the first block of numbers, and each
// model a block of its own.
constexpr int64_t kNumbersPerBlock = 4 * onnx::kMaxNodes;

// A stage with its file, if it has one.
struct OpenStage : VoiceStage {
  std::shared_ptr<const OnnxSource> model;
  std::optional<Tensor> constant;
};

struct Wire {
  std::string name;  // of the output; a stage's only output needs none
  Value* value = nullptr;
  // The engine's wires and constants have no type or rank of their own that a stage could know.
  bool adapts = false;
};

template <typename Named>
std::string mend_for(const std::string& name, const std::vector<Named>& known,
                     std::string_view what) {
  std::vector<std::string> names;
  for (const Named& each : known) names.push_back(each.name);
  std::string suggestion = did_you_mean(name, names);
  if (!suggestion.empty()) return suggestion;
  return names.empty() ? "it has none" : fmt::format("its {} are {}", what, fmt::join(names, ", "));
}

bool converts(DType from, DType to) {
  return (is_integer(from) && is_integer(to)) ||
         ((is_integer(from) || is_float(from)) && is_float(to));
}

// Converts numbers, and adds or drops leading axes of size 1, as far as that gives the port's form.
Expr adapted(Expr value, const DeclaredPort& port) {
  if (converts(value->dtype, port.dtype)) value = value.cast(port.dtype);
  if (!port.shape.has_rank) return value;
  const size_t rank = port.shape.sizes.size();
  Dims shape = value->shape;
  while (shape.size() > rank && shape.front() == 1) shape.erase(shape.begin());
  while (shape.size() < rank) shape.insert(shape.begin(), Dim(1));
  return value.reshape(std::move(shape));
}

// The type in which a pointwise operator computes: that of its first operand with a type of its
// own, or else float32 if any is a float.
std::optional<DType> type_to_compute_in(const std::vector<Wire>& operands) {
  std::optional<DType> type;
  for (const Wire& operand : operands) {
    if (operand.value == nullptr || operand.value->dtype == DType::kBool) continue;
    if (!operand.adapts) return operand.value->dtype;
    if (is_float(operand.value->dtype)) type = DType::kF32;
  }
  return type;
}

// Adds the stages to one graph.
class Assembler {
 public:
  // `inputs` are those of a Piper voice, in its order.
  Assembler(Builder& builder, const Values& inputs, int sample_rate)
      : builder_(builder), sample_rate_(sample_rate) {
    builder_.set_name("scales");
    const Expr scales(builder_, inputs[2]);
    supply(kIdsWire, inputs[0]);
    supply(kLengthWire, inputs[1]);
    supply(kScalesWire, scales);
    for (size_t index = 0; index < kScaleWires.size(); ++index) {
      supply(kScaleWires[index], scales.slice(0, static_cast<int64_t>(index), 1));
    }
    supply(kSpeedWire, scales.slice(0, 1, 1).apply("Reciprocal"));
    if (inputs.size() > 3) supply(kSpeakerWire, inputs[3]);
  }

  // Adds the model's warnings to `warnings`.
  void add(const OpenStage& stage, std::vector<std::string>& warnings) {
    builder_.set_name(stage.name);
    try {
      switch (stage.kind) {
        case Kind::kModel:
          outputs_[stage.name] = add_model(stage, warnings);
          break;
        case Kind::kOperator:
          outputs_[stage.name] = {{.value = add_operator(stage)}};
          break;
        case Kind::kConstant:
          outputs_[stage.name] = {constant(*stage.constant)};
          break;
      }
    } catch (const Error& error) {
      throw error.within(fmt::format("stage '{}'", stage.name));
    }
  }

  // As [1, 1, 1, samples].
  Value* audio(const WireName& name) {
    builder_.set_name("audio");
    try {
      const Expr samples(builder_, find(name).value);
      const auto is_open = [](const Dim& size) { return !size.is_constant(); };
      const auto is_long = [](const Dim& size) { return size.constant().value_or(1) != 1; };
      const Dims& shape = samples->shape;
      const bool is_mono =
          std::ranges::count_if(shape, is_long) + (std::ranges::any_of(shape, is_open) ? 1 : 0) ==
          1;
      if (!is_float(samples->dtype) || samples->container || !is_mono) {
        fail(ErrorCode::kModel, "the wire '{}' is {}, not floats along one axis; end in a vocoder",
             name.text, describe(samples));
      }
      const Dim length = *std::ranges::find_if(shape.rbegin(), shape.rend(),
                                               [](const Dim& size) { return size != 1; });
      builder_.require_equal(product(shape), length, "the audio has more than one channel");
      return samples.cast(DType::kF32).reshape({1, 1, 1, length});
    } catch (const Error& error) {
      throw error.within("audio");
    }
  }

 private:
  void supply(std::string_view name, Value* value) {
    outputs_[std::string(name)] = {{.value = value, .adapts = true}};
  }

  Wire constant(const Tensor& tensor) {
    return {.value = builder_.constant(tensor), .adapts = true};
  }

  std::string describe(const Value* value) const {
    if (value->container) return "a sequence or an optional";
    return fmt::format("{}{}", name_of(value->dtype), builder_.symbols().to_string(value->shape));
  }

  const Wire& find(const WireName& name) const {
    const std::vector<Wire>& outputs = outputs_.at(name.stage());
    const std::optional<std::string> output = name.output();
    if (!output && outputs.size() == 1) return outputs.front();
    if (!output) {
      fail(ErrorCode::kModel, "the wire '{0}' could be any of {1} outputs; name one, as in {0}.{2}",
           name.text, outputs.size(), outputs.front().name);
    }
    if (outputs.front().name.empty()) {
      fail(ErrorCode::kModel, "there is no wire '{}'; write just '{}'", name.text, name.stage());
    }
    const auto found = std::ranges::find(outputs, *output, &Wire::name);
    if (found != outputs.end()) return *found;
    fail(ErrorCode::kModel, "there is no wire '{}', as stage '{}' has no such output; {}",
         name.text, name.stage(), mend_for(*output, outputs, "outputs"));
  }

  Wire wire_for(const StageOperand& operand) {
    if (operand.wire) return find(*operand.wire);
    return operand.literal ? constant(*operand.literal) : Wire{};
  }

  Value* connect(const StageOperand& operand, const DeclaredPort& port) {
    const Wire wire = wire_for(operand);
    Value* value = wire.adapts ? adapted({builder_, wire.value}, port) : wire.value;
    const std::string mismatch = fmt::format(
        "the input '{}' takes {}{}, but {} is {}", port.name, name_of(port.dtype),
        port.shape.to_string(),
        operand.wire ? "the wire '" + operand.wire->text + "'" : "its value", describe(wire.value));
    const auto refuse = [&](std::string_view mend) {
      fail(ErrorCode::kModel, "{}; {}", mismatch, mend);
    };
    if (port.container != Container::kNone || value->container) refuse("wires carry only tensors");
    if (value->dtype != port.dtype) refuse("put a Cast between them");
    if (!port.shape.has_rank) return value;
    if (value->rank() != port.shape.sizes.size()) refuse("put a Squeeze or Unsqueeze between them");
    for (size_t axis = 0; axis < value->rank(); ++axis) {
      const std::optional<int64_t> fixed = port.shape.sizes[axis].fixed;
      if (!fixed) continue;
      const Dim& size = value->shape[axis];
      // Where an open size meets a fixed one and the other way round, two axes are swapped.
      if (size.is_constant() ? size != *fixed : is_transposed(*value, port, axis)) {
        refuse("check the order of its axes, which a Transpose changes");
      }
      builder_.require_equal(size, *fixed, mismatch);
    }
    return value;
  }

  static bool is_transposed(const Value& value, const DeclaredPort& port, size_t axis) {
    const int64_t wanted = *port.shape.sizes[axis].fixed;
    for (size_t other = 0; other < value.rank(); ++other) {
      if (wanted > 1 && value.shape[other] == wanted && !port.shape.sizes[other].fixed) return true;
    }
    return false;
  }

  std::vector<Wire> add_model(const OpenStage& stage, std::vector<std::string>& warnings) {
    const ImportedModel declared = stage.model->declare(builder_.ops());
    warnings.insert(warnings.end(), declared.warnings.begin(), declared.warnings.end());
    std::map<std::string, Value*> inputs;
    for (const StageOperand& operand : stage.inputs) {
      const auto port = std::ranges::find(declared.inputs, operand.port, &DeclaredPort::name);
      if (port == declared.inputs.end()) {
        fail(ErrorCode::kModel, "{} has no input '{}'; {}", stage.subject, operand.port,
             mend_for(operand.port, declared.inputs, "inputs"));
      }
      inputs[port->name] = connect(operand, *port);
    }
    for (const DeclaredPort& port : declared.inputs) {
      if (port.has_default || inputs.contains(port.name)) continue;
      fail(ErrorCode::kModel, "the input '{}' ({}{}) has no wire; add it to the stage's inputs",
           port.name, name_of(port.dtype), port.shape.to_string());
    }
    const Values values = stage.model->add_to(builder_, inputs, stage.name + "/",
                                              (stage.number + 1) * kNumbersPerBlock);
    std::vector<Wire> outputs;
    for (size_t index = 0; index < values.size(); ++index) {
      outputs.push_back({declared.outputs[index].name, values[index]});
    }
    return outputs;
  }

  const OpDef& operator_called(const std::string& name) const {
    const OpDef* op = glue_operators().find(name);
    if (op == nullptr) op = onnx::find_operator(builder_.ops(), name);
    if (op != nullptr) return *op;
    std::vector<std::string> names;
    for (const OpSet* set : {&glue_operators(), &builder_.ops()}) {
      for (const OpDef& each : set->all()) {
        if (!each.internal) names.emplace_back(each.name);
      }
    }
    const std::string suggestion = did_you_mean(name, names);
    fail(ErrorCode::kModel, "there is no operator '{}'; {}", name,
         suggestion.empty() ? "`linnet ops` lists ONNX's" : suggestion);
  }

  Values operands_of(const OpenStage& stage, const OpDef& op) {
    std::vector<Wire> wires;
    for (const StageOperand& operand : stage.inputs) wires.push_back(wire_for(operand));
    const bool is_pointwise = op.profile.computation_structures.has(Structure::kPointwise);
    const std::optional<DType> type = is_pointwise ? type_to_compute_in(wires) : std::nullopt;
    Values operands;
    for (const Wire& wire : wires) {
      const bool is_converted = type && wire.adapts && converts(wire.value->dtype, *type);
      operands.push_back(is_converted ? ops::cast(builder_, wire.value, *type) : wire.value);
    }
    while (!operands.empty() && operands.back() == nullptr) operands.pop_back();
    return operands;
  }

  Value* add_operator(const OpenStage& stage) {
    const OpDef& op = operator_called(stage.subject);
    const Values operands = operands_of(stage, op);
    SourceNode source = {.attributes = stage.attributes, .opset = kOpset, .index = stage.number};
    try {
      onnx::check_operands(operands, 1, op);
      for (const auto& entry : stage.attributes.entries()) {
        onnx::check_attribute(entry.first, op, {});
      }
      if (op.find_attribute(kSampleRateAttribute) != nullptr) {
        source.attributes.set(kSampleRateAttribute, int64_t{sample_rate_});
      }
      onnx::set_inputs(builder_, op, operands, source);
      return builder_.add_source(op, source).front();
    } catch (const Error& error) {
      throw error.within(describe_call(stage, operands));
    }
  }

  // "Add('encoder' float32[1, 8], int64[])"
  std::string describe_call(const OpenStage& stage, const Values& operands) const {
    std::vector<std::string> parts;
    for (size_t index = 0; index < operands.size(); ++index) {
      const std::optional<WireName>& wire = stage.inputs[index].wire;
      parts.push_back((wire ? "'" + wire->text + "' " : "") +
                      (operands[index] != nullptr ? describe(operands[index]) : "null"));
    }
    return fmt::format("{}({})", stage.subject, fmt::join(parts, ", "));
  }

  Builder& builder_;
  int sample_rate_;
  std::map<std::string, std::vector<Wire>> outputs_;  // by stage, and the engine's by their names
};

class StagedSource : public ModelSource {
 public:
  StagedSource(fs::path path, const JsonField& root, StagedManifest manifest, int sample_rate,
               std::shared_ptr<const lef::Provider> packed = nullptr)
      : path_(std::move(path)),
        packed_(std::move(packed)),
        document_(root.dump()),
        audio_(manifest.audio),
        has_speaker_(manifest.reads(kSpeakerWire)),
        sample_rate_(sample_rate) {
    for (VoiceStage& stage : manifest.stages)
      open(stages_.emplace_back(OpenStage{std::move(stage)}));
  }

  std::string name() const override { return path_.string(); }

  std::string identity() const override {
    std::vector<std::string> parts = {fmt::format("stages {}", sample_rate_), document_};
    for (const OpenStage& stage : stages_) {
      if (stage.model) parts.push_back(stage.model->identity());
      if (!stage.constant) continue;
      if (stage.constant->dtype == DType::kString) return {};
      parts.push_back(stage.constant->describe() +
                      std::string(stage.constant->as<char>(), stage.constant->byte_size()));
    }
    return joined_identity(parts);
  }

  ImportedModel import(const ImportRequest& request) const override {
    ImportedModel model = {
        .inputs = {{"input", DType::kI64, DeclaredShape::parse("[1, ids]")},
                   {"input_lengths", DType::kI64, DeclaredShape::parse("[1]")},
                   {"scales", DType::kF32, DeclaredShape::parse("[3]")}},
        .outputs = {{"output", DType::kF32, DeclaredShape::parse("[1, 1, 1, samples]")}}};
    if (has_speaker_) model.inputs.push_back({"sid", DType::kI64, DeclaredShape::parse("[1]")});
    try {
      build_graph(model, request, [&](Builder& builder, const Values& inputs) {
        Assembler assembler(builder, inputs, sample_rate_);
        for (const OpenStage& stage : stages_) assembler.add(stage, model.warnings);
        return Values{assembler.audio(audio_)};
      });
    } catch (const Error& error) {
      throw error.within(name());
    }
    if (packed_ != nullptr) packed_->check();
    return model;
  }

 private:
  void open(OpenStage& stage) const {
    try {
      if (packed_ != nullptr && stage.kind != Kind::kOperator && !stage.subject.empty()) {
        open_packed(stage);
      } else if (stage.kind == Kind::kModel) {
        stage.model = OnnxSource::from_file(file_of_voice(path_, stage.subject));
      } else if (stage.kind == Kind::kConstant) {
        stage.constant = stage.inputs.empty()
                             ? read_tensor_file(file_of_voice(path_, stage.subject))
                             : stage.inputs.front().literal;
      }
    } catch (const Error& error) {
      throw error.within(fmt::format("stage '{}'", stage.name));
    }
  }

  void open_packed(OpenStage& stage) const {
    if (stage.kind == Kind::kModel) {
      stage.model = lef::onnx_source_of(packed_, stage.subject);
    } else if (const std::optional<Constant> tensor = packed_->tensor(stage.subject)) {
      stage.constant = tensor->load();
    }
    if (!stage.model && !stage.constant) fail(ErrorCode::kModel, "'{}' is missing", stage.subject);
  }

  fs::path path_;
  std::shared_ptr<const lef::Provider> packed_;  // null unless the stages' files are in it
  std::string document_;                         // the manifest
  std::vector<OpenStage> stages_;
  WireName audio_;
  bool has_speaker_;
  int sample_rate_;
};

}  // namespace

fs::path file_of_voice(const fs::path& manifest, const std::string& name) {
  if (name.empty()) fail(ErrorCode::kModel, "a file's name is empty");
  // The rule is that for external data. But links stay unresolved, since in the hub's cache a
  // model's own data is named beside its link.
  fs::path file = manifest.parent_path() / fs::path(name).lexically_normal();
  try {
    onnx::external_path(manifest, name);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kIo) {
      fail(ErrorCode::kIo, "the file {} is missing; put it there, or mend its name", file.string());
    }
    fail(ErrorCode::kModel, "'{}' is outside the voice's folder; copy the file into it", name);
  }
  return file;
}

std::shared_ptr<const ModelSource> open_packed_stages(const ModelPath& folder, int sample_rate) {
  return read_json_file(folder / std::string(kStagedManifestName), [&](const JsonField& root) {
    return std::make_shared<StagedSource>(folder.string(), root, StagedManifest::parse(root),
                                          sample_rate, provider_of(folder));
  });
}

std::shared_ptr<const ModelSource> open_stages(const fs::path& path, const JsonField& root,
                                               StagedManifest manifest, int sample_rate) {
  return std::make_shared<StagedSource>(path, root, std::move(manifest), sample_rate);
}

}  // namespace linnet
