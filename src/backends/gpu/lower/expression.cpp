#include "backends/gpu/lower/expression.h"

#include <map>

#include "backends/gpu/lower/writer.h"

namespace linnet::gpu {
namespace {

// The operands are $a, $b and $c. Comparisons test for NaN themselves, as shader compilers may not.
const std::map<std::string_view, std::string_view>& formulas() {
  static const std::map<std::string_view, std::string_view> table = {
      {"Abs", "fabs($a)"},
      {"Add", "$a + $b"},
      {"And", "truth(is_true($a) && is_true($b))"},
      {"Atan", "pick(atan($a), $a, is_nan($a))"},
      {"Cast", "$a"},
      {"Ceil", "ceil($a)"},
      {"Cos", "cos($a)"},
      {"Div", "$a / $b"},
      {"Elu", "pick($a, $alpha * expm1($a), $a < 0.0f)"},
      {"Equal", "truth($a == $b && !is_nan($a))"},
      {"Erf", "erf($a)"},
      {"Exp", "exp($a)"},
      {"Expm1", "expm1($a)"},
      {"Floor", "floor($a)"},
      {"Gelu", "0.5f * $a * (1.0f + erf($a * 0.70710678f))"},
      {"Greater", "truth($a > $b)"},
      {"GreaterOrEqual", "truth($a >= $b)"},
      {"HardSigmoid", "unit_clamp($alpha * $a + $beta)"},
      {"HardSwish", "$a * unit_clamp($a / 6.0f + 0.5f)"},
      {"IsNaN", "truth(is_nan($a))"},
      {"LeakyRelu", "pick($a, $alpha * $a, $a < 0.0f)"},
      {"Less", "truth($a < $b)"},
      {"LessOrEqual", "truth($a <= $b)"},
      {"Log", "log($a)"},
      {"Log1p", "log1p($a)"},
      {"Max", "larger($a, $b)"},
      {"Min", "smaller($a, $b)"},
      {"Mul", "$a * $b"},
      {"Neg", "-$a"},
      {"Not", "truth(!is_true($a))"},
      {"Or", "truth(is_true($a) || is_true($b))"},
      {"PRelu", "pick($a, $a * $b, $a < 0.0f)"},
      {"Pow", "power($a, $b)"},
      {"Reciprocal", "1.0f / $a"},
      {"Relu", "larger($a, 0.0f)"},
      {"Round", "rint($a)"},
      {"Sigmoid", "1.0f / (1.0f + exp(-$a))"},
      {"Sign", "pick(truth($a > 0.0f) - truth($a < 0.0f), $a, is_nan($a))"},
      {"Sin", "sin($a)"},
      {"Softplus", "larger($a, 0.0f) + log1p(exp(-fabs($a)))"},
      {"Sqrt", "sqrt($a)"},
      {"Sub", "$a - $b"},
      {"Tan", "sin($a) / cos($a)"},
      {"Tanh", "tanh($a)"},
      {"Where", "pick($c, $b, is_true($a))"},
      {"Xor", "truth(is_true($a) != is_true($b))"},
  };
  return table;
}

std::string_view formula_of(const Term& term, const Expression& expression) {
  const std::string_view name = term.op->name;
  if (name == "Cast" && term.dtype == DType::kBool) return "truth(is_true($a))";
  if (name == "Gelu" && term.attributes.text("approximate", "none") == "tanh")
    return "$a / (1.0f + exp(-1.59576912f * ($a + 0.044715f * $a * $a * $a)))";
  if (name == "Pow") {
    const Term& exponent = expression[term.operands[1]];
    if (exponent.kind == Term::Kind::kConstant && exponent.constant == 2) return "$a * $a";
  }
  const auto found = formulas().find(name);
  if (found == formulas().end()) refuse(fmt::format("there is no GPU formula for {}", name));
  return found->second;
}

std::string print_application(const Term& term, const Expression& expression) {
  Fields fields = {{"alpha", float_literal(term.attributes.real("alpha", 0))},
                   {"beta", float_literal(term.attributes.real("beta", 0))}};
  for (size_t index = 0; index < term.operands.size(); ++index)
    fields[std::string(1, "abc"[index])] = fmt::format("term{}", term.operands[index]);
  return expand(formula_of(term, expression), fields);
}

}  // namespace

bool has_formula(const Node& node) {
  return formulas().contains(node.op->name) && node.inputs.size() <= (node.is("Where") ? 3 : 2);
}

Expression expression_of(const Node& node) {
  Expression terms;
  Term result = {.kind = Term::Kind::kApply,
                 .dtype = node.output()->dtype,
                 .op = node.op,
                 .attributes = node.attributes};
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    result.operands.push_back(index);
    terms.push_back(
        {.kind = Term::Kind::kInput,
         .input = index,
         .view = AxisMap::broadcasting(node.inputs[index]->shape, node.output()->shape)});
  }
  terms.push_back(std::move(result));
  return terms;
}

std::string print_function(std::string_view name, const Expression& expression) {
  std::string arguments = "float element";
  std::string body;
  for (size_t index = 0; index < expression.size(); ++index) {
    const Term& term = expression[index];
    if (term.kind == Term::Kind::kInput) {
      arguments += fmt::format(", float term{}", index);
      continue;
    }
    body += fmt::format("  float term{} = {};\n", index,
                        term.kind == Term::Kind::kElement    ? "element"
                        : term.kind == Term::Kind::kConstant ? float_literal(term.constant)
                                                             : print_application(term, expression));
  }
  return fmt::format("FUNCTION float {}({}) {{\n{}  return term{};\n}}\n", name, arguments, body,
                     expression.size() - 1);
}

std::string call_on_quads(std::string_view name, const std::vector<std::string>& arguments) {
  std::vector<std::string> calls;
  for (const char part : {'x', 'y', 'z', 'w'}) {
    const std::string separator = fmt::format(".{}, ", part);
    calls.push_back(fmt::format("{}({}.{})", name, fmt::join(arguments, separator), part));
  }
  return fmt::format("make4({})", fmt::join(calls, ", "));
}

}  // namespace linnet::gpu
