// The two layers that carry the state of a linear-attention model from one call to the next.
#include <algorithm>
#include <cmath>

#include "ops/common/attention.h"
#include "ops/common/elements.h"
#include "ops/common/operands.h"
#include "ops/common/products.h"

namespace linnet::ops {
namespace {

Values expand_convolution(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  const std::string_view activation = source.attributes.text("activation", "none");
  if (activation != "none" && activation != "silu" && activation != "swish") {
    fail(ErrorCode::kModel, "'activation' must be none, silu or swish, not '{}'", activation);
  }
  const Expr input = inputs[0].require_rank(3, "input 0").require_float("input 0");
  const Expr weights = inputs[1].require_rank(3, "the weights");
  const int64_t channels = builder.decide(weights.size(0), "the number of channels");
  const int64_t taps = builder.decide(weights.size(2), "the size of the kernel");
  const int64_t dilation = source.attributes.integer("dilation", 1);
  builder.require_at_least(std::min(taps, dilation), 1,
                           "the kernel and its dilation must be positive");
  const Dim history = Dim(taps - 1) * dilation;

  const Expr past = inputs.optional(3);
  if (past != nullptr) past.require_shape({input.size(0), channels, history}, "the past state");
  const Expr padded = past != nullptr ? past.concat(input, 2) : input.pad(2, history, 0);
  // One more position keeps the convolution valid for an empty input.
  const bool may_be_empty = !builder.symbols().proves_at_least(input.size(2), 1);
  Values operands = {padded.widened(), weights.widened()};
  if (inputs.optional(2) != nullptr) operands.push_back(inputs[2].widened());
  Expr result = add_from_source(builder, "Conv", operands,
                                {{"group", channels},
                                 {"dilations", Dims{taps > 1 ? dilation : 1}},
                                 {"pads", Dims{0, may_be_empty ? 1 : 0}}})
                    .slice(2, 0, input.size(2));
  if (activation != "none") result = result * result.apply("Sigmoid");
  return {result.cast(input->dtype), padded.slice(2, input.size(2), history)};
}

// A canonical LinearAttention's inputs. The last two may be left out.
enum : uint8_t {
  kQueries,  // [batch, time, query heads, depth], scaled
  kKeys,     // [batch, time, key heads, depth]
  kValues,   // [batch, time, heads, width]
  kState,    // [batch, heads, depth, width]
  kDecay,    // [batch, time, heads, depth], as factors
  kRate,     // [batch, time, heads]
};

void check_rule(const SourceNode& source) {
  const std::string_view rule = source.attributes.text("update_rule", "gated_delta");
  const bool gated = rule == "gated" || rule == "gated_delta";
  const bool delta = rule == "delta" || rule == "gated_delta";
  if (!gated && !delta && rule != "linear") {
    fail(ErrorCode::kModel, "'update_rule' must be linear, gated, delta or gated_delta, not '{}'",
         rule);
  }
  if (gated != (optional_input(source, kDecay) != nullptr) ||
      delta != (optional_input(source, kRate) != nullptr)) {
    fail(ErrorCode::kModel, "the rule '{}' takes {} 'decay' and {} 'beta'", rule,
         gated ? "a" : "no", delta ? "a" : "no");
  }
}

Values expand_attention(Builder& builder, const SourceNode& source) {
  check_rule(source);
  const Inputs inputs(builder, source);
  const Attributes& attributes = source.attributes;
  const int64_t query_heads = count_attribute(attributes, "q_num_heads");
  const int64_t key_heads = count_attribute(attributes, "kv_num_heads");
  const int64_t heads = attributes.integer("v_num_heads", 0) != 0
                            ? count_attribute(attributes, "v_num_heads")
                            : key_heads;
  if (query_heads % key_heads != 0 || heads % key_heads != 0 ||
      std::min(heads, query_heads) != key_heads) {
    fail(ErrorCode::kModel, "{} query heads, {} key heads and {} value heads do not form groups",
         query_heads, key_heads, heads);
  }

  const auto wide = [&](size_t index) {
    return inputs[index].require_float("every input").cast(DType::kF32);
  };
  const Expr queries = unpack_heads(wide(kQueries), query_heads, "the queries");
  const Dim& batch = queries.size(0);
  const Dim& time = queries.size(1);
  const Dim& depth = queries.size(3);
  const Expr values = unpack_heads(wide(kValues), heads, "the values");
  const Dims state_shape = {batch, heads, depth, values.size(3)};
  const float scale = attributes.real("scale", 0);
  const bool has_past = inputs.optional(kState) != nullptr;
  Values operands = {scale != 0
                         ? queries * scale
                         : queries / size_as_tensor(builder, depth).cast(DType::kF32).apply("Sqrt"),
                     unpack_heads(wide(kKeys), key_heads, "the keys")
                         .require_shape({batch, time, key_heads, depth}, "the keys"),
                     values.require_shape({batch, time, heads, values.size(3)}, "the values"),
                     has_past ? wide(kState).require_shape(state_shape, "the past state")
                              : queries.scalar(0).expand(state_shape),
                     nullptr,
                     nullptr};
  if (inputs.optional(kDecay) != nullptr) {
    const Dims shape = {batch, time, heads, depth};
    const Expr decay = unpack_heads(wide(kDecay), heads, "the decay");
    operands[kDecay] = decay.require_broadcasts_to(shape, "the decay").apply("Exp").expand(shape);
  }
  if (inputs.optional(kRate) != nullptr) {
    const Dims shape = {batch, time, heads};
    operands[kRate] = wide(kRate).require_broadcasts_to(shape, "'beta'").expand(shape);
  }

  Values outputs =
      builder.add(builder.ops().get("LinearAttention"), operands, {}, source.wants(2) ? 3 : 2);
  outputs[0] = pack_heads({builder, outputs[0]}).cast(inputs[kQueries]->dtype);
  for (size_t i = 1; i < outputs.size(); ++i) {
    outputs[i] = cast(builder, outputs[i], inputs[has_past ? kState : kQueries]->dtype);
  }
  return outputs;
}

void infer_attention(ShapeRule& rule) {
  const DType dtype = common_type(rule, Types::kFloats);
  if (dtype != DType::kF32) fail(ErrorCode::kModel, "its inputs must be float32");
  const Dims& queries = shape_of_rank(rule, kQueries, 4, "the queries");
  const Dims& state = shape_of_rank(rule, kState, 4, "the state");
  const Dim& key_heads = shape_of_rank(rule, kKeys, 4, "the keys")[2];
  const Dims positions = {state[0], queries[1]};
  require_shape(rule, kQueries, joined(positions, {queries[2], state[2]}), "the queries");
  require_shape(rule, kKeys, joined(positions, {key_heads, state[2]}), "the keys");
  require_shape(rule, kValues, joined(positions, {state[1], state[3]}), "the values");
  require_optional_shape(rule, kDecay, joined(positions, {state[1], state[2]}), "the decay");
  require_optional_shape(rule, kRate, joined(positions, {state[1]}), "the rate");
  constexpr std::string_view kUneven = "the numbers of heads are not multiples of each other";
  require_multiple(rule, state[1], key_heads, kUneven);
  require_multiple(rule, max(queries[2], state[1]), min(queries[2], state[1]), kUneven);
  rule.set_output(0, dtype, {queries[0], queries[1], max(queries[2], state[1]), state[3]});
  rule.set_output(1, dtype, state);
  if (rule.output_count() > 2) {
    rule.set_output(2, dtype, {state[0], queries[1], state[1], state[2], state[3]});
  }
}

// One token's update of one head's state, a matrix of [key.size(), change.size()]. `change` starts
// as the token's value. `decay` and `rate` may be null.
void update_state(double* state, std::span<const double> key, const double* decay,
                  const double* rate, std::span<double> change) {
  const size_t width = change.size();
  for (size_t row = 0; decay != nullptr && row < key.size(); ++row) {
    for (size_t column = 0; column < width; ++column) state[row * width + column] *= decay[row];
  }
  if (rate != nullptr) {
    for (double& element : change) element = -element;
    add_products(key, state, change);
    for (double& element : change) element *= -*rate;
  }
  for (size_t row = 0; row < key.size(); ++row) {
    add_products(key.subspan(row, 1), change.data(), {state + row * width, width});
  }
}

void run_attention(const Call& call) {
  const Shape& shape = call.output().shape;
  const int64_t heads = call.input(kState).shape[1];
  const int64_t depth = call.input(kState).shape[2];
  const int64_t width = shape[3];
  const int64_t readers = shape[2] / heads;
  const int64_t heads_per_key = heads / call.input(kKeys).shape[2];
  const int64_t outputs_per_query = shape[2] / call.input(kQueries).shape[2];
  const std::span<const double> queries = load<double>(call, call.input(kQueries));
  const std::span<const double> keys = load<double>(call, call.input(kKeys));
  const std::span<double> values = load<double>(call, call.input(kValues));
  const std::span<double> states = load<double>(call, call.input(kState));
  const double* decays =
      call.has_input(kDecay) ? load<double>(call, call.input(kDecay)).data() : nullptr;
  const double* rates =
      call.has_input(kRate) ? load<double>(call, call.input(kRate)).data() : nullptr;
  const std::span<double> results = call.scratch.make<double>(shape.elements());

  for (int64_t owner = 0; owner < shape[0] * heads; ++owner) {
    double* state = states.data() + owner * depth * width;
    for (int64_t time = 0; time < shape[1]; ++time) {
      const int64_t slot = (owner / heads * shape[1] + time) * heads + owner % heads;
      update_state(state, keys.subspan(slot / heads_per_key * depth, depth),
                   decays != nullptr ? decays + slot * depth : nullptr,
                   rates != nullptr ? rates + slot : nullptr, values.subspan(slot * width, width));
      for (int64_t reader = slot * readers; reader < (slot + 1) * readers; ++reader) {
        add_products(queries.subspan(reader / outputs_per_query * depth, depth), state,
                     results.subspan(reader * width, width));
      }
      if (call.outputs.size() > 2) {
        std::copy_n(state, depth * width, call.output(2).as<float>() + slot * depth * width);
      }
    }
  }
  store(results, call.output());
  store(states, call.output(1));
}

}  // namespace

void define_state_space(OpSet& ops) {
  ops.add({
      .name = "CausalConvWithState",
      .inputs = {2, 4},
      .outputs = {1, 2},
      .attributes = {{"activation"}, {"dilation"}},
      .profile =
          contraction_profile("Filters each channel causally, carrying its history between calls.",
                              nullptr, {"depthwise_filter"}),
      .expand = expand_convolution,
  });
  ops.add({
      .name = "LinearAttention",
      .inputs = {3, 6},
      .outputs = {1, 3},
      .attributes = {{"chunk_size"},
                     {"kv_num_heads"},
                     {"q_num_heads"},
                     {"scale"},
                     {"update_rule"},
                     {"v_num_heads"}},
      .profile = {.computation_structures = {Structure::kScan, Structure::kSummaryState},
                  .preservation_classes = {Preservation::kOrder, Preservation::kSummaryState},
                  .possible_primitives = {"gemv", "streaming_state_update"},
                  .pipeline = {"decay", "correct", "update", "read"},
                  .summary = "Attends through a matrix that sums the keys and values so far."},
      .expand = expand_attention,
      .infer = infer_attention,
      .run = run_attention,
  });
}

}  // namespace linnet::ops
