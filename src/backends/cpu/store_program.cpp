#include "backends/cpu/store_program.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/strided.h"

namespace linnet::cpu {
namespace {

using kernels::Opcode;

constexpr auto kOpcodes = std::to_array<std::pair<std::string_view, Opcode>>({
    {"Abs", Opcode::kAbs},
    {"Add", Opcode::kAdd},
    {"And", Opcode::kMin},
    {"Atan", Opcode::kAtan},
    {"Cast", Opcode::kCopy},  // but kIsNotZero to bool
    {"Ceil", Opcode::kCeil},
    {"Cos", Opcode::kCos},
    {"Div", Opcode::kDiv},
    {"Elu", Opcode::kElu},
    {"Equal", Opcode::kEqual},
    {"Erf", Opcode::kErf},
    {"Exp", Opcode::kExp},
    {"Floor", Opcode::kFloor},
    {"Gelu", Opcode::kGelu},
    {"Greater", Opcode::kGreater},
    {"GreaterOrEqual", Opcode::kGreaterOrEqual},
    {"HardSigmoid", Opcode::kHardSigmoid},
    {"HardSwish", Opcode::kHardSwish},
    {"IsNaN", Opcode::kIsNan},
    {"LeakyRelu", Opcode::kLeakyRelu},
    {"Less", Opcode::kLess},
    {"LessOrEqual", Opcode::kLessOrEqual},
    {"Log", Opcode::kLog},
    {"Max", Opcode::kMax},
    {"Min", Opcode::kMin},
    {"Mul", Opcode::kMul},
    {"Neg", Opcode::kNeg},
    {"Not", Opcode::kIsZero},
    {"Or", Opcode::kMax},
    {"PRelu", Opcode::kPRelu},
    {"Pow", Opcode::kMul},  // only squares
    {"Reciprocal", Opcode::kReciprocal},
    {"Relu", Opcode::kRelu},
    {"Round", Opcode::kRound},
    {"Sigmoid", Opcode::kSigmoid},
    {"Sin", Opcode::kSin},
    {"Softplus", Opcode::kSoftplus},
    {"Sqrt", Opcode::kSqrt},
    {"Sub", Opcode::kSub},
    {"Tanh", Opcode::kTanh},
    {"Where", Opcode::kWhere},
});

const Opcode* find_opcode(const OpDef& op) {
  const auto* row =
      std::ranges::find(kOpcodes, op.name, [](const auto& entry) { return entry.first; });
  return row == kOpcodes.end() ? nullptr : &row->second;
}

Opcode opcode_of(const Term& term) {
  const Opcode opcode = *find_opcode(*term.op);
  if (term.op->name == "Cast" && term.dtype == DType::kBool) return Opcode::kIsNotZero;
  const bool by_tanh = opcode == Opcode::kGelu && term.attributes.text("approximate", "") == "tanh";
  return by_tanh ? Opcode::kTanhGelu : opcode;
}

kernels::Instruction instruction_of(const Term& term, const std::vector<uint8_t>& registers) {
  kernels::Instruction instruction = {opcode_of(term)};
  for (size_t i = 0; i < term.operands.size(); ++i) {
    instruction.operands[i] = registers[term.operands[i]];
  }
  if (term.op->name == "Pow") instruction.operands[1] = instruction.operands[0];

  instruction.alpha = term.attributes.real("alpha", 0);
  instruction.beta = term.attributes.real("beta", 0);
  return instruction;
}

// The term that reads term `index`, if only one does, and only once.
std::optional<size_t> only_reader(const Expression& expression, size_t index) {
  std::optional<size_t> reader;
  for (size_t i = index + 1; i < expression.size(); ++i) {
    const auto uses = std::ranges::count(expression[i].operands, index);
    if (uses > 1 || (uses == 1 && reader)) return std::nullopt;
    if (uses == 1) reader = i;
  }
  return reader;
}

bool has_dense_rows(const Term& term) {
  if (term.kind != Term::Kind::kInput) return false;
  const AxisMap::Axis& last = term.view.axes.back();
  return last.step == 1 && last.source + 1 == std::ssize(term.view.starts) && last.source >= 0;
}

bool is_constant_along_rows(const Term& term) {
  return term.kind == Term::Kind::kConstant ||
         (term.kind == Term::Kind::kInput && term.view.axes.back().source < 0);
}

// Whether one stride takes an operand from each pixel of an image to the next, across its rows too.
bool has_even_pixels(const Term& term, const Node& node) {
  const bool is_image = node.output()->rank() == 4 && node.attributes.has("channels_last");
  if (!is_image || term.kind != Term::Kind::kInput) return true;
  const AxisMap::Axis& y = term.view.axes[1];
  const AxisMap::Axis& x = term.view.axes[2];
  if (y.source < 0 || x.source < 0) return y.source == x.source;
  return x.source == y.source + 1 && y.step == 1 && x.step == 1 &&
         node.inputs[term.input]->shape[x.source] == node.output()->shape[2];
}

// The operand of a term with two that is not term `index`.
const Term& other_operand(const Expression& expression, const Term& term, size_t index) {
  return expression[term.operands[term.operands[0] == index ? 1 : 0]];
}

// The constant that is the only reader's other operand, if that reader is of this operator.
std::optional<float> limit_after(const Expression& expression, size_t index, std::string_view op) {
  const auto next = only_reader(expression, index);
  if (!next || expression[*next].op->name != op) return std::nullopt;
  const Term& limit = other_operand(expression, expression[*next], index);
  if (limit.kind != Term::Kind::kConstant || std::isnan(limit.constant)) return std::nullopt;
  return static_cast<float>(limit.constant);
}

// The term that is x * Sigmoid(x), if nothing else reads x, which is term `index`, or the sigmoid.
std::optional<size_t> silu_after(const Expression& expression, size_t index) {
  std::vector<size_t> readers;
  for (size_t i = index + 1; i < expression.size(); ++i) {
    if (std::ranges::count(expression[i].operands, index) > 0) readers.push_back(i);
  }
  const bool found = readers.size() == 2 && expression[readers[0]].op->name == "Sigmoid" &&
                     expression[readers[1]].op->name == "Mul" &&
                     only_reader(expression, readers[0]) == readers[1];
  return found ? std::optional(readers[1]) : std::nullopt;
}

bool applies(const Term& term, std::string_view op) {
  return term.kind == Term::Kind::kApply && term.op->name == op;
}

// The terms x, a and b, if term `index` is the activation Snake: x + b * sin(a * x)^2.
std::optional<std::vector<size_t>> snake_operands(const Expression& expression, size_t index) {
  const Term& sum = expression[index];
  for (size_t sides = 0; sides < 4 && applies(sum, "Add"); ++sides) {
    const size_t x = sum.operands[sides % 2];
    const Term& wave = expression[sum.operands[1 - sides % 2]];
    if (!applies(wave, "Mul")) continue;
    const Term& square = expression[wave.operands[sides / 2]];
    const bool is_square = applies(square, "Pow") ||
                           (applies(square, "Mul") && square.operands[0] == square.operands[1]);
    if (!is_square || !applies(expression[square.operands[0]], "Sin")) continue;
    const Term& angle = expression[expression[square.operands[0]].operands[0]];
    if (!applies(angle, "Mul") || std::ranges::count(angle.operands, x) == 0) continue;
    return {{x, angle.operands[angle.operands[0] == x ? 1 : 0], wave.operands[1 - sides / 2]}};
  }
  return std::nullopt;
}

}  // namespace

bool can_evaluate(const Node& node) {
  const auto is_supported = [](const Value* value) {
    return value->dtype == DType::kF32 || value->dtype == DType::kBool;
  };
  if (find_opcode(*node.op) == nullptr || !is_supported(node.output())) return false;
  if (node.is("Pow")) return is_supported(node.inputs[0]) && node.inputs[1]->scalar() == 2;

  return std::ranges::all_of(node.inputs, is_supported);
}

std::optional<kernels::Activation> activation_of(const OpDef& op, const Attributes& attributes) {
  using Kind = kernels::Activation::Kind;
  if (op.name == "Relu") return {{Kind::kRelu}};
  if (op.name == "LeakyRelu") return {{Kind::kLeakyRelu, attributes.real("alpha", 0.01F)}};
  return std::nullopt;
}

StoreProgram::StoreProgram(const Node& node, bool core_has_sink) {
  const Expression& expression = node.region->store;
  for (const Term& term : expression) {
    if (term.kind == Term::Kind::kInput) inputs_.push_back({term.input, term.view});
  }
  std::optional<size_t> element;
  if (node.region->core != nullptr) element = core_has_sink ? fill_sink(node) : 0;
  if (element != expression.size() - 1) compile_rest(expression, element);
}

StoreProgram::Leaf StoreProgram::leaf_of(const Term& term) const {
  const auto input = std::ranges::find(inputs_, term.input, &Input::position) - inputs_.begin();
  return {term.kind, static_cast<size_t>(input), static_cast<float>(term.constant)};
}

// Follows the core's result, which is term 0, while the steps come in a Sink's order. Returns the
// last term so covered.
size_t StoreProgram::fill_sink(const Node& node) {
  const Expression& expression = node.region->store;
  const size_t current = add_activation(expression, add_to_sums(node));
  if (const auto product = silu_after(expression, current)) {
    function_ = Opcode::kSilu;
    return *product;
  }
  const auto next = only_reader(expression, current);
  if (!next || std::ranges::count(kernels::kSinkFunctions, opcode_of(expression[*next])) == 0)
    return current;
  function_ = opcode_of(expression[*next]);
  return *next;
}

size_t StoreProgram::add_activation(const Expression& expression, size_t current) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const auto next = only_reader(expression, current);
  if (!next) return current;
  if (const auto activation = activation_of(*expression[*next].op, expression[*next].attributes)) {
    activation_ = *activation;
    return *next;
  }
  const auto low = limit_after(expression, current, "Max");
  if (low) current = *next;
  const auto high = limit_after(expression, current, "Min");
  if (high) current = *only_reader(expression, current);
  if (low || high) {
    activation_ = {.kind = kernels::Activation::Kind::kClamp,
                   .low = low.value_or(-kInfinity),
                   .high = high.value_or(kInfinity)};
  }
  return current;
}

size_t StoreProgram::add_to_sums(const Node& node) {
  const Expression& expression = node.region->store;
  size_t current = 0;
  while (const auto next = only_reader(expression, current)) {
    const Term& term = expression[*next];
    if (term.operands.size() != 2 || scale_) break;
    const Term& other = other_operand(expression, term, current);
    if (!has_even_pixels(other, node)) break;
    const std::string_view op = term.op->name;
    const auto reciprocal = static_cast<float>(1 / other.constant);
    if (op == "Add" && has_dense_rows(other) && addends_.size() < kernels::Sink().addends.size()) {
      addends_.push_back(leaf_of(other));
    } else if (op == "Mul" && is_constant_along_rows(other)) {
      scale_ = leaf_of(other);
    } else if (op == "Div" && term.operands[0] == current && other.kind == Term::Kind::kConstant &&
               std::isnormal(reciprocal) && !node.exact) {
      scale_ = {.kind = Term::Kind::kConstant, .constant = reciprocal};
    } else {
      break;
    }
    current = *next;
  }
  return current;
}

void StoreProgram::compile_rest(const Expression& expression, std::optional<size_t> element) {
  // What the core's result has gone into is no longer there to be read.
  const auto as_snake = [&](size_t i) {
    auto operands = snake_operands(expression, i);
    if (operands && element && *element != 0 && std::ranges::min(*operands) < *element)
      operands.reset();
    return operands;
  };
  std::vector<bool> needed(expression.size());
  needed.back() = true;
  for (size_t i = expression.size(); i-- > 0;) {
    if (!needed[i] || i == element) continue;
    for (const size_t operand : as_snake(i).value_or(expression[i].operands))
      needed[operand] = true;
  }
  const auto is_leaf = [&](size_t i) { return i == element || expression[i].operands.empty(); };
  std::vector<uint8_t> registers(expression.size());
  for (size_t i = 0; i < expression.size(); ++i) {
    if (!needed[i] || !is_leaf(i)) continue;
    registers[i] = static_cast<uint8_t>(leaves_.size());
    leaves_.push_back(i == element ? Leaf{} : leaf_of(expression[i]));
  }
  for (size_t i = 0; i < expression.size(); ++i) {
    if (!needed[i] || is_leaf(i)) continue;
    registers[i] = static_cast<uint8_t>(leaves_.size() + instructions_.size());
    if (const auto snake = as_snake(i)) {
      const std::vector<size_t>& terms = *snake;
      instructions_.push_back(
          {Opcode::kSnake, {registers[terms[0]], registers[terms[1]], registers[terms[2]]}});
    } else {
      instructions_.push_back(instruction_of(expression[i], registers));
    }
  }
}

void StoreProgram::bind(Frame& frame, std::span<const int64_t> symbols) const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const AxisMap& view = inputs_[i].view;
    const Operand& operand = frame.inputs[inputs_[i].position];
    AxisMap::Layout layout = view.evaluate(operand.tensor->shape, symbols);
    // A step may be longer than the range that is held, and yet be taken.
    for (size_t axis = 0; operand.held.axis >= 0 && axis < view.axes.size(); ++axis) {
      if (view.axes[axis].source != operand.held.axis) continue;
      layout.strides[axis] = view.evaluate(operand.whole_shape(), symbols).strides[axis];
    }
    Shape strides = Shape::filled(frame.shape.rank() - layout.strides.rank(), 0);
    for (const int64_t stride : layout.strides) strides.push_back(stride);
    frame.layouts[i] = {layout.offset, strides};
  }
}

kernels::TileInput StoreProgram::locate(const Leaf& leaf, const Frame& frame,
                                        const Rectangle& rectangle) const {
  if (leaf.kind == Term::Kind::kConstant) return {&leaf.constant};
  const bool is_input = leaf.kind == Term::Kind::kInput;
  const Operand& operand = is_input ? frame.inputs[inputs_[leaf.input].position] : frame.output;
  const Shape& strides = is_input ? frame.layouts[leaf.input].strides : frame.strides;
  const int64_t offset = is_input ? frame.layouts[leaf.input].offset : 0;
  return {operand.bytes(offset + offset_of(rectangle.corner, strides)),
          strides[frame.row_axis()] * rectangle.row_step, strides.back(),
          operand.tensor->dtype == DType::kBool};
}

kernels::Sink StoreProgram::sink(const Frame& frame, const Rectangle& rectangle) const {
  const auto operand_of = [&](const Leaf& leaf) {
    const kernels::TileInput input = locate(leaf, frame, rectangle);
    return kernels::Sink::Operand{static_cast<const float*>(input.data), input.row_stride};
  };
  kernels::Sink sink = {.data = frame.output.floats(offset_of(rectangle.corner, frame.strides)),
                        .row_stride = frame.strides[frame.row_axis()] * rectangle.row_step,
                        .columns = rectangle.columns,
                        .activation = activation_,
                        .function = function_};
  for (size_t i = 0; i < addends_.size(); ++i) sink.addends[i] = operand_of(addends_[i]);
  if (scale_) sink.scale = operand_of(*scale_);
  return sink;
}

void StoreProgram::finish(const kernels::KernelTable& table, const Frame& frame,
                          const Rectangle& rectangle) const {
  if (leaves_.empty() || rectangle.rows == 0 || rectangle.columns == 0) return;
  std::array<kernels::TileInput, kernels::kMaxRegisters> inputs;
  for (size_t i = 0; i < leaves_.size(); ++i) inputs[i] = locate(leaves_[i], frame, rectangle);
  table.evaluate({.inputs = std::span(inputs).first(leaves_.size()),
                  .instructions = instructions_,
                  .rows = rectangle.rows,
                  .columns = rectangle.columns,
                  .output = frame.output.bytes(offset_of(rectangle.corner, frame.strides)),
                  .output_row_stride = frame.strides[frame.row_axis()] * rectangle.row_step,
                  .output_is_bool = frame.output.tensor->dtype == DType::kBool});
}

}  // namespace linnet::cpu
