#include "formats/blueprint/decoding.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "formats/blueprint/assembler.h"
#include "formats/blueprint/operators.h"
#include "formats/blueprint/source.h"

namespace linnet::blueprint {
namespace {

// The first axis that is longer than 1, or the rank if there is none.
size_t leading_axis(const Shape& shape) {
  return std::ranges::find_if(shape, [](int64_t size) { return size != 1; }) - shape.begin();
}

std::optional<TensorId> first_input_of(const Blueprint& blueprint,
                                       std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const std::optional<TensorId> id = blueprint.find_input(name)) return id;
  }
  return std::nullopt;
}

// For each tensor, whether it is `input` or is computed from it.
std::vector<bool> dependents_of(const Blueprint& blueprint, std::optional<TensorId> input) {
  std::vector<bool> depends(blueprint.tensors.size());
  if (input) depends[*input] = true;
  for (const NodeInfo& node : blueprint.nodes) {
    const auto reads_it = [&](const auto& port) { return depends[port.second]; };
    if (std::ranges::none_of(node.inputs, reads_it)) continue;
    for (const TensorId id : node.outputs) depends[id] = true;
  }
  return depends;
}

// How the tensors depend on the tokens. A timed one has a row for each, along its leading axis.
struct Analysis {
  explicit Analysis(Blueprint given) : blueprint(std::move(given)) {
    separate_memories(blueprint);
    find_ends();
    is_timed = dependents_of(blueprint, tokens);
    if (!is_timed[logits]) {
      fail(ErrorCode::kModel, "the result of its last node does not depend on '{}'",
           blueprint.tensors[tokens].name);
    }
    keep_what_logits_need();
    const std::vector<bool> follows_prompt = dependents_of(blueprint, prompt);
    std::set<TensorId> crossing;
    for (const NodeInfo& node : blueprint.nodes) {
      if (!is_timed[node.outputs[0]]) continue;
      for (const auto& [port, id] : node.inputs) {
        if (follows_prompt[id] && !is_timed[id]) crossing.insert(id);
      }
      if (obstacle == nullptr && !can_step(node)) obstacle = &node;
      if (node.op->rows == Rows::kCausal) attentions.push_back(&node);
    }
    carried.assign(crossing.begin(), crossing.end());
  }

  // It points into itself.
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;

  const Shape& sizes(TensorId id) const { return blueprint.tensors[id].shape; }

  void find_ends() {
    const std::optional<TensorId> decoder_input =
        first_input_of(blueprint, {"decoder_tokens", "y_tokens", "output_tokens", "tokens"});
    if (!decoder_input) {
      fail(ErrorCode::kModel,
           "it has no input called tokens, decoder_tokens, y_tokens or output_tokens, so it writes "
           "no text; use `linnet run`");
    }
    tokens = *decoder_input;
    prompt = first_input_of(blueprint, {"prompt_tokens", "q_tokens", "question_tokens", "tokens"});
    if (prompt == tokens) prompt.reset();
    for (const TensorId id : {tokens, prompt.value_or(tokens)}) {
      if (sizes(id).rank() > 0 && sizes(id).back() == sizes(id).elements()) continue;
      fail(ErrorCode::kModel, "its input '{}' is {}, but must be [1, T]",
           blueprint.tensors[id].name, sizes(id).to_string());
    }
    positions = sizes(tokens).back();
    logits = blueprint.nodes.back().outputs[0];
    if (sizes(logits).rank() < 2 || sizes(logits).elements() != positions * sizes(logits).back()) {
      fail(ErrorCode::kModel, "its last node gives {}, not logits of [1, {}, V]",
           sizes(logits).to_string(), positions);
    }
  }

  void keep_what_logits_need() {
    std::vector<bool> is_needed(blueprint.tensors.size());
    is_needed[logits] = true;
    const auto is_idle = [&](const NodeInfo& node) {
      return std::ranges::none_of(node.outputs, [&](TensorId id) { return is_needed[id]; });
    };
    for (const NodeInfo& node : std::views::reverse(blueprint.nodes)) {
      if (is_idle(node)) continue;
      for (const auto& [port, id] : node.inputs) is_needed[id] = true;
    }
    std::erase_if(blueprint.nodes, is_idle);
  }

  bool has_rows(TensorId id) const {
    const size_t axis = leading_axis(sizes(id));
    return axis < sizes(id).rank() && sizes(id)[axis] == positions;
  }

  size_t axes_from_time_on(TensorId id) const { return sizes(id).rank() - leading_axis(sizes(id)); }

  // Whether each row of the node's results needs only the same and earlier rows of this input.
  bool keeps_rows(const NodeInfo& node, std::string_view port, TensorId id) const {
    const TensorId result = node.outputs[0];
    const bool is_input =
        node.find("input") == id && (port == "input" || port == "x" || port == "data");
    const JsonField width = node.params["d_model"];
    switch (node.op->rows) {
      case Rows::kElements:
        return sizes(id).elements() == sizes(result).elements() ||
               axes_from_time_on(id) == axes_from_time_on(result);
      case Rows::kLastAxis:
        return is_input && axes_from_time_on(id) > 1 &&
               (!width.present() || width.dump() == std::to_string(sizes(id).back()));
      case Rows::kLookup:
        return is_input;
      case Rows::kOtherAxes:
        return axes_from_time_on(id) == axes_from_time_on(result);
      case Rows::kCausal:
        return axes_from_time_on(id) == 2;
      case Rows::kQueries:
        return port == "q" && axes_from_time_on(id) == 2;
      case Rows::kMixed:
        break;
    }
    return false;
  }

  bool can_step(const NodeInfo& node) const {
    return std::ranges::all_of(node.outputs, [&](TensorId id) { return has_rows(id); }) &&
           std::ranges::all_of(node.inputs, [&](const auto& port) {
             if (!is_timed[port.second]) return node.op->rows != Rows::kOtherAxes;
             return has_rows(port.second) && keeps_rows(node, port.first, port.second);
           });
  }

  Blueprint blueprint;
  TensorId tokens = 0;
  std::optional<TensorId> prompt;
  TensorId logits = 0;
  int64_t positions = 0;
  std::vector<bool> is_timed;
  std::vector<TensorId> carried;  // from the encoder to the decoder
  std::vector<const NodeInfo*> attentions;
  const NodeInfo* obstacle = nullptr;
};

// Builds the timed nodes for the rows from `past` on alone.
class StepAssembler : public Assembler {
 public:
  // `inputs` are those that Decoding::decoder lists.
  StepAssembler(const Analysis& analysis, Builder& builder, const std::string& storage,
                const Values& inputs, bool all_logits)
      : Assembler(analysis.blueprint, builder, storage),
        analysis_(analysis),
        caches_(inputs.begin() + 2, inputs.end()),
        first_row_(inputs[1]->shape[0]),
        rows_(inputs[0]->shape[0]),
        all_logits_(all_logits) {
    builder.require_at_least(rows_, 1, "there is no token");
    builder.require_at_least(analysis.positions, first_row_ + rows_,
                             "the context is shorter than the tokens");
    bind(analysis.tokens, Expr(builder, inputs[0]).reshape(with_rows(analysis.tokens)));
    if (analysis.attentions.empty()) narrow();
  }

  Expr value(TensorId id) override {
    const Expr x = Assembler::value(id);
    if (!analysis_.is_timed[id]) return x;
    const size_t axis = leading_axis(analysis_.sizes(id));
    return x.slice(axis, x.size(axis) - rows_, rows_);
  }

  Dims shape(TensorId id) const override { return with_rows(id); }

  // An operand that does not follow the tokens, such as a table of positions, has all the rows.
  Expr aligned(const Expr& x, TensorId id, TensorId result) override {
    if (analysis_.is_timed[id]) {
      const bool is_whole = analysis_.sizes(id).elements() == analysis_.sizes(result).elements();
      return is_whole ? x.reshape(shape(result)) : x;
    }
    const Expr whole = Assembler::aligned(x, id, result);
    if (!analysis_.is_timed[result]) return whole;
    const size_t axes = analysis_.axes_from_time_on(result);
    if (whole->rank() < axes || whole.size(whole->rank() - axes) == 1) return whole;
    return whole.slice(whole->rank() - axes, first_row_, rows_);
  }

  Expr attend_causally(const Expr& packed, int64_t heads, float scale) override {
    if (!is_at_timed_node_) return Assembler::attend_causally(packed, heads, scale);
    return ops::add_from_source(
        builder(), "linnet.CachedAttention", {packed, nullptr, nullptr, caches_[next_cache_++]},
        {{"past", Dims{first_row_}}, {"scale", scale}, {"slot", int64_t{0}}});
  }

 private:
  void add(const NodeInfo& node) override {
    is_at_timed_node_ = analysis_.is_timed[node.outputs[0]];
    Assembler::add(node);
    if (!analysis_.attentions.empty() && &node == analysis_.attentions.back()) narrow();
  }

  // Past the last attention, no row needs another.
  void narrow() {
    if (all_logits_) return;
    first_row_ = first_row_ + rows_ - 1;
    rows_ = 1;
  }

  Dims with_rows(TensorId id) const {
    Dims dims = to_dims(analysis_.sizes(id));
    if (analysis_.is_timed[id]) dims[leading_axis(analysis_.sizes(id))] = rows_;
    return dims;
  }

  const Analysis& analysis_;
  Values caches_;
  size_t next_cache_ = 0;
  Dim first_row_;
  Dim rows_;
  bool all_logits_;
  bool is_at_timed_node_ = false;
};

DeclaredPort open_port(std::string name, DType dtype, std::string_view shape) {
  return {std::move(name), dtype, DeclaredShape::parse(shape)};
}

std::vector<DeclaredPort> carried_ports(const Analysis& analysis) {
  std::vector<DeclaredPort> ports;
  for (const TensorId id : analysis.carried) {
    ports.push_back(
        fixed_port(fmt::format("memory.{}", ports.size()), DType::kF32, analysis.sizes(id)));
  }
  return ports;
}

void bind_ids(Assembler& assembler, TensorId id, Value* ids) {
  assembler.bind(id, Expr(assembler.builder(), ids).reshape(assembler.shape(id)));
}

std::shared_ptr<const ModelSource> encoder_of(const std::shared_ptr<const Analysis>& analysis,
                                              const std::string& storage) {
  const TensorId prompt = analysis->prompt.value();
  const auto add_nodes = [analysis, storage, prompt](Builder& builder, const Values& inputs) {
    Assembler assembler(analysis->blueprint, builder, storage);
    bind_ids(assembler, prompt, inputs[0]);
    assembler.add_needed_for(analysis->carried);
    Values results;
    for (const TensorId id : analysis->carried)
      results.push_back(assembler.value(id).cast(DType::kF32));
    return results;
  };
  return make_source(analysis->blueprint, "encoder " + storage,
                     {fixed_port("prompt", DType::kI64, {analysis->sizes(prompt).elements()})},
                     carried_ports(*analysis), add_nodes);
}

Values add_logits(Assembler& assembler, const Analysis& analysis, const Values& inputs) {
  const size_t first = inputs.size() - analysis.carried.size();
  for (size_t index = 0; index < analysis.carried.size(); ++index) {
    assembler.bind(analysis.carried[index], inputs[first + index]);
  }
  assembler.add_needed_for({analysis.logits});
  return {assembler.value(analysis.logits)};
}

std::shared_ptr<const ModelSource> decoder_of(const std::shared_ptr<const Analysis>& analysis,
                                              std::span<const Decoding::Cache> caches,
                                              const std::string& storage, bool all_logits) {
  std::vector<DeclaredPort> ports = {fixed_port("tokens", DType::kI64, {analysis->positions})};
  if (analysis->obstacle == nullptr) {
    ports = {open_port("tokens", DType::kI64, "[length]"),
             open_port("past", DType::kF32, "[past, 0]")};
  }
  for (const auto& [heads, depth] : caches) {
    ports.push_back(open_port(fmt::format("cache.{}", ports.size() - 2), DType::kF32,
                              fmt::format("[2, {}, capacity, {}]", heads, depth)));
  }
  for (DeclaredPort& port : carried_ports(*analysis)) ports.push_back(std::move(port));

  const auto add_nodes = [analysis, storage, all_logits](Builder& builder, const Values& inputs) {
    if (analysis->obstacle == nullptr) {
      StepAssembler assembler(*analysis, builder, storage, inputs, all_logits);
      return add_logits(assembler, *analysis, inputs);
    }
    Assembler assembler(analysis->blueprint, builder, storage);
    bind_ids(assembler, analysis->tokens, inputs[0]);
    return add_logits(assembler, *analysis, inputs);
  };
  return make_source(analysis->blueprint, fmt::format("decoder {} {}", storage, all_logits),
                     std::move(ports), {{"logits"}}, add_nodes);
}

Decoding plan_for(const std::shared_ptr<const Analysis>& analysis, const std::string& storage,
                  bool all_logits) {
  const Blueprint& blueprint = analysis->blueprint;
  Decoding decoding = {.positions = analysis->positions,
                       .vocabulary = analysis->sizes(analysis->logits).back()};
  if (analysis->prompt) {
    if (analysis->carried.empty()) {
      fail(ErrorCode::kModel, "the result of its last node does not depend on '{}'",
           blueprint.tensors[*analysis->prompt].name);
    }
    decoding.encoder = encoder_of(analysis, storage);
    decoding.longest_prompt = analysis->sizes(*analysis->prompt).elements();
  }
  if (analysis->obstacle != nullptr) {
    decoding.obstacle = blueprint.label(*analysis->obstacle);
  } else {
    for (const NodeInfo* node : analysis->attentions) {
      const int64_t width = analysis->sizes(node->outputs[0]).elements() / analysis->positions;
      try {
        const int64_t heads = heads_in(*node, width);
        decoding.caches.push_back({heads, width / heads});
      } catch (const Error& error) {
        throw error.within(blueprint.label(*node));
      }
    }
  }
  decoding.decoder = decoder_of(analysis, decoding.caches, storage, all_logits);
  for (const auto& [id, source_name] : blueprint.inputs) {
    const std::string& name = blueprint.tensors[id].name;
    if (id != analysis->tokens && id != analysis->prompt && name != kPositions) {
      decoding.zeroed_inputs.push_back(name);
    }
  }
  return decoding;
}

}  // namespace

Decoding Decoding::plan(const Blueprint& blueprint, const std::string& storage, bool all_logits) {
  try {
    return plan_for(std::make_shared<const Analysis>(blueprint), storage, all_logits);
  } catch (const Error& error) {
    throw error.within(blueprint.name);
  }
}

}  // namespace linnet::blueprint
