#include <cstring>

#include "ops/common/pointwise.h"

namespace linnet::ops {
namespace {

void infer(ShapeRule& rule) {
  input_type(rule, 0, Types::kBool);
  rule.set_output(0, common_type(rule, Types::kAny, 1), broadcast_inputs(rule));
}

void run(const Call& call) {
  const Operand condition(call, 0);
  const Operand if_true(call, 1);
  const Operand if_false(call, 2);
  const int64_t count = call.output().elements();
  std::byte* target = call.output().bytes();
  with_block_size(size_of(call.output().dtype), [&](auto size) {
    for (int64_t i = 0; i < count; ++i) {
      const Operand& chosen =
          condition.data[i * condition.step] != std::byte{0} ? if_true : if_false;
      std::memcpy(target + i * size, chosen.data + i * chosen.step * size, size);
    }
  });
}

SymbolicResult symbolic(Operands x, const Node& /*node*/, const Symbols& /*symbols*/) {
  if (!x[0].is_constant()) return {};
  return x[0] == 0 ? x[2] : x[1];
}

}  // namespace

void define_where(OpSet& ops) {
  ops.add(pointwise(
      {"Where", 3, infer, "Picks from one of two tensors by a condition.", run, symbolic}));
}

}  // namespace linnet::ops
