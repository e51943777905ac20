#include "ops/common/elements.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

void infer(ShapeRule& rule) {
  check_count(rule.attributes().dims("end").size(), 1, "end");
  rule.set_output(0, input_type(rule, 0, Types::kIntegers), rule.input(0).shape);
}

void run(const Call& call) {
  const int64_t end = call.attributes.dims("end")[0].evaluate(call.symbols);
  for (const int64_t index : load<int64_t>(call, call.input(0))) {
    if (index >= 0 && index < end) continue;
    fail(ErrorCode::kInvalidArgument, "{} must be from 0 to {}, not {}",
         call.attributes.text("what", "an index"), end - 1, index);
  }
  copy_input(call);
}

}  // namespace

void define_check_range(OpSet& ops) {
  ops.add({
      .name = "CheckRange",
      .internal = true,
      .attributes = {{.name = "end", .symbolic = true}, {"what"}},
      .profile = {.possible_primitives = {"host_read"},
                  .pipeline = {"check", "copy"},
                  .summary = "Passes integers on, and fails if one is negative or too large."},
      .infer = infer,
      .run = run,
  });
}

}  // namespace linnet::ops
