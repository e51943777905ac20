#include "tasks/packing/calibrate.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "backends/cpu/cpu_backend.h"
#include "engine/compile.h"
#include "ir/patch.h"
#include "kernels/integer/integer.h"
#include "ops/common/elements.h"
#include "ops/common/expr.h"
#include "ops/common/quantization.h"
#include "ops/registry.h"
#include "passes/passes.h"
#include "passes/precision.h"
#include "runtime/session.h"
#include "tasks/packing/code_plan.h"
#include "tasks/packing/value_range.h"

namespace linnet::packing {
namespace {

// A checkpoint's dense layers become plain products, which are what can be calibrated.
void expand_linear_layers(Graph& graph) {
  for (Node* node : graph.nodes()) {
    if (!node->is("linnet.Linear") || node->has_input(2)) continue;
    Patch patch(graph, "expand_linear", *node);
    ops::Expr weights = ops::Expr(patch, node->inputs[1]).cast(DType::kF32);
    if (node->attributes.integer("depth_first", 0) == 0) weights = weights.transpose({1, 0});
    patch.replace(node->output(), patch.add("MatMul", {node->inputs[0], weights}));
    patch.apply();
  }
  graph.sweep();
}

// With batch norms and padding folded into its convolutions. Each call gives the same graph.
ImportedModel float_model(const Package& package) {
  ImportedModel model = package.source()->import({standard_ops()});
  if (!model.graph) {
    fail(ErrorCode::kNotImplemented, "{} cannot be calibrated, since {} depends on the run",
         package.name, model.undecided);
  }
  Graph& graph = *model.graph;
  expand_linear_layers(graph);
  passes::widen_halves(graph);
  passes::simplify(graph);
  passes::fold_into_weights(graph);
  passes::fold_padding(graph);
  // Rounding would change the lengths of a voice's sounds.
  if (package.manifest().task == Manifest::Task::kSpeech) passes::mark_exact(graph);
  return model;
}

// A stack of pictures goes one at a time, since a run keeps all that it computes.
Samples unstacked(const Samples& samples, const Graph& graph) {
  const Values& inputs = graph.inputs();
  if (inputs.size() != 1 || inputs[0]->rank() != 4 || inputs[0]->shape[0].is_constant()) {
    return samples;
  }
  Samples pictures;
  for (const Sample& sample : samples) {
    const auto& [name, stack] = sample.inputs.at(0);
    for (int64_t index = 0; index < stack.shape[0]; ++index) {
      TensorView picture = stack;
      picture.shape[0] = 1;
      picture.data = stack.bytes() + index * picture.byte_size();
      pictures.push_back({{{name, picture}}, sample.tensors, sample.origin});
    }
  }
  return pictures;
}

class ChannelMeans {
 public:
  void add(const TensorView& tensor, size_t axis) {
    const auto [outer, length, inner] = ops::AroundAxis(tensor.shape, axis);
    sums_.resize(length);
    count_ += outer * inner;
    const float* element = tensor.as<float>();
    for (int64_t row = 0; row < outer; ++row) {
      for (double& sum : sums_) {
        for (int64_t i = 0; i < inner; ++i) sum += *element++;
      }
    }
  }

  double operator[](int64_t channel) const {
    return count_ > 0 ? sums_[channel] / static_cast<double>(count_) : 0;
  }

 private:
  std::vector<double> sums_;
  int64_t count_ = 0;
};

struct Statistics {
  std::vector<CodeScale> codes;     // for each group of sites
  std::vector<ChannelMeans> means;  // of each layer's input
};

// Runs the float graph with its sites as further outputs.
class Observer {
 public:
  Observer(const Package& package, int threads) : name_(package.name), pool_(threads) {
    Graph graph = std::move(float_model(package).graph).value();
    const CodePlan plan(graph);
    for (const Value* input : graph.inputs()) input_names_.push_back(input->name);
    first_site_ = graph.outputs().size();
    for (const auto& [value, group] : plan.sites) {
      sites_.push_back(
          {value->producer != nullptr ? value->producer->label() : value->name, group});
      graph.add_output(fmt::format("site {}", sites_.size()), value);
    }
    for (const Node* layer : plan.layers) {
      const auto site = std::ranges::find(plan.sites, layer->inputs[0], &CodePlan::Site::value);
      layers_.emplace_back(site - plan.sites.begin(), channel_axis(*layer, *site->value));
    }
    ranges_.resize(plan.groups);
    session_.emplace(compile(std::move(graph), *make_cpu_backend(kernels::default_isa())), pool_);
  }

  Statistics observe(const Samples& samples) {
    Statistics statistics = {.means = std::vector<ChannelMeans>(layers_.size())};
    for (size_t index = 0; index < samples.size(); ++index) {
      const std::span<const TensorView> seen = run(samples[index]);
      for (size_t site = 0; site < sites_.size(); ++site) {
        if (ranges_[sites_[site].group].cover(seen[site].span<const float>())) continue;
        fail(ErrorCode::kInvalidArgument,
             "sample {} makes {} of {} infinite or NaN, which 8 bits cannot hold", index + 1,
             sites_[site].label, name_);
      }
      for (size_t layer = 0; layer < layers_.size(); ++layer) {
        statistics.means[layer].add(seen[layers_[layer].first], layers_[layer].second);
      }
    }
    for (const Sample& sample : samples) {
      const std::span<const TensorView> seen = run(sample);
      for (size_t site = 0; site < sites_.size(); ++site) {
        ranges_[sites_[site].group].count(seen[site].span<const float>());
      }
    }
    for (const ValueRange& range : ranges_) statistics.codes.push_back(range.best_codes());
    return statistics;
  }

 private:
  struct Site {
    std::string label;
    size_t group;
  };

  std::span<const TensorView> run(const Sample& sample) {
    std::vector<TensorView> inputs;
    for (const std::string& name : input_names_) {
      const auto given = std::ranges::find(sample.inputs, name, &NamedTensor::name);
      if (given == sample.inputs.end()) {
        fail(ErrorCode::kInvalidArgument, "a sample lacks the input '{}' of {}", name, name_);
      }
      inputs.push_back(given->tensor);
    }
    try {
      return session_.value().run(inputs).subspan(first_site_);
    } catch (const Error& error) {
      throw error.within(name_);
    }
  }

  std::string name_;
  ThreadPool pool_;
  std::optional<Session> session_;
  std::vector<std::string> input_names_;
  size_t first_site_ = 0;
  std::vector<Site> sites_;
  std::vector<std::pair<size_t, size_t>> layers_;  // the site of each one's input, and its axis
  std::vector<ValueRange> ranges_;
};

// A layer's weights as int8, with a scale for each output channel.
class RoundedWeights {
 public:
  explicit RoundedWeights(const Node& layer)
      : reals_(layer.inputs[1]->constant.value().load()),
        is_conv_(layer.is("Conv")),
        outputs_(reals_.shape[is_conv_ ? 0 : 1]),
        inputs_(reals_.shape[is_conv_ ? 1 : 0]),
        taps_(reals_.shape.elements(2, reals_.shape.rank())),
        wants_small_pairs_(has_use_for_small_pairs(layer)),
        codes_(DType::kI8, reals_.shape),
        scales_(DType::kF32, {outputs_}) {
    for (int64_t output = 0; output < outputs_; ++output) round_channel(output);
  }

  Value* add_to(Builder& builder) {
    if (added_ != nullptr) return added_;
    const Values inputs = {builder.constant(codes_), builder.constant(scales_)};
    return added_ = ops::add_from_source(builder, "DequantizeLinear", inputs,
                                         {{"axis", int64_t{is_conv_ ? 0 : 1}}});
  }

  // What the rounding takes, on average, from each output channel.
  std::vector<float> mean_loss(const ChannelMeans& means, int64_t groups) const {
    std::vector<float> losses(outputs_);
    for (int64_t output = 0; output < outputs_; ++output) {
      const int64_t first = output / (outputs_ / groups) * inputs_;
      double loss = 0;
      for (int64_t input = 0; input < inputs_; ++input) {
        for (int64_t i = place(output, input), end = i + taps_; i < end; ++i) {
          const double kept = double{scales_.as<float>()[output]} * codes_.as<int8_t>()[i];
          loss += (reals_.as<float>()[i] - kept) * means[first + input];
        }
      }
      losses[output] = static_cast<float>(loss);
    }
    return losses;
  }

 private:
  // Of the first tap.
  int64_t place(int64_t output, int64_t input) const {
    return is_conv_ ? (output * inputs_ + input) * taps_ : input * outputs_ + output;
  }

  // Without VNNI, x86 has a faster product for weights whose pairs cannot saturate 16 bits. It does
  // not serve depthwise filters, or those that Winograd's algorithm takes.
  bool has_use_for_small_pairs(const Node& layer) const {
    const bool suits_winograd = taps_ == 9 && layer.attributes.dims("strides") == Dims{1, 1};
    return inputs_ > 1 && !suits_winograd;
  }

  // Pairs are neighbours in a row of taps, with the channels last.
  float largest_pair(int64_t output) const {
    const int64_t across = reals_.shape.rank() == 4 ? reals_.shape[3] : 1;
    float largest = 0;
    for (int64_t first_tap = 0; first_tap < taps_; first_tap += across) {
      const auto at = [&](int64_t i) {
        return reals_.as<float>()[place(output, i % inputs_) + first_tap + i / inputs_];
      };
      for (int64_t i = 0; i + 1 < across * inputs_; i += 2) {
        largest = std::max(largest, std::abs(at(i) + at(i + 1)));
      }
    }
    return largest;
  }

  void round_channel(int64_t output) {
    constexpr float kHighest = 127;
    constexpr float kSmallestScale = 1e-15F;
    const auto* reals = reals_.as<float>();
    float largest = 0;
    for (int64_t input = 0; input < inputs_; ++input) {
      for (int64_t i = place(output, input), end = i + taps_; i < end; ++i) {
        largest = std::max(largest, std::abs(reals[i]));
      }
    }
    // Each code ends less than 1 from its weight.
    constexpr float kHighestPair = kernels::integer::kMaxPairSum - 2;
    if (wants_small_pairs_)
      largest = std::max(largest, largest_pair(output) * kHighest / kHighestPair);
    const float scale = scales_.as<float>()[output] = std::max(largest / kHighest, kSmallestScale);
    std::vector<float> errors(taps_);
    for (int64_t input = 0; input < inputs_; ++input) {
      int8_t* codes = codes_.as<int8_t>() + place(output, input);
      float total = 0;
      for (int64_t tap = 0; tap < taps_; ++tap) {
        const float exact = reals[place(output, input) + tap] / scale;
        codes[tap] = static_cast<int8_t>(std::nearbyint(exact));
        total += errors[tap] = exact - static_cast<float>(codes[tap]);
      }
      // Neighbouring inputs are alike, so what counts most is the sum of a filter's errors. The
      // taps that were nearest to a tie are rounded the other way until that is small too.
      while (std::abs(total) > 0.5F) {
        const float step = total > 0 ? 1 : -1;
        const auto worst = std::ranges::max_element(errors, {}, [&](float e) { return e * step; });
        int8_t& code = codes[worst - errors.begin()];
        if (std::abs(static_cast<float>(code) + step) > kHighest) break;
        code = static_cast<int8_t>(static_cast<float>(code) + step);
        *worst -= step;
        total -= step;
      }
    }
  }

  Tensor reals_;
  bool is_conv_;
  int64_t outputs_;
  int64_t inputs_;  // of one group
  int64_t taps_;
  bool wants_small_pairs_;
  Tensor codes_;
  Tensor scales_;
  Value* added_ = nullptr;
};

// Writes the roundings into the graph.
class Rewriter {
 public:
  Rewriter(Graph& graph, const CodePlan& plan, const Statistics& statistics)
      : graph_(graph), plan_(plan) {
    for (const auto& [value, group] : plan.sites) codes_[value] = statistics.codes[group];
    for (size_t i = 0; i < plan.layers.size(); ++i) means_[plan.layers[i]] = &statistics.means[i];
    // Inputs are replaced before their readers are rebuilt, so their codes are looked up now.
    for (const auto& [node, inputs] : plan.rounded_inputs) {
      for (const size_t input : inputs)
        input_codes_[{node, input}] = codes_.at(node->inputs[input]);
    }
  }

  void rewrite(Node& node) {
    if (node.removed || node.outputs.size() != 1) return;
    const bool is_layer = means_.contains(&node);
    const bool is_result = std::ranges::count(plan_.results, node.output()) > 0;
    if (!is_layer && !is_result && !plan_.rounded_inputs.contains(&node)) return;
    Patch patch(graph_, "calibrate", node);
    Values inputs = node.inputs;
    for (size_t input = 0; input < inputs.size(); ++input) {
      const auto found = input_codes_.find({&node, input});
      if (found != input_codes_.end()) inputs[input] = rounded(patch, inputs[input], found->second);
    }
    Value* result = is_layer ? add_layer(patch, node, inputs)
                             : patch.add(node.op->name, inputs, node.attributes);
    if (is_result) result = rounded(patch, result, codes_.at(node.output()));
    patch.replace(node.output(), result);
    if (!patch.apply()) {
      fail(ErrorCode::kNotImplemented, "{} cannot be quantised: {}", node.label(),
           graph_.rewrites().back().refusal);
    }
  }

 private:
  static Value* rounded(Builder& builder, Value* reals, const CodeScale& codes) {
    const ops::Quantization quantization = {builder.scalar(DType::kF32, codes.scale),
                                            builder.scalar(DType::kU8, codes.zero)};
    return ops::dequantize(builder, ops::quantize(builder, reals, quantization, DType::kU8),
                           quantization);
  }

  // Its bias stays float32, and makes up for what the rounding of the weights loses on average.
  Value* add_layer(Builder& builder, const Node& layer, Values inputs) {
    RoundedWeights& weights = weights_.try_emplace(layer.inputs[1], layer).first->second;
    inputs[1] = weights.add_to(builder);
    const std::vector<float> losses =
        weights.mean_loss(*means_.at(&layer), layer.attributes.integer("group", 1));
    Value* bias = builder.constant(Tensor::floats({std::ssize(losses)}, losses));
    if (layer.is("MatMul")) return builder.add("Add", {builder.add("MatMul", inputs), bias});
    if (layer.has_input(2)) bias = builder.add("Add", {inputs[2], bias});
    return builder.add("Conv", {inputs[0], inputs[1], bias}, layer.attributes);
  }

  Graph& graph_;
  const CodePlan& plan_;
  std::unordered_map<const Value*, CodeScale> codes_;
  std::map<std::pair<const Node*, size_t>, CodeScale> input_codes_;
  std::unordered_map<const Node*, const ChannelMeans*> means_;
  std::unordered_map<const Value*, RoundedWeights> weights_;  // layers may share them
};

}  // namespace

void check_can_calibrate(const Package& package, const PackOptions& options) {
  if (options.prune > 0) {
    fail(ErrorCode::kInvalidArgument,
         "--prune and --calibrate do not go together, since the integer kernels are dense");
  }
  if (!package.manifest().is_rebuilt()) return;
  fail(ErrorCode::kNotImplemented,
       "{} cannot be calibrated, since its commands build graphs of their own; use --weights int8",
       package.name);
}

std::string calibrate(Package& package, const Samples& given, int threads) {
  ImportedModel model = float_model(package);
  Graph& graph = model.graph.value();
  const CodePlan plan(graph);
  if (plan.layers.empty()) {
    fail(ErrorCode::kInvalidArgument,
         "{} has no convolution or matrix product with constant float weights to calibrate",
         package.name);
  }
  const Samples samples = unstacked(given, graph);
  if (samples.empty()) fail(ErrorCode::kInvalidArgument, "the samples to calibrate on are empty");
  const Statistics statistics = Observer(package, threads).observe(samples);
  Rewriter rewriter(graph, plan, statistics);
  for (Node* node : graph.nodes()) rewriter.rewrite(*node);
  graph.sweep();
  std::string obstacle;
  if (!package.set_graph(model, &obstacle)) {
    fail(ErrorCode::kNotImplemented, "{} cannot be calibrated: {}", package.name, obstacle);
  }
  const auto counted = [](size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
  };
  const auto picture =
      std::ranges::find_if(samples, [](const Sample& s) { return !s.origin.empty(); });
  return fmt::format("Calibrated {} on {}{}.", counted(plan.layers.size(), "layer"),
                     counted(samples.size(), "sample"),
                     picture != samples.end() ? ", with " + picture->origin : "");
}

}  // namespace linnet::packing
