#include "tasks/speech/staged_glue.h"

#include <fmt/format.h>

#include <algorithm>
#include <variant>

#include "ops/common/expr.h"

namespace linnet {
namespace {

using ops::Expr;

// About two minutes at the usual frame rate. More means a fault, such as a logarithm undone twice.
constexpr int64_t kMaxDuration = 10'000;

// JSON does not tell 1 from 1.0.
double number_attribute(const Attributes& attributes, std::string_view name, float fallback) {
  const Attribute* attribute = attributes.find(name);
  const auto* whole = attribute != nullptr ? std::get_if<int64_t>(attribute) : nullptr;
  return whole != nullptr ? static_cast<double>(*whole) : attributes.real(name, fallback);
}

// The first choice is the default.
template <typename T>
T choice_attribute(const Attributes& attributes, std::string_view name,
                   std::initializer_list<std::pair<std::string_view, T>> choices) {
  const std::string_view given = attributes.text(name, choices.begin()->first);
  std::vector<std::string_view> names;
  for (const auto& [text, value] : choices) {
    if (text == given) return value;
    names.push_back(text);
  }
  fail(ErrorCode::kModel, "'{}' must be one of {}, not '{}'", name,
       fmt::to_string(fmt::join(names, ", ")), given);
}

Values expand_durations(Builder& builder, const SourceNode& source) {
  const ops::Inputs inputs(builder, source);
  const Attributes& attributes = source.attributes;
  Expr frames = inputs[0].cast(DType::kF32);
  if (ops::flag_attribute(attributes, "log")) frames = frames.apply("Exp");
  frames = frames + -number_attribute(attributes, "offset", 0);
  if (const Expr scale = inputs.optional(1); scale != nullptr) {
    frames = frames * scale.cast(DType::kF32);
  }
  frames = frames.apply(choice_attribute<std::string_view>(
      attributes, "rounding", {{"nearest", "Round"}, {"up", "Ceil"}, {"down", "Floor"}}));

  const int64_t least = attributes.integer("min", 0);
  const int64_t most = attributes.integer("max", kMaxDuration);
  if (least < 0 || most < least || most > kMaxDuration) {
    fail(ErrorCode::kModel, "'min' and 'max' must be in order, from 0 to {}", kMaxDuration);
  }
  frames = frames.apply("Max", frames.scalar(static_cast<double>(least)));
  if (attributes.has("max")) frames = frames.apply("Min", frames.scalar(static_cast<double>(most)));
  return {frames.cast(DType::kI64)};
}

Expr running_sum(const Expr& list) {
  return ops::add_from_source(list.builder(), "CumSum", {list}, {{"axis", Dims{0}}});
}

// For each frame, the position that it repeats: the number of positions that end at or before it.
Expr positions_of_frames(const Expr& durations) {
  Builder& builder = durations.builder();
  const Dim& count = durations.size(0);
  const Expr ends = running_sum(durations);
  // With no frame at all, the stages after this would have nothing to work on.
  const Expr total = ends.slice(0, count - 1, 1).apply("Max", ends.scalar(1));
  const Dim frames = ops::tensor_as_size(total, "the number of frames");
  builder.require_at_least(frames, 1, "there are no frames");
  const Expr marks = ops::add_from_source(
      builder, "ScatterElements",
      {ends.scalar(0).expand({frames + 1}), ends, ends.scalar(1).expand({count})},
      {{"reduction", "add"}});
  return running_sum(marks.slice(0, 0, frames))
      .apply("Min", ops::size_as_tensor(builder, count - 1));
}

Values expand_length_regulator(Builder& builder, const SourceNode& source) {
  const ops::Inputs inputs(builder, source);
  const size_t axis = normalize_axis(source.attributes.integer("axis"), inputs[0]->rank());
  const Dim& count = inputs[0].size(axis);
  if (!is_integer(inputs[1]->dtype)) {
    fail(ErrorCode::kModel, "the durations must be integers; pass them through linnet.Durations");
  }
  const Dim given = product(inputs[1]->shape);
  const std::string mismatch =
      fmt::format("axis {} does not have a position for each duration", axis);
  if (count.is_constant() && !given.is_constant()) {
    fail(ErrorCode::kModel, "{}; give the axis of time", mismatch);
  }
  builder.require_equal(count, given, mismatch);
  builder.require_at_least(count, 1, "there is nothing to repeat");
  const Expr durations =
      inputs[1].reshape({count}).require_below(kMaxDuration + 1, "a duration in frames");
  return {inputs[0].gather(positions_of_frames(durations), axis)};
}

OpSet define_glue() {
  OpSet glue;
  glue.add({
      .name = "linnet.Durations",
      .inputs = {1, 2},
      .attributes = {{"log"}, {"offset"}, {"rounding"}, {"min"}, {"max"}},
      .expand = expand_durations,
  });
  glue.add({
      .name = "linnet.LengthRegulator",
      .inputs = {2, 2},
      .attributes = {{"axis"}},
      .expand = expand_length_regulator,
  });
  return glue;
}

}  // namespace

const OpSet& glue_operators() {
  static const OpSet glue = define_glue();
  return glue;
}

}  // namespace linnet
