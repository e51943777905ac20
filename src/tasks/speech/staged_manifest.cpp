#include "tasks/speech/staged_manifest.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>

#include "base/convert.h"
#include "base/error.h"
#include "base/json_field.h"
#include "base/suggest.h"

namespace linnet {
namespace {

using Kind = VoiceStage::Kind;
using Names = std::vector<std::string>;

constexpr std::string_view kFormat = "linnet-staged-voice";
constexpr int64_t kVersion = 1;
constexpr size_t kMaxStages = 1024;
constexpr size_t kMaxLiteralRank = 4;

Names supplied_wires() {
  Names names(kScaleWires.begin(), kScaleWires.end());
  for (const auto name : {kIdsWire, kLengthWire, kSpeakerWire, kSpeedWire, kScalesWire}) {
    names.emplace_back(name);
  }
  return names;
}

bool contains(const Names& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

// A mistyped key would change the audio without a word.
void check_keys(const JsonField& object, const Names& known) {
  for (const std::string& key : object.keys()) {
    if (contains(known, key) || key == "comment") continue;
    std::string mend = did_you_mean(key, known);
    if (mend.empty()) mend = fmt::format("its keys are {}", fmt::join(known, ", "));
    fail(ErrorCode::kModel, "the key '{}' is unknown; {}", key, mend);
  }
}

int64_t any_integer(const JsonField& field) {
  if (field.is_boolean()) return field.boolean() ? 1 : 0;
  return field.integer(std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max());
}

float any_float(const JsonField& field) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  return static_cast<float>(field.number(-kLargest, kLargest));
}

std::vector<float> floats_of(const std::vector<JsonField>& fields) {
  std::vector<float> values(fields.size());
  std::ranges::transform(fields, values.begin(), any_float);
  return values;
}

std::vector<int64_t> integers_of(const std::vector<JsonField>& fields) {
  std::vector<int64_t> values(fields.size());
  std::ranges::transform(fields, values.begin(), any_integer);
  return values;
}

// The elements of nested lists in row-major order, and their shape.
std::vector<JsonField> flatten(const JsonField& field, Shape& shape) {
  std::vector<JsonField> level = {field};
  while (!level.empty() && level.front().is_list()) {
    if (shape.rank() == kMaxLiteralRank) {
      field.reject(fmt::format("nested at most {} deep; put it in a .npy file", kMaxLiteralRank));
    }
    const size_t length = level.front().elements().size();
    std::vector<JsonField> next;
    for (const JsonField& list : level) {
      const std::vector<JsonField> elements = list.elements();
      if (elements.size() != length) field.reject("lists of equal length");
      next.insert(next.end(), elements.begin(), elements.end());
    }
    shape.push_back(static_cast<int64_t>(length));
    level = std::move(next);
  }
  return level;
}

Tensor parse_literal(const JsonField& field) {
  Shape shape;
  const std::vector<JsonField> elements = flatten(field, shape);
  if (std::ranges::all_of(elements, &JsonField::is_integer)) {
    return Tensor::integers(shape, integers_of(elements));
  }
  if (std::ranges::all_of(elements, &JsonField::is_number)) {
    return Tensor::floats(shape, floats_of(elements));
  }
  if (!std::ranges::all_of(elements, &JsonField::is_boolean)) {
    field.reject("a string, a number, true, false, or a list of numbers or of truth values");
  }
  Tensor flags(DType::kBool, shape);
  convert(DType::kI64, integers_of(elements).data(), 1, DType::kBool, flags.data, flags.elements());
  return flags;
}

StageOperand parse_operand(const JsonField& field, std::string port = {}) {
  StageOperand operand = {std::move(port)};
  if (field.is_text()) {
    operand.wire = {field.text()};
  } else if (field.present()) {
    operand.literal = parse_literal(field);
  }
  return operand;
}

Attribute parse_attribute(const JsonField& field) {
  if (field.is_text()) return field.text();
  if (field.is_integer() || field.is_boolean()) return any_integer(field);
  if (field.is_number()) return any_float(field);
  if (!field.is_list()) field.reject("a number, a string, true, false or a list of numbers");
  const std::vector<JsonField> elements = field.elements();
  if (std::ranges::all_of(elements, &JsonField::is_integer)) return to_dims(integers_of(elements));
  return floats_of(elements);
}

void parse_model_stage(const JsonField& field, VoiceStage& stage) {
  check_keys(field, {"name", "model", "inputs"});
  stage.kind = Kind::kModel;
  stage.subject = field["model"].text();
  const JsonField inputs = field["inputs"];
  for (const std::string& port : inputs.keys()) {
    if (inputs[port].present()) stage.inputs.push_back(parse_operand(inputs[port], port));
  }
}

void parse_operator_stage(const JsonField& field, VoiceStage& stage) {
  check_keys(field, {"name", "op", "inputs", "attributes"});
  stage.kind = Kind::kOperator;
  stage.subject = field["op"].text();
  for (const JsonField& input : field["inputs"].elements()) {
    stage.inputs.push_back(parse_operand(input));
  }
  const JsonField attributes = field["attributes"];
  for (const std::string& name : attributes.keys()) {
    if (attributes[name].present()) stage.attributes.set(name, parse_attribute(attributes[name]));
  }
}

void parse_constant_stage(const JsonField& field, VoiceStage& stage) {
  check_keys(field, {"name", "constant"});
  stage.kind = Kind::kConstant;
  const JsonField constant = field["constant"];
  if (constant.is_text()) {
    stage.subject = constant.text();
  } else {
    stage.inputs.push_back(parse_operand(constant));
  }
}

VoiceStage parse_stage(const JsonField& element, int number) {
  const JsonField name = element.called(fmt::format("stages[{}]", number))["name"];
  VoiceStage stage = {.name = name.text(), .number = number};
  if (stage.name.empty() || stage.name.find('.') != std::string::npos) {
    name.reject("a name without a dot");
  }
  const JsonField field = element.called("");
  try {
    if (contains(supplied_wires(), stage.name)) {
      fail(ErrorCode::kModel, "the engine supplies a wire of that name; choose another");
    }
    if (field["model"].present()) {
      parse_model_stage(field, stage);
    } else if (field["op"].present()) {
      parse_operator_stage(field, stage);
    } else if (field["constant"].present()) {
      parse_constant_stage(field, stage);
    } else {
      fail(ErrorCode::kModel, "it must have the key 'model', 'op' or 'constant'");
    }
  } catch (const Error& error) {
    throw error.within(fmt::format("stage '{}'", stage.name));
  }
  return stage;
}

// Follows the wires back from the audio.
class StageOrder {
 public:
  explicit StageOrder(const std::vector<VoiceStage>& stages) : stages_(stages) {
    for (const VoiceStage& stage : stages) {
      if (!by_name_.emplace(stage.name, &stage).second) {
        fail(ErrorCode::kModel, "two stages have the name '{}'", stage.name);
      }
    }
  }

  std::vector<VoiceStage> leading_to(const WireName& audio) {
    follow(audio, "audio");
    for (const VoiceStage& stage : stages_) {
      if (is_ordered(stage)) continue;
      fail(ErrorCode::kModel, "stage '{}': no wire leads from it to the audio; use or remove it",
           stage.name);
    }
    return std::move(ordered_);
  }

 private:
  bool is_ordered(const VoiceStage& stage) const {
    return std::ranges::find(ordered_, stage.number, &VoiceStage::number) != ordered_.end();
  }

  void follow(const WireName& wire, const std::string& reader) {
    if (contains(supplied_, wire.text)) return;
    const auto found = by_name_.find(wire.stage());
    if (found == by_name_.end()) refuse_unknown(wire, reader);
    const VoiceStage& stage = *found->second;
    if (is_ordered(stage)) return;
    if (contains(path_, stage.name)) {
      const Names cycle(std::ranges::find(path_, stage.name), path_.end());
      fail(ErrorCode::kModel, "{}: the wire '{}' closes a cycle: {} reads {}", reader, wire.text,
           fmt::to_string(fmt::join(cycle, " reads ")), stage.name);
    }
    path_.push_back(stage.name);
    for (const StageOperand& input : stage.inputs) {
      if (input.wire) follow(*input.wire, fmt::format("stage '{}'", stage.name));
    }
    path_.pop_back();
    ordered_.push_back(stage);
  }

  [[noreturn]] void refuse_unknown(const WireName& wire, const std::string& reader) const {
    Names names = supplied_;
    for (const VoiceStage& stage : stages_) names.push_back(stage.name);
    std::string mend = did_you_mean(wire.stage(), names);
    if (mend.empty()) {
      mend = fmt::format("write STAGE, STAGE.OUTPUT or one of {}", fmt::join(supplied_, ", "));
    }
    fail(ErrorCode::kModel, "{}: there is no wire '{}'; {}", reader, wire.text, mend);
  }

  const std::vector<VoiceStage>& stages_;
  Names supplied_ = supplied_wires();
  std::map<std::string, const VoiceStage*> by_name_;
  Names path_;  // from the audio to the stage at hand
  std::vector<VoiceStage> ordered_;
};

void check_format(const JsonField& root) {
  if (!root.is_object()) fail(ErrorCode::kModel, "a staged voice's manifest must be an object");
  const JsonField format = root["format"];
  if (!format.is_text() || format.text() != kFormat) format.reject(fmt::format("\"{}\"", kFormat));
  const int64_t version = root["version"].integer(1, std::numeric_limits<int>::max());
  if (version > kVersion) {
    fail(ErrorCode::kNotImplemented,
         "the manifest has version {}, but this Linnet reads up to version {}; use a newer one",
         version, kVersion);
  }
}

}  // namespace

std::optional<std::string> WireName::output() const {
  const size_t dot = text.find('.');
  return dot == std::string::npos ? std::nullopt : std::optional(text.substr(dot + 1));
}

bool StagedManifest::is_one(const JsonField& root) {
  if (!root.is_object()) return false;
  if (root["format"].is_text() && root["format"].text() == kFormat) return true;
  return root["stages"].present() && !root["phoneme_id_map"].present();
}

StagedManifest StagedManifest::parse(const JsonField& root) {
  check_format(root);
  const std::vector<JsonField> elements = root["stages"].elements();
  if (elements.empty() || elements.size() > kMaxStages) {
    root["stages"].reject(fmt::format("a list of 1 to {} stages", kMaxStages));
  }
  std::vector<VoiceStage> stages;
  for (const JsonField& element : elements) {
    stages.push_back(parse_stage(element, static_cast<int>(stages.size())));
  }
  if (!root["audio"].is_text()) root["audio"].reject("the wire that carries the samples");
  const WireName audio = {root["audio"].text()};
  return {StageOrder(stages).leading_to(audio), audio};
}

bool StagedManifest::reads(std::string_view supplied_wire) const {
  const auto is_it = [&](const StageOperand& input) {
    return input.wire && input.wire->text == supplied_wire;
  };
  return audio.text == supplied_wire || std::ranges::any_of(stages, [&](const VoiceStage& stage) {
           return std::ranges::any_of(stage.inputs, is_it);
         });
}

}  // namespace linnet
