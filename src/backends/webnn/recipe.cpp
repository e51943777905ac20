#include "backends/webnn/recipe.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <variant>

#include "base/arena.h"
#include "base/error.h"
#include "base/json.h"
#include "ir/call.h"

namespace linnet::webnn {
namespace {

using SymbolValues = std::optional<std::span<const int64_t>>;

[[noreturn]] void refuse(const Node& node, std::string_view reason) {
  fail(ErrorCode::kHardware, "WebNN cannot take {}: {}", node.label(), reason);
}

// False if it was there already.
bool add_once(std::vector<int>& list, int entry) {
  if (std::ranges::count(list, entry) > 0) return false;
  list.push_back(entry);
  return true;
}

Json dims_to_json(const Dims& dims, SymbolValues symbols) {
  std::vector<Json> sizes;
  for (const Dim& dim : dims) {
    const std::optional<int64_t> size = symbols ? dim.evaluate(*symbols) : dim.constant();
    sizes.push_back(size ? Json(*size) : Json());
  }
  return sizes;
}

// No operator that WebNN can take has attributes of the other kinds.
Json attributes_to_json(const Attributes& attributes, SymbolValues symbols) {
  Json::Members members;
  for (const auto& [name, attribute] : attributes.entries()) {
    if (const auto* integer = std::get_if<int64_t>(&attribute)) {
      members.emplace_back(name, *integer);
    } else if (const auto* real = std::get_if<float>(&attribute)) {
      members.emplace_back(name, double{*real});
    } else if (const auto* text = std::get_if<std::string>(&attribute)) {
      members.emplace_back(name, *text);
    } else if (const auto* dims = std::get_if<Dims>(&attribute)) {
      members.emplace_back(name, dims_to_json(*dims, symbols));
    }
  }
  return Json::object(members);
}

}  // namespace

Recipe::Recipe(const Graph& graph, Terminals& terminals) {
  Numbers numbers;
  for (Value* input : graph.inputs()) {
    if (input->users.empty()) continue;
    terminals.inputs.push_back(input);
    inputs_.push_back(number_of(input, numbers));
    operands_.back().varies = true;
  }
  for (const Node* node : graph.nodes()) add_step(*node, numbers);
  for (const GraphOutput& output : graph.outputs()) {
    if (output.value->producer == nullptr) continue;
    const int number = numbers.at(output.value);
    if (operands_[number].varies && add_once(outputs_, number)) {
      terminals.outputs.push_back(output.value);
    }
  }
}

int Recipe::number_of(const Value* value, Numbers& numbers) {
  if (value == nullptr) return kLeftOut;
  const auto [entry, is_new] = numbers.try_emplace(value, static_cast<int>(operands_.size()));
  if (is_new) {
    operands_.push_back({value->dtype, value->shape, value->constant});
    for (const Dim& size : value->shape) note_symbols(size);
  }
  return entry->second;
}

void Recipe::note_symbols(const Dim& dim) {
  dim.for_each_symbol([this](SymbolId id) { add_once(symbols_, id); });
}

void Recipe::add_step(const Node& node, Numbers& numbers) {
  if (!node.measured.empty()) refuse(node, "the sizes of its result depend on data");
  node.for_each_dim([this](const Dim& dim) { note_symbols(dim); });
  Step step = {node.op, node.label(), node.attributes};
  step.varies = node.op->run == nullptr || node.has(Structure::kRandom);
  const auto number = [&](const Value* value) {
    if (value != nullptr && value->container) refuse(node, "it has no sequences or optionals");
    return number_of(value, numbers);
  };
  for (const Value* input : node.inputs) {
    step.inputs.push_back(number(input));
    step.varies |= input != nullptr && operands_[step.inputs.back()].varies;
  }
  for (const auto& output : node.outputs) {
    step.outputs.push_back(number(output.get()));
    operands_.back().varies = step.varies;
  }
  for (const int input : step.inputs) {
    if (step.varies && input != kLeftOut && !operands_[input].varies) add_once(constants_, input);
  }
  steps_.push_back(std::move(step));
}

void Recipe::compute(const Step& step, std::span<const int64_t> symbols,
                     std::vector<Tensor>& tensors) const {
  std::vector<const TensorView*> inputs;
  inputs.reserve(step.inputs.size());
  for (const int input : step.inputs) {
    inputs.push_back(input == kLeftOut ? nullptr : &tensors[input]);
  }
  std::vector<const TensorView*> outputs;
  bool has_elements = false;
  for (const int output : step.outputs) {
    Shape shape;
    for (const Dim& size : operands_[output].shape) shape.push_back(size.evaluate(symbols));
    tensors[output] = Tensor(operands_[output].dtype, shape);
    outputs.push_back(&tensors[output]);
    has_elements |= shape.elements() > 0;
  }
  Arena scratch;
  if (has_elements) step.op->run({step.attributes, inputs, outputs, symbols, scratch});
}

Description Recipe::describe(std::span<const int64_t> symbols) const {
  std::vector<Tensor> tensors(operands_.size());
  for (size_t number = 0; number < operands_.size(); ++number) {
    const std::optional<Constant>& constant = operands_[number].constant;
    if (constant) tensors[number] = constant->load();
  }
  for (const Step& step : steps_) {
    try {
      if (!step.varies) compute(step, symbols, tensors);
    } catch (const Error& error) {
      throw error.within(step.label);
    }
  }
  Description description = {to_json(symbols)};
  for (const int number : constants_) description.constants.push_back(tensors[number]);
  return description;
}

std::string Recipe::outline() const { return to_json(std::nullopt); }

std::string Recipe::to_json(SymbolValues symbols) const {
  std::vector<Json> values;
  values.reserve(operands_.size());
  for (const Operand& operand : operands_) {
    values.push_back(Json::object(
        {{"dtype", name_of(operand.dtype)}, {"shape", dims_to_json(operand.shape, symbols)}}));
  }
  std::vector<Json> nodes;
  for (const Step& step : steps_) {
    if (!step.varies) continue;
    nodes.push_back(Json::object({{"op", step.op->name},
                                  {"label", step.label},
                                  {"attributes", attributes_to_json(step.attributes, symbols)},
                                  {"inputs", step.inputs},
                                  {"outputs", step.outputs}}));
  }
  return Json::object({{"values", values},
                       {"inputs", inputs_},
                       {"constants", constants_},
                       {"nodes", nodes},
                       {"outputs", outputs_}})
      .text();
}

}  // namespace linnet::webnn
