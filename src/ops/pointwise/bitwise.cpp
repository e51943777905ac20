// Operators on the bits of integers, in two's complement.
#include <algorithm>

#include "ops/common/pointwise.h"

namespace linnet::ops {
namespace {

constexpr auto kIntegers = infer_same_type<Types::kIntegers>;

template <typename Function>
constexpr auto on_bits(Function /*function*/) {
  return +[](const Call& call) { map_elements<uint64_t>(call, Function{}); };
}

bool shifts_left(const Attributes& attributes) {
  const std::string_view direction = attributes.text("direction", "");
  if (direction != "LEFT" && direction != "RIGHT") {
    fail(ErrorCode::kModel, "'direction' must be LEFT or RIGHT, not '{}'", direction);
  }
  return direction == "LEFT";
}

void infer_shift(ShapeRule& rule) {
  shifts_left(rule.attributes());
  kIntegers(rule);
}

// Seen as unsigned, a negative count is a huge one: both shift every bit out.
void run_shift(const Call& call) {
  constexpr uint64_t kLast = 63;
  const bool left = shifts_left(call.attributes);
  const bool keeps_sign = !left && is_signed_integer(call.output().dtype);
  map_elements<uint64_t>(call, [=](uint64_t x, uint64_t count) -> uint64_t {
    if (keeps_sign) return static_cast<int64_t>(x) >> std::min(count, kLast);
    if (count > kLast) return 0;
    return left ? x << count : x >> count;
  });
}

}  // namespace

void define_bitwise(OpSet& ops) {
  const std::initializer_list<PointwiseRow> rows = {
      {"BitwiseAnd", 2, kIntegers, "Keeps the bits that are set in both inputs.",
       on_bits([](uint64_t a, uint64_t b) { return a & b; })},
      {"BitwiseOr", 2, kIntegers, "Keeps the bits that are set in either input.",
       on_bits([](uint64_t a, uint64_t b) { return a | b; })},
      {"BitwiseXor", 2, kIntegers, "Keeps the bits that are set in exactly one input.",
       on_bits([](uint64_t a, uint64_t b) { return a ^ b; })},
      {"BitwiseNot", 1, kIntegers, "Flips every bit.", on_bits([](uint64_t x) { return ~x; })},
  };
  for (const PointwiseRow& row : rows) ops.add(pointwise(row));

  OpDef shift = pointwise({"BitShift", 2, infer_shift, "Moves bits left or right.", run_shift});
  shift.attributes = {{"direction"}};
  ops.add(std::move(shift));
}

}  // namespace linnet::ops
