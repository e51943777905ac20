// Reductions, softmax and normalisations. A line is the elements that are reduced together, and its
// lanes are the threads that share it. Each pass reads the line again, from the cache.
#include <algorithm>
#include <bit>
#include <map>

#include "backends/gpu/lower/combine.h"
#include "backends/gpu/lower/lowering.h"
#include "backends/gpu/lower/store.h"

namespace linnet::gpu {
namespace {

// float `result` = the `formula` of `start` and every `term`, which sees the element `x`.
struct Pass {
  std::string result;
  std::string_view start;
  std::string_view formula;
  std::string_view term;
  std::string then;  // code that follows
};

Pass sum_of(std::string result, std::string_view term, std::string then = "") {
  return {std::move(result), "0.0f", "$a + $b", term, std::move(then)};
}

Pass peak() { return {"peak", "-infinity()", "larger($a, $b)", "x"}; }

struct Reduction {
  std::string name;
  Dims shape;  // of the input, perhaps with an axis split
  std::vector<bool> is_reduced;
  std::vector<Pass> passes;
  // The code that follows the passes: for each element `x` at `at`, or once for the line `at`.
  std::function<std::string(Writer&)> finish;
  bool keeps_elements = false;
};

// Threads past the last line repeat it, since all must reach the barriers.
constexpr std::string_view kKernel = R"(
int lane = thread / $distance % $lanes;
int wanted = group * ($threads / $lanes) + pick(thread / $lanes, thread % $distance, $distance > 1);
int line = min(wanted, $lines - 1);
int base = $line_offset;
float count = to_float($length);
await_inputs();
$passes
@if keeps_elements
  if (wanted == line) {
    for (int position = lane; position < $length; position += $lanes) {
      int at = base + $position_offset;
      float x = $input[at];
      $finish
    }
  }
@else
  if (wanted == line && lane == 0) {
    int at = line;
    $finish
  }
@end
)";

constexpr std::string_view kPass = R"(
float $result = $start;
for (int position = lane; position < $length; position += $lanes) {
  float x = $input[base + $position_offset];
  $result = $joined;
}
$combine
$then
)";

class ReductionLowering {
 public:
  ReductionLowering(const Node& node, const Target& target, const Reduction& reduction)
      : node_(node), target_(target), reduction_(reduction) {
    const Dims strides = dense_strides(reduction.shape);
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      if (reduction.shape[axis] == 1) continue;
      Strided& part = reduction.is_reduced[axis] ? along_ : across_;
      part.shape.push_back(reduction.shape[axis]);
      part.strides.push_back(strides[axis]);
      is_contiguous_ = reduction.is_reduced[axis];
    }
  }

  Plan lower() const {
    constexpr int64_t kShort = 256;
    const Dim length = product(along_.shape);
    Plan plan;
    plan.variants.push_back(variant_for(length.constant().value_or(kShort)));
    if (length.is_constant()) return plan;
    plan.variants.push_back(variant_for(kMaxIndex));
    plan.choose = [length](Symbolic symbols) {
      return length.evaluate(symbols) > 4 * kShort ? 1U : 0U;
    };
    return plan;
  }

 private:
  bool allows(std::string_view primitive) const {
    return std::ranges::count(core_of(node_)->profile.possible_primitives, primitive) > 0;
  }

  // A short line streams through one thread. Where lines lie side by side, so do their threads.
  Variant variant_for(int64_t length) const {
    constexpr int64_t kShare = 4;  // the elements that a lane should have
    constexpr int kSideBySide = 8;
    const Traits& traits = target_.traits;
    const int usual = usual_threads(traits);
    const auto most = static_cast<int>(std::bit_floor(static_cast<unsigned>(
        std::min(traits.max_threads, traits.kind == Kind::kSoftware ? 128 : 512))));
    const bool streams = length <= 4 * kShare && allows("streaming_state_update");
    Lanes lanes = {.may_use_subgroups = allows("warp_reduction")};
    if (!streams && allows("block_reduction")) {
      lanes.count =
          static_cast<int>(std::min<uint64_t>(std::bit_ceil<uint64_t>(ceil_div(length, kShare)),
                                              is_contiguous_ ? most : most / kSideBySide));
    }
    const int threads = std::max(usual, lanes.count * (is_contiguous_ ? 1 : kSideBySide));
    if (!is_contiguous_) lanes.distance = threads / lanes.count;
    const bool shuffles = traits.has_subgroups && lanes.may_use_subgroups && is_contiguous_;
    const std::string_view way = lanes.count == 1 ? "streaming" : shuffles ? "subgroup" : "block";
    return {fmt::format("{} ({})", reduction_.name, way), {dispatch_for(lanes, threads)}};
  }

  Dispatch dispatch_for(const Lanes& lanes, int threads) const {
    Writer writer(target_, node_, reduction_.name, threads);
    std::string passes;
    for (const Pass& pass : reduction_.passes) {
      passes +=
          fill_in(kPass, {{"result", pass.result},
                          {"start", pass.start},
                          {"joined", expand(pass.formula, {{"a", pass.result}, {"b", pass.term}})},
                          {"combine", combine_code(writer, lanes, pass.result, pass.formula)},
                          {"then", pass.then}});
    }
    const Dim lines = product(across_.shape);
    const Dim length = product(along_.shape);
    const Fields fields = {
        {"lanes", lanes.count},
        {"distance", lanes.distance},
        {"lines", writer.size(lines)},
        {"length", writer.size(length)},
        {"line_offset", writer.offset("line", across_.shape, across_.strides)},
        {"position_offset", writer.offset("position", along_.shape, along_.strides)},
        {"input", writer.read({Binding::Kind::kInput, 0})},
        {"passes", passes},
        {"keeps_elements", reduction_.keeps_elements},
        {"finish", reduction_.finish(writer)}};
    return writer.finish(
        kKernel, fields, ceil_div(lines, threads / lanes.count),
        (ceil_div(length, lanes.count) + 64) * (std::ssize(reduction_.passes) + 1));
  }

  const Node& node_;
  const Target& target_;
  const Reduction& reduction_;
  Strided along_;
  Strided across_;
  bool is_contiguous_ = true;
};

Reduction reduction_of(const Node& node, std::string name, bool is_reduced) {
  const Dims& shape = node.inputs[0]->shape;
  return {std::move(name), shape, std::vector<bool>(shape.size(), is_reduced)};
}

std::function<std::string(Writer&)> storing(std::string_view element) {
  return [element](Writer& writer) {
    return fmt::format("float element = {};\n{}", element, store_code(writer, 1));
  };
}

std::vector<Pass> moments_of(const Node& node, bool is_centred) {
  const std::string epsilon = float_literal(node.attributes.real("epsilon", 0));
  const std::string then =
      fmt::format("float inverse = 1.0f / sqrt(squares / count + {});", epsilon);
  if (!is_centred) return {sum_of("squares", "x * x", "float mean = 0.0f;\n" + then)};
  return {sum_of("total", "x", "float mean = total / count;"),
          sum_of("squares", "(x - mean) * (x - mean)", then)};
}

// Splits the channels into groups and their members.
void reduce_groups(const Node& node, Reduction& reduction) {
  const int64_t axis = node.attributes.integer("axis");
  reduction.is_reduced[node.attributes.integer("batch_axis")] = false;
  const Dim channels = reduction.shape[axis];
  const Dim groups =
      node.attributes.has("num_groups") ? node.attributes.integer("num_groups") : channels;
  reduction.shape[axis] = groups == channels ? 1 : floor_div(channels, groups);
  reduction.shape.insert(reduction.shape.begin() + axis, groups);
  reduction.is_reduced.insert(reduction.is_reduced.begin() + axis, false);
}

}  // namespace

Plan lower_reduction(const Node& node, const Target& target) {
  static const std::map<std::string_view, std::pair<Pass, std::string_view>> kinds = {
      {"ReduceL1", {sum_of("total", "fabs(x)"), "total"}},
      {"ReduceL2", {sum_of("total", "x * x"), "sqrt(total)"}},
      {"ReduceLogSum", {sum_of("total", "x"), "log(total)"}},
      {"ReduceMax", {peak(), "peak"}},
      {"ReduceMean", {sum_of("total", "x"), "total / count"}},
      {"ReduceMin", {{"least", "infinity()", "smaller($a, $b)", "x"}, "least"}},
      {"ReduceProd", {{"total", "1.0f", "$a * $b", "x"}, "total"}},
      {"ReduceSum", {sum_of("total", "x"), "total"}},
      {"ReduceSumSquare", {sum_of("total", "x * x"), "total"}},
  };
  const auto kind = kinds.find(node.op->name);
  if (kind == kinds.end() || node.output()->dtype != DType::kF32)
    refuse("there is no GPU kernel for it");
  Reduction reduction = reduction_of(node, "reduce", false);
  for (const int64_t axis : node.attributes.integers("axes")) reduction.is_reduced[axis] = true;
  reduction.passes = {kind->second.first};
  reduction.finish = storing(kind->second.second);
  return ReductionLowering(node, target, reduction).lower();
}

Plan lower_softmax(const Node& node, const Target& target) {
  Reduction reduction = reduction_of(node, "softmax", false);
  reduction.is_reduced[node.attributes.integer("axis")] = true;
  if (node.is("LogSoftmax")) {
    // Beside the peak's 1, small terms would be rounded away.
    reduction.passes = {peak(), sum_of("peaks", "truth(x == peak)"),
                        sum_of("others", "pick(exp(x - peak), 0.0f, x == peak)")};
    reduction.finish = storing("x - peak - log1p(peaks - 1.0f + others)");
  } else {
    reduction.passes = {peak(), sum_of("total", "exp(x - peak)")};
    reduction.finish = storing("exp(x - peak) / total");
  }
  reduction.keeps_elements = true;
  return ReductionLowering(node, target, reduction).lower();
}

Plan lower_normalization(const Node& node, const Target& target) {
  const std::string_view op = core_of(node)->name;
  const bool has_groups = op == "GroupNormalization";
  Reduction reduction = reduction_of(node, "normalize", has_groups);
  reduction.passes = moments_of(node, /*is_centred=*/op != "RMSNormalization");
  if (op == "linnet.Moments") {
    reduction.is_reduced[1] = true;
    reduction.finish = [](Writer& writer) {
      const std::string means = writer.write({Binding::Kind::kOutput, 0});
      return fmt::format("{}[at] = mean;\n{}[at] = inverse;\n", means,
                         writer.write({Binding::Kind::kOutput, 1}));
    };
    return ReductionLowering(node, target, reduction).lower();
  }

  const int64_t axis = node.attributes.integer("axis");
  if (has_groups) {
    reduce_groups(node, reduction);
  } else {
    std::fill(reduction.is_reduced.begin() + axis, reduction.is_reduced.end(), true);
  }
  reduction.keeps_elements = true;
  reduction.finish = [&](Writer& writer) {
    const Dims& shape = node.output()->shape;
    const auto parameter = [&](size_t input) {
      Dims own = node.inputs[input]->shape;
      if (has_groups) {
        own.assign(shape.size(), 1);
        own[axis] = shape[axis];
      }
      return writer.element(Strided::dense({Binding::Kind::kInput, input}, own).broadcast_to(shape),
                            "at");
    };
    std::string code = "float element = (x - mean) * inverse * " + parameter(1);
    if (has_core_input(node, 2)) code += " + " + parameter(2);
    return code + ";\n" + store_code(writer, 1);
  };
  return ReductionLowering(node, target, reduction).lower();
}

}  // namespace linnet::gpu
