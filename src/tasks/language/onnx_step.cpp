#include "tasks/language/onnx_step.h"

#include <algorithm>

#include "formats/identity.h"
#include "ir/patch.h"
#include "ops/common/expr.h"
#include "passes/passes.h"

namespace linnet {
namespace {

using ops::Expr;
using Role = DecoderPorts::Role;

constexpr size_t kFirstCache = 2;  // among the inputs

bool has_fixed_attributes(const Node& node) {
  return std::ranges::all_of(node.attributes.entries(), [](const Attributes::Entry& entry) {
    const auto* dims = std::get_if<Dims>(&entry.second);
    return dims == nullptr || std::ranges::all_of(*dims, &Dim::is_constant);
  });
}

// Whether the axis has a row for each position, and nothing comes before it.
bool leads(const Dims& shape, size_t axis, const Dim& length) {
  return shape[axis] == length && product(std::span(shape).first(axis)) == 1;
}

// The last position of `value` along `axis`. What only leads to it is computed for that alone, as
// far back as the operators' access allows.
Expr last_position(Builder& builder, Value* value, size_t axis, const Node* reader,
                   int depth = 16) {
  const Dim length = value->shape[axis];
  const auto sliced = [&] { return Expr(builder, value).slice(axis, length - 1, 1); };
  const Node* node = value->producer;
  const bool is_private = reader != nullptr ? value->only_feeds(*reader) : value->users.empty();
  if (node == nullptr || !is_private || node->outputs.size() != 1 || depth == 0) return sliced();

  if (node->has(Structure::kReshape)) {
    Value* input = node->inputs[0];
    for (size_t own = 0; own < input->rank() && leads(value->shape, axis, length); ++own) {
      if (!leads(input->shape, own, length)) continue;
      Dims shape = value->shape;
      shape[axis] = 1;
      return last_position(builder, input, own, node, depth - 1).reshape(shape);
    }
    return sliced();
  }
  const auto follows_axis = [&](size_t index) {
    const Access access = node->access(index, axis);
    return access.kind == Access::Kind::kSame && node->inputs[index]->shape[access.axis] == length;
  };
  if (!has_fixed_attributes(*node) || !node->measured.empty()) return sliced();
  bool has_rows = false;
  for (size_t index = 0; index < node->inputs.size(); ++index) {
    if (!node->has_input(index)) return sliced();
    const Value* input = node->inputs[index];
    // Such as a weight, or the scale of a dynamic quantisation.
    const bool serves_all_rows = input->constant || product(input->shape) == 1;
    if (!serves_all_rows && !follows_axis(index)) return sliced();
    has_rows |= follows_axis(index);
  }
  if (!has_rows) return sliced();
  Values inputs = node->inputs;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!follows_axis(index)) continue;
    inputs[index] =
        last_position(builder, inputs[index], node->access(index, axis).axis, node, depth - 1);
  }
  builder.set_name(node->name);
  return {builder, builder.add(*node->op, std::move(inputs), node->attributes, 1)[0]};
}

Expr written(const Expr& cache, const Expr& fresh, size_t axis, const Dim& past) {
  Dims starts(cache->rank());
  starts[axis] = past;
  return cache.apply("linnet.WriteSlice", fresh.cast(DType::kF32),
                     {{"starts", starts}, {"in_place", int64_t{1}}});
}

// Whether the node puts its second input after its first. GroupQueryAttention's AppendToCache
// would first drop any padding, but the mask has none.
bool appends_along(const Node& node, size_t axis) {
  if (node.is("AppendToCache")) return axis == 2;
  return node.is("Concat") && node.inputs.size() == 2 &&
         std::cmp_equal(node.attributes.integer("axis"), axis);
}

// One import of the step.
class StepBuilder {
 public:
  StepBuilder(const OnnxSource& decoder, const DecoderPorts& ports, bool all_logits)
      : decoder_(decoder), ports_(ports), all_logits_(all_logits) {}

  // Gives the logits, and each cache with the new positions of its present written to it.
  Values add(Builder& builder, const Values& inputs) {
    tokens_ = inputs[0];
    length_ = tokens_->shape[0];
    past_ = ports_.pasts.empty() ? 0 : inputs[1]->shape[0];
    builder.require_at_least(length_, 1, "there is no token");
    std::map<std::string, Value*> named;
    for (const auto& [port, role] : ports_.inputs) {
      named[port.name] = input_for(builder, port, role).cast(port.dtype);
    }
    for (size_t index = 0; index < ports_.pasts.size(); ++index) {
      const DecoderPorts::Past& past = ports_.pasts[index];
      const Expr cache(builder, inputs[kFirstCache + index]);
      builder.require_at_least(cache.size(past.time_axis), past_ + length_, "the cache is full");
      named[past.port.name] = cache.slice(past.time_axis, 0, past_).cast(past.port.dtype);
      states_.push_back({cache, named[past.port.name]});
    }

    const Values outputs = decoder_.add_to(builder, named, "", 0);
    Values results = {wanted_logits(builder, outputs[ports_.logits])};
    for (size_t index = 0; index < states_.size(); ++index) {
      const DecoderPorts::Past& past = ports_.pasts[index];
      State& state = states_[index];
      state.present = outputs[past.present];
      Dims shape = state.past->shape;
      shape[past.time_axis] = past_ + length_;
      const Expr present = Expr(builder, state.present).require_shape(shape, "a present output");
      state.written = written(Expr(builder, state.cache),
                              present.slice(past.time_axis, past_, length_), past.time_axis, past_);
      results.push_back(state.written);
    }
    return results;
  }

  // Where a present is its past with the new positions joined on, those are written first, and all
  // that read the present read the cache. Nothing old is then copied.
  void append_in_place(Graph& graph) const {
    for (size_t index = 0; index < states_.size(); ++index) {
      const State& state = states_[index];
      const size_t axis = ports_.pasts[index].time_axis;
      Node* join = state.present->producer;
      if (join == nullptr || join->removed || !appends_along(*join, axis) ||
          join->inputs[0] != state.past) {
        continue;
      }
      Patch patch(graph, "append to the cache", *join);
      const Expr cache =
          written(Expr(patch, state.cache), Expr(patch, join->inputs[1]), axis, past_);
      patch.replace(state.written, cache);
      patch.replace(state.present,
                    cache.slice(axis, 0, state.present->shape[axis]).cast(state.present->dtype));
      patch.apply();
    }
  }

 private:
  struct State {
    Value* cache = nullptr;
    Value* past = nullptr;
    Value* present = nullptr;
    Value* written = nullptr;
  };

  // A list, with as many leading axes as the port has.
  static Expr like(const DeclaredPort& port, const Expr& list) {
    const size_t rank = port.shape.has_rank ? port.shape.sizes.size() : 2;
    return list.reshape(rank == 0 ? Dims() : ops::joined(Dims(rank - 1, 1), {list.size(0)}));
  }

  Expr input_for(Builder& builder, const DeclaredPort& port, Role role) const {
    const auto filled = [&](const Dim& count, double number) {
      return like(port, Expr(builder, builder.scalar(port.dtype, number)).expand({count}));
    };
    if (role == Role::kTokens) return like(port, Expr(builder, tokens_));
    if (role == Role::kMask) return filled(past_ + length_, 1);
    if (role == Role::kPositions) {
      return like(port, ops::positions(builder, length_) + ops::size_as_tensor(builder, past_));
    }
    if (role == Role::kUsesCache) return filled(1, ports_.takes_cache_branch ? 1 : 0);
    return filled(1, all_logits_ ? 0 : 1);  // the logits to keep, of which 0 means all
  }

  Value* wanted_logits(Builder& builder, Value* logits) const {
    if (logits->rank() != 3 || !is_float(logits->dtype)) {
      fail(ErrorCode::kModel, "its logits are {}{}, not floats of [batch, length, vocabulary]",
           name_of(logits->dtype), builder.symbols().to_string(logits->shape));
    }
    const Expr all(builder, logits);
    if (all_logits_)
      builder.require_equal(all.size(1), length_, "it gives only some positions' logits");
    const bool is_wanted = all_logits_ || all.size(1) == 1;
    return (is_wanted ? all : last_position(builder, logits, 1, nullptr)).cast(DType::kF32);
  }

  const OnnxSource& decoder_;
  const DecoderPorts& ports_;
  bool all_logits_;
  Value* tokens_ = nullptr;
  Dim length_;
  Dim past_;
  std::vector<State> states_;
};

// Makes each product with a matrix of weights a linnet.Linear, whose weights may be rounded.
void store_weights_as(Graph& graph, const std::string& storage) {
  const Dim vocabulary = graph.outputs()[0].value->shape.back();
  for (Node* node : graph.nodes()) {
    if (!node->is("MatMul")) continue;
    Value* weights = node->inputs[1];
    if (!weights->constant || weights->rank() != 2 || !is_float(weights->dtype)) continue;
    // No later layer averages the last one's errors away, so it keeps 8 bits.
    const bool stays_wider = storage == "int4" && weights->shape[1] == vocabulary;
    Patch patch(graph, "round the weights", *node);
    const Expr sums =
        Expr(patch, node->inputs[0])
            .cast(DType::kF32)
            .apply("linnet.Linear", weights,
                   {{"depth_first", int64_t{1}}, {"storage", stays_wider ? "int8" : storage}});
    patch.replace(node->output(), sums.cast(weights->dtype));
    patch.apply();
  }
  graph.sweep();
}

class StepSource : public ModelSource {
 public:
  StepSource(std::shared_ptr<const OnnxSource> decoder, DecoderPorts ports,
             const LanguageOptions& options)
      : decoder_(std::move(decoder)),
        ports_(std::move(ports)),
        storage_(options.storage),
        all_logits_(options.all_logits) {}

  std::string name() const override { return decoder_->name(); }

  // The ports follow from the decoder, but for their sizes and the branch that is taken.
  std::string identity() const override {
    std::string settings = fmt::format("step {} {} {} {}", storage_, all_logits_,
                                       ports_.takes_one_token, ports_.takes_cache_branch);
    for (const DecoderPorts::Past& past : ports_.pasts) {
      settings += fmt::format(" {} {}", past.shape.to_string(), past.time_axis);
    }
    return joined_identity({settings, decoder_->identity()});
  }

  ImportedModel import(const ImportRequest& request) const override {
    ImportedModel model = declare();
    StepBuilder step(*decoder_, ports_, all_logits_);
    try {
      build_graph(model, request, [&](Builder& builder, const Values& inputs) {
        return step.add(builder, inputs);
      });
    } catch (const Error& error) {
      if (std::string_view(error.what()).starts_with(name())) throw;
      throw error.within(name());
    }
    if (!model.graph) return model;
    step.append_in_place(*model.graph);
    passes::remove_dead_code(*model.graph);
    if (!storage_.empty()) store_weights_as(*model.graph, storage_);
    return model;
  }

 private:
  ImportedModel declare() const {
    ImportedModel model;
    model.inputs = {
        {"tokens", DType::kI64, DeclaredShape::parse(ports_.takes_one_token ? "[1]" : "[length]")},
        {"past", DType::kF32, DeclaredShape::parse("[past, 0]")}};
    model.outputs = {{"logits"}};
    for (const DecoderPorts::Past& past : ports_.pasts) {
      DeclaredShape shape = DeclaredShape::parse(past.shape.to_string());
      shape.sizes[past.time_axis] = DeclaredSize::open("capacity");
      model.inputs.push_back({"cache of " + past.port.name, DType::kF32, shape});
      model.outputs.push_back({"new cache of " + past.port.name});
    }
    return model;
  }

  std::shared_ptr<const OnnxSource> decoder_;
  DecoderPorts ports_;
  std::string storage_;
  bool all_logits_;
};

}  // namespace

std::shared_ptr<const ModelSource> onnx_step_source(std::shared_ptr<const OnnxSource> decoder,
                                                    DecoderPorts ports,
                                                    const LanguageOptions& options) {
  return std::make_shared<const StepSource>(std::move(decoder), std::move(ports), options);
}

}  // namespace linnet
