// RNN, GRU and LSTM: one product for all the steps' inputs, and then a Recurrence.
#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <limits>

#include "ops/common/elements.h"
#include "ops/common/expr.h"
#include "ops/common/logarithms.h"
#include "ops/common/operands.h"
#include "ops/common/products.h"
#include "ops/common/quantization.h"
#include "ops/common/recurrence.h"

namespace linnet::ops {
namespace {

using recurrence::Cell;

struct ActivationRow {
  std::string_view name;
  double (*function)(double x, double alpha, double beta);
  std::optional<float> alpha;  // the default, if it takes one
  std::optional<float> beta;
};

constexpr std::array<ActivationRow, 11> kActivations = {{
    {"sigmoid", [](double x, double, double) { return 1 / (1 + std::exp(-x)); }},
    {"tanh", [](double x, double, double) { return std::tanh(x); }},
    {"relu", [](double x, double, double) { return larger(x, 0.0); }},
    {"softsign", [](double x, double, double) { return x / (1 + std::abs(x)); }},
    {"softplus", [](double x, double, double) { return log_add_exp(x, 0); }},
    {"leakyrelu", [](double x, double a, double) { return x < 0 ? a * x : x; }, 0.01F},
    {"thresholdedrelu", [](double x, double a, double) { return x < a ? 0 : x; }, 1},
    {"elu", [](double x, double a, double) { return x < 0 ? a * std::expm1(x) : x; }, 1},
    {"affine", [](double x, double a, double b) { return a * x + b; }, 1, 0},
    {"scaledtanh", [](double x, double a, double b) { return a * std::tanh(b * x); }, 1, 1},
    {"hardsigmoid", [](double x, double a, double b) { return std::clamp(a * x + b, 0.0, 1.0); },
     0.2F, 0.5F},
}};

const ActivationRow& find_activation(std::string_view name) {
  for (const ActivationRow& row : kActivations) {
    const auto matches = [](char lower, unsigned char given) {
      return lower == std::tolower(given);
    };
    if (std::ranges::equal(row.name, name, matches)) return row;
  }
  fail(ErrorCode::kModel, "the activation '{}' is unknown", name);
}

// For one direction.
std::span<const std::string_view> usual_activations(Cell cell) {
  static constexpr std::array<std::string_view, 3> kNames = {"sigmoid", "tanh", "tanh"};
  if (cell == Cell::kSimple) return std::span(kNames).last(1);
  return std::span(kNames).first(cell == Cell::kLstm ? 3 : 2);
}

// One for each activation. Those that take the parameter use up the file's list in turn.
std::vector<float> parameters(const Attributes& attributes, std::string_view list,
                              const std::vector<std::string>& names,
                              std::optional<float> ActivationRow::* parameter) {
  std::span<const float> given;
  if (attributes.has(list)) given = attributes.reals(list);
  std::vector<float> values;
  for (const std::string& name : names) {
    const std::optional<float> fallback = find_activation(name).*parameter;
    const bool takes_one = fallback && !given.empty();
    values.push_back(takes_one ? given.front() : fallback.value_or(0));
    if (takes_one) given = given.subspan(1);
  }
  return values;
}

void set_activations(Attributes& canonical, const Attributes& attributes, size_t directions) {
  if (!attributes.has("activations")) return;
  const Cell cell = recurrence::cell_of(canonical);
  const std::span<const std::string_view> usual = usual_activations(cell);
  std::vector<std::string> names = attributes.texts("activations");
  // RNN's default has two entries, whatever the direction.
  if (cell == Cell::kSimple && names.size() == 2) names.resize(directions);
  check_count(names.size(), directions * usual.size(), "activations");
  bool all_usual = true;
  for (size_t i = 0; i < names.size(); ++i) {
    all_usual &= find_activation(names[i]).name == usual[i % usual.size()];
  }
  if (all_usual) return;
  canonical.set("alphas", parameters(attributes, "activation_alpha", names, &ActivationRow::alpha));
  canonical.set("betas", parameters(attributes, "activation_beta", names, &ActivationRow::beta));
  canonical.set("activations", std::move(names));
}

int64_t direction_count(const Attributes& attributes) {
  const std::string_view direction = attributes.text("direction", "forward");
  if (direction == "bidirectional") return 2;
  if (direction == "forward" || direction == "reverse") return 1;
  fail(ErrorCode::kModel, "'direction' must be forward, reverse or bidirectional, not '{}'",
       direction);
}

Attributes canonical_attributes(const Attributes& attributes, Cell cell) {
  Attributes canonical = {
      {"cell", static_cast<int64_t>(cell)},
      {"reverse", int64_t{attributes.text("direction", "") == "reverse" ? 1 : 0}},
      {"input_forget", int64_t{flag_attribute(attributes, "input_forget") ? 1 : 0}}};
  if (attributes.has("clip")) {
    const float clip = attributes.real("clip", 0);
    if (!(clip > 0)) fail(ErrorCode::kModel, "'clip' must be positive, not {}", clip);
    canonical.set("clip", clip);
  }
  set_activations(canonical, attributes, direction_count(attributes));
  return canonical;
}

// Adds the two biases to the projected input, but for the part that a reset gate scales.
void add_biases(Values& operands, const Expr& biases, Cell cell, const Dim& hidden) {
  const Expr projected(biases.builder(), operands[recurrence::kProjected]);
  const Dim width = floor_div(biases.size(1), 2);
  Expr recurrent = biases.slice(1, width, width);
  if (cell == Cell::kResetLast) {
    operands[recurrence::kExtra] = recurrent.slice(1, hidden * 2, hidden);
    recurrent = recurrent.slice(1, 0, hidden * 2).pad(1, 0, hidden);
  }
  operands[recurrence::kProjected] =
      projected + (biases.slice(1, 0, width) + recurrent).reshape({projected.size(2)});
}

// As in ONNX Runtime, a sequence whose given length is 0 ends with a state of zeros.
Expr zeroed_where_empty(const Expr& state, const Expr& lengths) {
  if (lengths == nullptr) return state;
  return lengths.apply("Equal", lengths.scalar(0)).unsqueeze(1).choose(state.scalar(0), state);
}

Values expand(Builder& builder, const SourceNode& source, Cell cell, int64_t gates) {
  const Inputs inputs(builder, source);
  const Attributes& attributes = source.attributes;
  const DType dtype = inputs[0].require_float("input 0")->dtype;
  const bool batch_first = flag_attribute(attributes, "layout");
  const auto in_layout = [&](const Expr& value) {
    return batch_first ? value.transpose({1, 0, 2}) : value;
  };
  const auto operand = [&](size_t index, const Dims& shape, std::string_view what) {
    return inputs[index].require_type(dtype, what).require_shape(shape, what).widened();
  };

  const Expr x = in_layout(inputs[0].require_rank(3, "input 0").widened());
  const Dim& time = x.size(0);
  const Dim& batch = x.size(1);
  const Dim directions = direction_count(attributes);
  const Dim hidden = attributes.has("hidden_size") ? Dim(count_attribute(attributes, "hidden_size"))
                                                   : inputs[2].require_rank(3, "'R'").size(2);
  const Dim width = hidden * gates;
  const auto first_state = [&](size_t index) {
    if (inputs.optional(index) == nullptr) return x.scalar(0).expand({directions, batch, hidden});
    const Dims shape =
        batch_first ? Dims{batch, directions, hidden} : Dims{directions, batch, hidden};
    return in_layout(operand(index, shape, "an initial state"));
  };

  Values operands(recurrence::kExtra + 1);
  const Expr input_weights = operand(1, {directions, width, x.size(2)}, "'W'");
  operands[recurrence::kProjected] =
      x.apply("MatMul", input_weights.reshape({directions * width, x.size(2)}).transpose({1, 0}));
  if (inputs.optional(3) != nullptr)
    add_biases(operands, operand(3, {directions, width * 2}, "'B'"), cell, hidden);
  operands[recurrence::kProjected] =
      reshape(builder, operands[recurrence::kProjected], {time, batch, directions, width});
  operands[recurrence::kWeights] =
      operand(2, {directions, width, hidden}, "'R'").transpose({0, 2, 1});
  operands[recurrence::kHidden] = first_state(5);
  if (cell == Cell::kLstm) operands[recurrence::kCell] = first_state(6);
  if (inputs.optional(4) != nullptr) {
    operands[recurrence::kLengths] = inputs[4]
                                         .require_shape({batch}, "'sequence_lens'")
                                         .require_below(time + 1, "a sequence's length");
  }
  if (inputs.optional(7) != nullptr)
    operands[recurrence::kExtra] = operand(7, {directions, hidden * 3}, "'P'");

  Values outputs = builder.add(builder.ops().get("Recurrence"), std::move(operands),
                               canonical_attributes(attributes, cell), cell == Cell::kLstm ? 3 : 2);
  for (Value*& output : outputs) {
    Expr result = Expr(builder, output).cast(dtype);
    if (result->rank() == 3) result = zeroed_where_empty(result, inputs.optional(4));
    output =
        result->rank() == 4 && batch_first ? result.transpose({2, 0, 1, 3}) : in_layout(result);
  }
  return outputs;
}

// [directions, depth, width] codes, with a scale for each direction or for each of its columns, as
// the float32 [directions, width, depth] that LSTM takes.
Expr decoded_weights(const Inputs& inputs, size_t index, size_t scale_index) {
  const Expr codes = inputs[index].require_rank(3, "the weights").require_integer("the weights");
  const Expr scale = inputs[scale_index].require_type(DType::kF32, "a scale");
  const Dims shape = scale->rank() == 1 ? Dims{codes.size(0)} : Dims{codes.size(0), codes.size(2)};
  const Dim count = product(shape);
  const auto listed = [&](const Expr& parameter) {
    return parameter.require_shape(shape, "a scale or zero point").reshape({count});
  };
  const Expr rows = codes.transpose({0, 2, 1});
  const Expr grouped =
      rows.reshape({count, scale->rank() == 1 ? codes.size(2) * codes.size(1) : codes.size(1)});
  Value* reals =
      dequantize(codes.builder(), grouped, {listed(scale), listed(inputs[scale_index + 1])});
  return Expr(codes.builder(), reals).reshape(rows->shape);
}

// The operator leaves open how its activations are rounded. Here they are not.
Values expand_quantized(Builder& builder, const SourceNode& source) {
  constexpr size_t kFirstScale = 8;
  const Inputs inputs(builder, source);
  SourceNode plain = source;
  plain.inputs[1] = decoded_weights(inputs, 1, kFirstScale);
  plain.inputs[2] = decoded_weights(inputs, 2, kFirstScale + 2);
  return expand(builder, plain, Cell::kLstm, 4);
}

int64_t gate_count(const Attributes& attributes) {
  constexpr std::array<int64_t, 4> kGates = {1, 3, 3, 4};  // by Cell
  const int64_t cell = attributes.integer("cell");
  if (cell < 0 || cell >= std::ssize(kGates))
    fail(ErrorCode::kModel, "the cell {} is unknown", cell);
  return kGates[cell];
}

void check_activations(const Attributes& attributes, const Dim& directions) {
  if (directions != 1 && directions != 2)
    fail(ErrorCode::kModel, "there must be one or two directions");
  if (!(attributes.real("clip", 1) > 0)) fail(ErrorCode::kModel, "'clip' must be positive");
  if (!attributes.has("activations")) return;
  const size_t count =
      directions.evaluate({}) * usual_activations(recurrence::cell_of(attributes)).size();
  check_count(attributes.texts("activations").size(), count, "activations");
  for (const std::string_view name : {"alphas", "betas"})
    check_count(attributes.reals(name).size(), count, name);
}

void check_operands(ShapeRule& rule, const Dims& state) {
  using enum recurrence::Input;
  const Dim width = state[2] * gate_count(rule.attributes());
  const bool is_lstm = recurrence::cell_of(rule.attributes()) == Cell::kLstm;
  if (rule.input_count() != kExtra + 1 || rule.has_input(kCell) != is_lstm ||
      rule.output_count() != (is_lstm ? 3 : 2)) {
    fail(ErrorCode::kModel, "its inputs and outputs are not those of its cell");
  }
  rule.require_equal(rule.input(kProjected).shape[3], width, "the input does not fit the gates");
  require_shape(rule, kWeights, {state[0], state[2], width}, "the weights");
  require_shape(rule, kHidden, state, "the first state");
  require_optional_shape(rule, kCell, state, "the first cell state");
  require_optional_shape(rule, kLengths, {state[1]}, "the lengths");
  require_optional_shape(rule, kExtra, {state[0], state[2] * (is_lstm ? 3 : 1)}, "the last input");
  const DType dtype = input_type(rule, kProjected, Types::kFloats);
  for (size_t input = kWeights; input <= kExtra; ++input) {
    if (rule.has_input(input) &&
        rule.input(input).dtype != (input == kLengths ? DType::kI64 : dtype)) {
      fail(ErrorCode::kModel, "input {} cannot be {}", input, name_of(rule.input(input).dtype));
    }
  }
}

void infer(ShapeRule& rule) {
  const Value& projected = rule.input(recurrence::kProjected);
  shape_of_rank(rule, recurrence::kProjected, 4, "the input");
  const Dims state = {projected.shape[2], projected.shape[1],
                      shape_of_rank(rule, recurrence::kWeights, 3, "the weights")[1]};
  check_operands(rule, state);
  check_activations(rule.attributes(), state[0]);
  rule.set_output(0, projected.dtype, joined({projected.shape[0]}, state));
  for (size_t index = 1; index < rule.output_count(); ++index) {
    rule.set_output(index, projected.dtype, state);
  }
}

struct Activation {
  double operator()(double x) const { return function(x, alpha, beta); }

  decltype(ActivationRow::function) function = nullptr;
  double alpha = 0;
  double beta = 0;
};

// One direction's cell.
class Stepper {
 public:
  Stepper(const Call& call, int64_t direction, const double* weights, const double* extra)
      : cell_(recurrence::cell_of(call.attributes)),
        size_(call.output().shape[3]),
        width_(call.input(recurrence::kProjected).shape[3]),
        weights_(weights + direction * size_ * width_),
        extra_(extra + direction * size_ * (cell_ == Cell::kLstm ? 3 : 1)),
        clip_(call.attributes.real("clip", std::numeric_limits<float>::infinity())),
        couples_gates_(call.attributes.integer("input_forget") != 0),
        products_(call.scratch.take<double>(width_)),
        reset_state_(call.scratch.take<double>(size_)) {
    const Attributes& attributes = call.attributes;
    const std::span<const std::string_view> usual = usual_activations(cell_);
    for (size_t i = 0; i < usual.size(); ++i) {
      const size_t at = direction * usual.size() + i;
      activations_[i] =
          attributes.has("activations")
              ? Activation{find_activation(attributes.texts("activations")[at]).function,
                           attributes.reals("alphas")[at], attributes.reals("betas")[at]}
              : Activation{find_activation(usual[i]).function};
    }
  }

  // `gates` starts as the step's projected input.
  void step(double* gates, double* hidden, double* memory) const {
    multiply(hidden);
    if (cell_ == Cell::kLstm) return step_lstm(gates, hidden, memory);
    if (cell_ != Cell::kSimple) return step_gru(gates, hidden);
    for (int64_t i = 0; i < size_; ++i) hidden[i] = activate(0, gates[i] + products_[i]);
  }

 private:
  double activate(size_t which, double x) const {
    return activations_[which](std::clamp(x, -clip_, clip_));
  }

  void multiply(const double* state) const {
    std::ranges::fill(products_, 0);
    add_products(std::span(state, size_), weights_, products_);
  }

  void step_lstm(const double* gates, double* hidden, double* memory) const {
    for (int64_t i = 0; i < size_; ++i) {
      const auto sum = [&](int64_t gate) {
        return gates[gate * size_ + i] + products_[gate * size_ + i];
      };
      const auto peeping = [&](int64_t gate) {
        return activate(0, sum(gate) + extra_[gate * size_ + i] * memory[i]);
      };
      const double admitted = peeping(0);
      const double kept = couples_gates_ ? 1 - admitted : peeping(2);
      memory[i] = kept * memory[i] + admitted * activate(1, sum(3));
      hidden[i] = peeping(1) * activations_[2](memory[i]);
    }
  }

  void step_gru(double* gates, double* hidden) const {
    for (int64_t i = 0; i < 2 * size_; ++i) gates[i] = activate(0, gates[i] + products_[i]);
    const double* reset = gates + size_;
    if (cell_ == Cell::kResetFirst) {
      for (int64_t i = 0; i < size_; ++i) reset_state_[i] = reset[i] * hidden[i];
      multiply(reset_state_.data());
    }
    for (int64_t i = 0; i < size_; ++i) {
      double recurrent = products_[2 * size_ + i];
      if (cell_ == Cell::kResetLast) recurrent = reset[i] * (recurrent + extra_[i]);
      hidden[i] =
          (1 - gates[i]) * activate(1, gates[2 * size_ + i] + recurrent) + gates[i] * hidden[i];
    }
  }

  Cell cell_;
  int64_t size_;
  int64_t width_;
  const double* weights_;
  const double* extra_;
  double clip_;
  bool couples_gates_;
  std::array<Activation, 3> activations_;
  std::span<double> products_;
  std::span<double> reset_state_;
};

void run(const Call& call) {
  using enum recurrence::Input;
  const Shape& shape = call.output().shape;
  const int64_t directions = shape[1];
  const int64_t batch = shape[2];
  const int64_t size = shape[3];
  const int64_t width = call.input(kProjected).shape[3];
  const auto load_or_zeros = [&](size_t input, int64_t count) {
    return call.has_input(input) ? load<double>(call, call.input(input))
                                 : call.scratch.make<double>(count);
  };
  double* projected = load<double>(call, call.input(kProjected)).data();
  const double* weights = load<double>(call, call.input(kWeights)).data();
  const double* extra = load_or_zeros(kExtra, directions * size * 3).data();
  const std::span<double> hidden = load<double>(call, call.input(kHidden));
  const std::span<double> memory = load_or_zeros(kCell, std::ssize(hidden));
  const std::span<double> history = call.scratch.make<double>(shape.elements());

  for (int64_t direction = 0; direction < directions; ++direction) {
    const Stepper stepper(call, direction, weights, extra);
    const bool backward = direction == 1 || call.attributes.integer("reverse") != 0;
    for (int64_t item = 0; item < batch; ++item) {
      const int64_t length = recurrence::length_of(call.inputs[kLengths], item, shape[0]);
      const int64_t state = (direction * batch + item) * size;
      for (int64_t step = 0; step < length; ++step) {
        const int64_t time = backward ? length - 1 - step : step;
        stepper.step(projected + ((time * batch + item) * directions + direction) * width,
                     &hidden[state], &memory[state]);
        std::copy_n(&hidden[state], size, &history[time * hidden.size() + state]);
      }
    }
  }
  store(history, call.output());
  store(hidden, call.output(1));
  if (call.outputs.size() > 2) store(memory, call.output(2));
}

Profile profile(std::string_view summary) {
  return {.computation_structures = {Structure::kScan, Structure::kSummaryState},
          .preservation_classes = {Preservation::kOrder, Preservation::kSummaryState},
          .possible_primitives = {"packed_gemm", "gemv", "streaming_state_update"},
          .pipeline = {"project the inputs", "multiply the state", "gate"},
          .summary = summary};
}

std::vector<AttributeDef> attributes_with(std::vector<AttributeDef> own) {
  for (const std::string_view name : {"activation_alpha", "activation_beta", "activations", "clip",
                                      "direction", "hidden_size", "layout"}) {
    own.push_back({name});
  }
  return own;
}

}  // namespace

void define_recurrent_layers(OpSet& ops) {
  ops.add({
      .name = "RNN",
      .inputs = {3, 6},
      .outputs = {0, 2},
      .attributes = attributes_with({}),
      .profile = profile("Runs a simple recurrent layer over a sequence."),
      .expand = [](Builder& builder,
                   const SourceNode& source) { return expand(builder, source, Cell::kSimple, 1); },
  });
  ops.add({
      .name = "GRU",
      .inputs = {3, 6},
      .outputs = {0, 2},
      .attributes = attributes_with({{"linear_before_reset"}}),
      .profile = profile("Runs a layer of gated recurrent units over a sequence."),
      .expand =
          [](Builder& builder, const SourceNode& source) {
            const bool resets_last = source.attributes.integer("linear_before_reset", 0) != 0;
            return expand(builder, source, resets_last ? Cell::kResetLast : Cell::kResetFirst, 3);
          },
  });
  ops.add({
      .name = "LSTM",
      .inputs = {3, 8},
      .outputs = {0, 3},
      .attributes = attributes_with({{"input_forget"}}),
      .profile = profile("Runs a long short-term memory layer over a sequence."),
      .expand = [](Builder& builder,
                   const SourceNode& source) { return expand(builder, source, Cell::kLstm, 4); },
  });
  ops.add({
      .name = "com.microsoft.DynamicQuantizeLSTM",
      .inputs = {3, 12},
      .outputs = {0, 3},
      .attributes = attributes_with({{"input_forget"}}),
      .profile = profile("Runs an LSTM whose weights are 8-bit codes."),
      .expand = expand_quantized,
  });
  ops.add({
      .name = "Recurrence",
      .internal = true,
      .inputs = {3, 6},
      .outputs = {2, 3},
      .attributes = {{"activations"},
                     {"alphas"},
                     {"betas"},
                     {"cell"},
                     {"clip"},
                     {"input_forget"},
                     {"reverse"}},
      .profile = profile("Takes the steps of a recurrent layer whose inputs are projected."),
      .infer = infer,
      .run = run,
  });
}

}  // namespace linnet::ops
