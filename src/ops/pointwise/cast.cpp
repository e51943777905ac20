#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>
#include <utility>

#include "base/packing.h"
#include "base/real_text.h"
#include "base/strings.h"
#include "ops/common/narrowing.h"
#include "ops/common/pointwise.h"

namespace linnet::ops {
namespace {

Value* cast_as_asked(Builder& builder, const SourceNode& source, DType to) {
  Value* input = required_input(source, 0);
  if (!is_narrow_float(to) || input->dtype == to) return cast(builder, input, to);
  Attributes attributes = source.attributes;
  attributes.set("to", onnx_code(to));
  return builder.add("Cast", {input}, std::move(attributes));
}

Values expand_cast(Builder& builder, const SourceNode& source) {
  return {cast_as_asked(builder, source, type_attribute(source.attributes, "to"))};
}

Values expand_cast_like(Builder& builder, const SourceNode& source) {
  return {cast_as_asked(builder, source, required_input(source, 1)->dtype)};
}

void infer(ShapeRule& rule) {
  narrowing_of(rule.attributes());
  rule.set_output(0, type_attribute(rule.attributes(), "to"), rule.input(0).shape);
}

// Eight digits, as ONNX Runtime writes.
std::string text_of(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "INF" : "-INF";
  return fmt::format("{:.8g}", value);
}

void write_texts(const Call& call) {
  with_wide_type(call.input(0).dtype, [&]<typename Wide>(Wide) {
    std::ranges::transform(load<Wide>(call, call.input(0)), call.output().as<String>(), [](Wide x) {
      if constexpr (std::is_floating_point_v<Wide>) {
        return String::of(text_of(x));
      } else {
        return String::of(std::to_string(x));
      }
    });
  });
}

// from_chars ignores the locale, but takes neither spaces nor a plus sign.
template <typename Number>
std::errc parse_all(std::string_view text, Number& number) {
  constexpr std::string_view kSpaces = " \t\n\r\f\v";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  text = text.substr(0, text.find_last_not_of(kSpaces) + 1);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const auto [end, error] = number_from_chars(text.begin(), text.end(), number);
  return end == text.end() ? error : std::errc::invalid_argument;
}

double parse_real(std::string_view text) {
  constexpr size_t kMaxShown = 40;
  double number = 0;
  const std::errc error = parse_all(text, number);
  if (error == std::errc()) return number;
  fail(ErrorCode::kInvalidArgument, "the string '{}{}' is {}", text.substr(0, kMaxShown),
       text.size() > kMaxShown ? "..." : "",
       error == std::errc::result_out_of_range ? "out of range" : "not a number");
}

// Integers are read as such, since a double does not hold all of them.
template <typename Wide>
std::span<Wide> read_texts(const Call& call) {
  const std::span<Wide> numbers = call.scratch.take<Wide>(call.input(0).elements());
  for (size_t i = 0; i < numbers.size(); ++i) {
    const std::string_view text = call.input(0).as<String>()[i].text();
    if (parse_all(text, numbers[i]) == std::errc()) continue;
    const double real = parse_real(text);
    numbers[i] = read_as<Wide>(DType::kF64, &real);
  }
  return numbers;
}

void run(const Call& call) {
  const TensorView& input = call.input(0);
  const TensorView& output = call.output();
  const bool from_text = input.dtype == DType::kString;
  if (input.dtype == output.dtype) return copy_input(call);
  if (output.dtype == DType::kString) return write_texts(call);
  if (is_narrow_float(output.dtype)) {
    return store_narrow_floats(call,
                               from_text ? read_texts<double>(call) : load<double>(call, input));
  }
  if (from_text) {
    return with_wide_type(output.dtype == DType::kBool ? DType::kF64 : output.dtype,
                          [&]<typename Wide>(Wide) { store(read_texts<Wide>(call), output); });
  }
  convert(input.dtype, input.data, 1, output.dtype, output.data, input.elements());
}

SymbolicResult symbolic(Operands x, const Node& node, const Symbols& /*symbols*/) {
  if (!is_integer(node.inputs[0]->dtype) && node.inputs[0]->dtype != DType::kBool) return {};
  const DType to = node.output()->dtype;
  if (to == DType::kI64 || is_float(to)) return x[0];
  // A size is taken to fit, as the model's author took it to.
  if (to == DType::kI32 && std::in_range<int32_t>(x[0].constant().value_or(0))) return x[0];
  return {};
}

void infer_bit_cast(ShapeRule& rule) {
  const DType from = rule.input(0).dtype;
  const DType to = type_attribute(rule.attributes(), "to");
  if (from == DType::kString || bits_of(from) != bits_of(to)) {
    fail(ErrorCode::kModel, "the bits of {} cannot be read as {}", name_of(from), name_of(to));
  }
  rule.set_output(0, to, rule.input(0).shape);
}

void run_bit_cast(const Call& call) {
  copy_input(call);
  const TensorView& output = call.output();
  if (is_narrow(output.dtype)) keep_low_bits(output.dtype, output.as<uint8_t>(), output.elements());
}

}  // namespace

void define_cast(OpSet& ops) {
  // Canonical nodes have `saturate` and `round_mode` only if they make narrow floats.
  OpDef to_type = pointwise({"Cast", 1, infer, "Converts to another element type.", run, symbolic});
  to_type.attributes = {{"to"}, {"saturate"}, {"round_mode"}};
  to_type.expand = expand_cast;
  ops.add(std::move(to_type));

  ops.add({
      .name = "CastLike",
      .inputs = {2, 2},
      .attributes = {{"saturate"}, {"round_mode"}},
      .profile = pointwise_profile("Converts to the element type of another tensor."),
      .expand = expand_cast_like,
  });

  OpDef bit_cast = pointwise({"BitCast", 1, infer_bit_cast,
                              "Reads the bits of each element as another type.", run_bit_cast});
  bit_cast.attributes = {{"to"}};
  bit_cast.profile.preservation_classes.remove(Preservation::kRepresentation);
  ops.add(std::move(bit_cast));
}

}  // namespace linnet::ops
