#include <cmath>

#include "ops/common/elements.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

constexpr int64_t kLargestExactFloat = int64_t{1} << 24;

[[noreturn]] void fail_too_long() {
  fail(ErrorCode::kInvalidArgument, "the range has more than 2^40 elements, the limit");
}

int64_t count_steps(double start, double limit, double delta) {
  const double count = std::ceil((limit - start) / delta);
  if (std::isnan(count)) fail(ErrorCode::kInvalidArgument, "the range's length is not a number");
  if (count > static_cast<double>(kMaxElements)) fail_too_long();
  return count > 0 ? static_cast<int64_t>(count) : 0;
}

// Unsigned arithmetic holds the distance between any two integers.
template <typename Integer>
int64_t count_steps(Integer start, Integer limit, Integer delta) {
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  const uint64_t distance =
      static_cast<uint64_t>(larger(start, limit)) - static_cast<uint64_t>(smaller(start, limit));
  const uint64_t count = (distance - 1) / static_cast<uint64_t>(magnitude(delta)) + 1;
  if (count > kMaxElements) fail_too_long();
  return static_cast<int64_t>(count);
}

int64_t length_of(const TensorView& start, const TensorView& limit, const TensorView& delta) {
  int64_t length = 0;
  with_wide_type(start.dtype, [&]<typename Wide>(Wide) {
    const auto step = read_as<Wide>(delta.dtype, delta.data);
    if (step == 0) fail(ErrorCode::kInvalidArgument, "the range's delta is 0");
    length = count_steps(read_as<Wide>(start.dtype, start.data),
                         read_as<Wide>(limit.dtype, limit.data), step);
  });
  return length;
}

// The scalar's value, if it is a moderate integer that is known from shapes alone.
std::optional<Dim> integer_value(const Value& value) {
  if (const std::optional<double> number = value.scalar()) {
    const bool fits = std::abs(*number) <= static_cast<double>(kMaxElements);
    if (fits && *number == std::trunc(*number)) return static_cast<int64_t>(*number);
    return std::nullopt;
  }
  return value.contents ? std::optional(value.contents->front()) : std::nullopt;
}

std::optional<Dim> length_from_shapes(ShapeRule& rule, DType dtype) {
  const std::optional<Dim> start = integer_value(rule.input(0));
  const std::optional<Dim> limit = integer_value(rule.input(1));
  const int64_t delta = integer_value(rule.input(2)).value_or(0).constant().value_or(0);
  // The 16-bit floats round sizes that ordinary inputs have.
  if (!start || !limit || delta == 0 || dtype == DType::kF16 || dtype == DType::kBF16) return {};
  if (dtype == DType::kF32) {
    for (const Dim& end : {*start, *limit}) {
      if (end.is_constant()) continue;
      rule.require_at_least(kLargestExactFloat, rule.symbols().max(end, -end),
                            "an end of the range is too large to be exact in float32");
    }
  }
  const Dim distance = delta > 0 ? *limit - *start : *start - *limit;
  return ceil_div(rule.symbols().max(distance, 0), std::abs(delta));
}

Dim length_of(ShapeRule& rule, DType dtype) {
  const std::optional<Constant>& start = rule.input(0).constant;
  const std::optional<Constant>& limit = rule.input(1).constant;
  const std::optional<Constant>& delta = rule.input(2).constant;
  if (start && limit && delta) return length_of(start->load(), limit->load(), delta->load());
  const std::optional<Dim> length = length_from_shapes(rule, dtype);
  return length ? *length : rule.measured_size();
}

void infer(ShapeRule& rule) {
  const DType dtype = common_type(rule, Types::kNumbers);
  for (size_t index = 0; index < 3; ++index) {
    rule.require_equal(product(rule.input(index).shape), 1, "each input must have one element");
  }
  rule.set_output(0, dtype, {length_of(rule, dtype)});
}

void measure(const Call& call, std::span<int64_t> sizes) {
  sizes[0] = length_of(call.input(0), call.input(1), call.input(2));
}

void run(const Call& call) {
  const TensorView& output = call.output();
  with_wide_type(output.dtype, [&]<typename Wide>(Wide) {
    const auto start = read_as<Wide>(output.dtype, call.input(0).data);
    const auto delta = read_as<Wide>(output.dtype, call.input(2).data);
    const std::span<Wide> values = call.scratch.take<Wide>(output.elements());
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = plus(start, times(static_cast<Wide>(i), delta));
    }
    store(values, output);
  });
}

}  // namespace

void define_range(OpSet& ops) {
  ops.add({
      .name = "Range",
      .inputs = {3, 3},
      .attributes = {{"stash_type"}},  // asks for no more precision than the loop has
      .profile = generator_profile("Counts from a start toward a limit in equal steps."),
      .infer = infer,
      .run = run,
      .measure = measure,
  });
}

}  // namespace linnet::ops
