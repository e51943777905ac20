#include "ops/common/iteration.h"

#include <algorithm>
#include <limits>
#include <span>

#include "ir/control.h"
#include "ops/common/containers.h"

namespace linnet::ops {
namespace {

constexpr int64_t kMaxInlinedIterations = 1024;

bool is_true(const Value& condition) { return condition.scalar().value_or(0) != 0; }

// Builds a loop as one node. Where that cannot be, as when a carried value changes its rank, it
// inlines an iteration and tries again with the rest.
class LoopBuilder {
 public:
  LoopBuilder(Builder& builder, Value* limit, size_t carried_count, const Iteration& iteration)
      : builder_(builder), limit_(limit), carried_count_(carried_count), iteration_(iteration) {}

  // A state is the condition, the carried values and the collected sequences, in that order.
  Values build(Values state) {
    for (int64_t first = 0; first <= kMaxInlinedIterations; ++first) {
      try {
        if (std::optional<Values> results = add_node(state, first)) return *results;
        reason_ = "a carried value's rank";
      } catch (const UndecidableInBody& undecidable) {
        reason_ = undecidable.what;
        limit_ = builder_.constant(builder_.decide(limit_, "the number of iterations"));
      }
      if (!runs(first, state[0])) return ended(state);
      state = iterate(builder_, first, state);
    }
    fail(ErrorCode::kNotImplemented,
         "{} may change with each iteration, which works for at most {} of them", reason_,
         kMaxInlinedIterations);
  }

 private:
  Values iterate(Builder& builder, const Dim& counter, const Values& state) const {
    const auto collected = state.begin() + 1 + static_cast<std::ptrdiff_t>(carried_count_);
    const LoopState next = iteration_(builder, counter, Values(state.begin() + 1, collected));
    Values result = {next.condition != nullptr ? as_condition(builder, next.condition)
                                               : builder.scalar(DType::kBool, 1)};
    result.insert(result.end(), next.carried.begin(), next.carried.end());
    for (Value* tensor : next.collected) {
      result.push_back(builder.add("SequenceInsert", {state[result.size()], tensor}));
    }
    return result;
  }

  // The body is built for the first iteration's sizes, and again with those that it changes left
  // open, until it fits all iterations.
  std::optional<Values> add_node(const Values& state, int64_t first) {
    outlines_.clear();
    for (size_t i = 1; i < state.size(); ++i) outlines_.push_back(Outline::of(*state[i]));
    while (true) {
      BodyBuilder body(builder_);
      const Dim counter = body.add_counter(first);
      Values inputs = {nullptr};
      for (const Outline& outline : outlines_) inputs.push_back(body.add_carried(outline));
      const Values outputs = iterate(body, counter, inputs);
      const std::vector<Outline> assumed = outlines_;
      if (!widen(body, outputs)) return std::nullopt;
      // The body only appends to the collected sequences, so it fits whatever they hold.
      const auto carried = std::span(assumed).first(carried_count_);
      if (!std::equal(carried.begin(), carried.end(), outlines_.begin())) continue;

      if (limit_->scalar() >= kMaxElements && is_true(*state[0]) && is_true(*outputs[0])) {
        fail(ErrorCode::kModel, "its condition always holds, so it would never end");
      }
      ControlParts parts(joined_values({limit_}, state));
      body.finish(outputs, parts);
      return joined_values({nullptr}, parts.add_node(builder_, "Loop", outlines_));
    }
  }

  // False if no outline covers some value both before and after an iteration.
  bool widen(const BodyBuilder& body, const Values& outputs) {
    bool covered = true;
    for (size_t index = 0; index < outlines_.size(); ++index) {
      const auto both = join(outlines_[index], body.outer_outline(*outputs[index + 1]));
      if (both) outlines_[index] = *both;
      covered &= both.has_value();
    }
    return covered;
  }

  bool runs(int64_t counter, Value* condition) {
    Value* within_limit = builder_.add("Less", {add_sizes(builder_, {counter}), limit_});
    if (within_limit->scalar() == 0) return false;
    Value* both = builder_.add("And", {within_limit, condition});
    return *builder_.decide(both, "the loop's condition").as<uint8_t>() != 0;
  }

  // With no iterations, only the attempt at a body tells what the empty sequences would have held.
  Values ended(Values state) {
    for (size_t index = carried_count_ + 1; index < state.size(); ++index) {
      if (state[index]->container->rank != Outline::Rank::kNoTensors) continue;
      state[index] = empty_sequence(builder_, outlines_[index - 1]);
    }
    return state;
  }

  static Values joined_values(Values front, const Values& back) {
    front.insert(front.end(), back.begin(), back.end());
    return front;
  }

  Builder& builder_;
  Value* limit_;
  size_t carried_count_;
  const Iteration& iteration_;
  std::vector<Outline> outlines_;  // of the state, without its condition
  std::string reason_;             // for inlining
};

}  // namespace

LoopState add_loop(Builder& builder, Value* limit, Value* condition, Values carried,
                   size_t collected_count, const Iteration& iteration) {
  const size_t carried_count = carried.size();
  Values state = std::move(carried);
  state.insert(state.begin(), condition != nullptr ? as_condition(builder, condition)
                                                   : builder.scalar(DType::kBool, 1));
  for (size_t index = 0; index < collected_count; ++index) {
    state.push_back(empty_sequence(builder, Outline::of_empty(Container::kSequence)));
  }
  limit = limit != nullptr ? as_index(builder, limit, "the number of iterations")
                           : add_sizes(builder, {std::numeric_limits<int64_t>::max()});
  state = LoopBuilder(builder, limit, carried_count, iteration).build(std::move(state));
  const auto collected = state.begin() + 1 + static_cast<std::ptrdiff_t>(carried_count);
  return {state[0], {state.begin() + 1, collected}, {collected, state.end()}};
}

Value* stacked(Builder& builder, Value* collected, int64_t axis, const Dim* count) {
  const Attributes attributes = {
      {"axis", axis}, {"new_axis", int64_t{1}}, {"allow_empty", int64_t{1}}};
  Value* result =
      builder.add_source(builder.ops().get("ConcatFromSequence"), {{collected}, attributes})[0];
  if (count == nullptr) return result;
  Dims shape = result->shape;
  shape[normalize_axis(axis, shape.size())] = *count;
  return reshape(builder, result, std::move(shape));
}

}  // namespace linnet::ops
