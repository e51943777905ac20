#include "backends/gpu/lower/store.h"

#include <algorithm>
#include <bit>

#include "backends/gpu/lower/expression.h"

namespace linnet::gpu {
namespace {

Expression store_of(const Node& node) {
  if (node.region) return node.region->store;
  return has_formula(node) ? expression_of(node) : Expression(1);
}

std::string load(Writer& writer, const Strided& source, int width, std::string_view at) {
  if (width == 1) return writer.element(source, at);
  const size_t last = source.shape.size() - 1;
  if (source.strides[last] == 0) return fmt::format("splat({})", writer.element(source, at));
  const std::string start = writer.size(source.offset);
  const std::string first = start + " + " + writer.offset(at, source.shape, source.strides);
  if (source.has_quads_along(last))
    return fmt::format("{}[({}) >> 2]", writer.read(source.binding, "float4"), first);
  const std::string buffer = writer.read(source.binding);
  return fmt::format("make4({0}[{1}], {0}[{1} + {2}], {0}[{1} + 2 * {2}], {0}[{1} + 3 * {2}])",
                     buffer, first, writer.size(source.strides[last]));
}

std::string finish_at(Writer& writer, int width, const std::optional<Strided>& bias,
                      std::string_view element, std::string_view at) {
  const Node& node = writer.node();
  const Expression expression = store_of(node);
  writer.define(print_function("finish", expression));

  const std::string_view type = width == 1 ? "float" : "float4";
  std::vector<std::string> arguments = {"result"};
  std::string code = fmt::format("{} result = {}{};\n", type, element,
                                 bias ? " + " + load(writer, *bias, width, at) : "");
  for (const Term& term : expression) {
    if (term.kind != Term::Kind::kInput) continue;
    const Strided source =
        Strided::dense({Binding::Kind::kInput, term.input}, node.inputs[term.input]->shape)
            .through(term.view, node.output()->shape);
    arguments.push_back(fmt::format("operand{}", arguments.size()));
    code += fmt::format("{} {} = {};\n", type, arguments.back(), load(writer, source, width, at));
  }
  if (width == 1) return fmt::format("{}result = finish({});\n", code, fmt::join(arguments, ", "));
  return fmt::format("{}result = {};\n", code, call_on_quads("finish", arguments));
}

std::string store_one(Writer& writer, const std::optional<Strided>& bias, std::string_view element,
                      std::string_view at) {
  const std::string code = finish_at(writer, 1, bias, element, at);
  return fmt::format("{}{}[{}] = result;\n", code, writer.write({Binding::Kind::kOutput, 0}), at);
}

constexpr std::string_view kElements = R"(
int at = (group * $threads + thread) * $width;
await_inputs();
if (at < $elements) {
  $value element = $zero;
  $compute
  $store
}
)";

}  // namespace

int widest_store(const Node& node) {
  const Dims& shape = node.output()->shape;
  return !shape.empty() && is_multiple(shape.back(), 4) ? 4 : 1;
}

std::string store_code(Writer& writer, int width, const std::optional<Strided>& bias) {
  if (width == 1) return store_one(writer, bias, "element", "at");
  const std::string code = finish_quad_code(writer, bias);
  return code + write_quad_code(writer, "at", "result");
}

std::string finish_quad_code(Writer& writer, const std::optional<Strided>& bias) {
  return finish_at(writer, 4, bias, "element", "at");
}

std::string write_quad_code(Writer& writer, std::string_view at, std::string_view value) {
  return fmt::format("{}[{} >> 2] = {};\n", writer.write({Binding::Kind::kOutput, 0}, "float4"), at,
                     value);
}

std::string store_quad_code(Writer& writer, bool is_whole, const std::optional<Strided>& bias) {
  if (is_whole) return store_code(writer, 4, bias);
  return fmt::format("for (int one = at; one < at + count; one++) {{\n{}}}\n",
                     store_one(writer, bias, "component(element, one - at)", "one"));
}

int usual_threads(const Traits& traits) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::min(traits.max_threads, 128))));
}

ElementKernel::ElementKernel(const Target& target, const Node& node, std::string name, int width)
    : writer_(target, node, std::move(name), usual_threads(target.traits)), width_(width) {}

Dispatch ElementKernel::finish(std::string_view text, Fields fields, const Dim& iterations,
                               const std::optional<Strided>& bias) {
  const Dim elements = product(writer_.node().output()->shape);
  fields.insert({{"width", width_},
                 {"value", width_ == 1 ? "float" : "float4"},
                 {"zero", width_ == 1 ? "0.0f" : "splat(0.0f)"},
                 {"elements", writer_.size(elements)},
                 {"compute", text},
                 {"store", store_code(writer_, width_, bias)}});
  return writer_.finish(kElements, std::move(fields),
                        ceil_div(elements, int64_t{width_} * writer_.threads()), iterations);
}

Plan plan_of(Dispatch dispatch) {
  Plan plan;
  plan.variants.push_back({dispatch.shader.name, {std::move(dispatch)}});
  return plan;
}

}  // namespace linnet::gpu
