// Dense layers, embeddings, normalisation and attention.
#include <array>
#include <cmath>

#include "formats/blueprint/operation.h"
#include "ops/common/attention.h"

namespace linnet::blueprint {
namespace {

constexpr int64_t kDefaultHeads = 8;
constexpr const char* kMemoryPort = "linnet.memory";

int64_t last_size(const Shape& shape) { return shape.rank() > 0 ? shape.back() : 1; }

// x [..., K] times `weights`, which are [K, N] if `depth_first` and otherwise [N, K].
Expr multiply(const Operation& operation, Expr x, const Expr& weights, bool depth_first) {
  if (x->rank() < 2) x = x.reshape({1, product(x->shape)});
  if (!weights->constant) {
    const Expr reals = weights.cast(DType::kF32);
    return x.apply("MatMul", depth_first ? reals : reals.transpose({1, 0}));
  }
  Attributes attributes = {{"depth_first", int64_t{depth_first ? 1 : 0}}};
  const std::string storage = operation.assembler().storage_for(operation.node());
  if (!storage.empty()) attributes.set("storage", storage);
  // Float16 holds every 8-bit code exactly, in half the room.
  const DType dtype = is_float(weights->dtype)       ? weights->dtype
                      : size_of(weights->dtype) == 1 ? DType::kF16
                                                     : DType::kF32;
  return x.apply("linnet.Linear", weights.cast(dtype), attributes);
}

Expr dense_weights(const Operation& operation) {
  if (operation.has("scale") && operation.info("weight").dtype == DType::kU8) {
    fail(ErrorCode::kModel, "its weights are uint8, but a scale calls for symmetric int8");
  }
  return operation.stored("weight");
}

Expr dense(const Operation& operation) {
  const Shape& weights = operation.sizes("weight", 2);
  const int64_t depth = last_size(operation.info().shape);
  const int64_t columns = last_size(operation.declared());
  const bool is_scaled = operation.has("scale");
  const bool depth_first =
      !is_scaled && (depth == columns ? operation.assembler().blueprint().squares_are_depth_first
                                      : weights[0] == depth);
  if (weights != (depth_first ? Shape{depth, columns} : Shape{columns, depth})) {
    fail(ErrorCode::kModel, "its weights are {}, but from {} to {} they must be [{}, {}]{}",
         weights.to_string(), operation.info().shape.to_string(), operation.declared().to_string(),
         columns, depth, is_scaled || depth == columns ? "" : " or the transpose");
  }
  Expr sums = multiply(operation, operation.real(), dense_weights(operation), depth_first);
  if (is_scaled) sums = sums * operation.one_or_vector("scale", columns);
  return operation.reshaped(operation.plus_bias(sums, columns));
}

// The table stays in the file, so only the rows that are used take memory.
Expr embedding(const Operation& operation) {
  const Expr ids = operation.stored("input").cast(DType::kI64);
  const int64_t rows = operation.sizes("weight", 2)[0];
  return operation.stored("weight").gather(ids.require_below(rows, "an id")).cast(DType::kF32);
}

Expr normalize(const Operation& operation, std::string_view op, double default_epsilon) {
  const Shape& shape = operation.info().shape;
  const int64_t width = operation.count("d_model", last_size(shape));
  if (shape.elements() % width != 0) {
    fail(ErrorCode::kModel, "its input, {}, is not made of rows of d_model, {}", shape.to_string(),
         width);
  }
  Expr x = operation.real();
  if (x->rank() == 0 || shape.back() != width) {
    x = x.reshape({floor_div(product(x->shape), width), width});
  }
  Values inputs = {x, operation.vector("weight", width)};
  if (op == "LayerNormalization" && operation.has("bias")) {
    inputs.push_back(operation.vector("bias", width));
  }
  const auto epsilon = static_cast<float>(operation.param("eps").number(0, 1e9, default_epsilon));
  return operation.reshaped(
      ops::add_from_source(operation.builder(), op, inputs, {{"epsilon", epsilon}}));
}

Expr layer_norm(const Operation& operation) {
  return normalize(operation, "LayerNormalization", 1e-5);
}

Expr rms_norm(const Operation& operation) { return normalize(operation, "RMSNormalization", 1e-6); }

// As [batch, time, width].
Expr sequence_at(const Operation& operation, std::string_view port) {
  if (operation.info(port).shape.rank() == 2) return operation.real(port).unsqueeze(0);
  operation.sizes(port, 3);
  return operation.real(port);
}

int64_t width_of(const Expr& sequence) { return sequence.size(2).evaluate({}); }

double default_scale(int64_t width, int64_t heads) {
  return std::sqrt(static_cast<double>(heads) / static_cast<double>(width));
}

Expr self_attention(const Operation& operation) {
  const Expr packed = sequence_at(operation, operation.either({"qkv", "input"}));
  if (width_of(packed) % 3 != 0) {
    fail(ErrorCode::kModel, "its rows of {} do not divide into Q, K and V", width_of(packed));
  }
  const int64_t width = width_of(packed) / 3;
  const int64_t heads = heads_in(operation.node(), width);
  const float scale = operation.number("scale", default_scale(width, heads));
  return operation.assembler().attend_causally(packed, heads, scale);
}

Expr cross_sdpa(const Operation& operation) {
  const Expr queries = sequence_at(operation, "q");
  const int64_t heads = heads_in(operation.node(), width_of(queries));
  const Expr keys = ops::split_heads(sequence_at(operation, "k"), heads, "k");
  const Expr values = ops::split_heads(sequence_at(operation, "v"), heads, "v");
  const float scale = operation.number("scale", default_scale(width_of(queries), heads));
  return ops::pack_heads(
      ops::Attention(ops::split_heads(queries, heads, "q"), keys, values, scale).result());
}

// By `blocks` of CrossAttention's three blocks of weights, from `first` on.
Expr project(const Operation& operation, std::string_view port, int64_t first, int64_t blocks) {
  const Expr x = sequence_at(operation, port);
  const int64_t width = width_of(x);
  if (operation.info("weight").shape != Shape{3 * width, width}) {
    fail(ErrorCode::kModel, "its weights are {}, but its port '{}' calls for [{}, {}]",
         operation.info("weight").shape.to_string(), port, 3 * width, width);
  }
  const auto own = [&](const Expr& all) {
    return all.size(0) == 1 ? all : all.slice(0, first * width, blocks * width);
  };
  Expr sums = multiply(operation, x, own(dense_weights(operation)), false);
  if (operation.has("scale")) sums = sums * own(operation.one_or_vector("scale", 3 * width));
  return operation.has("bias") ? sums + own(operation.vector("bias", 3 * width)) : sums;
}

// The keys and then the values in each row.
Expr memory(const Operation& operation) { return project(operation, "kv", 1, 2); }

Expr cross_attention(const Operation& operation) {
  const Expr queries = project(operation, "q", 0, 1);
  const int64_t heads = heads_in(operation.node(), width_of(queries));
  const Expr both = ops::unpack_heads(
      operation.has(kMemoryPort) ? operation.real(kMemoryPort) : memory(operation), 2 * heads,
      "kv");
  const Expr keys = ops::swap_time_and_heads(both.slice(2, 0, heads));
  const Expr values = ops::swap_time_and_heads(both.slice(2, heads, heads));
  return ops::pack_heads(
      ops::Attention(ops::split_heads(queries, heads, "q"), keys, values, std::nullopt).result());
}

constexpr Operator kMemory = {"CrossAttention", memory};

constexpr std::array<Operator, 9> kOperators = {{
    {"MatMul", dense, Rows::kLastAxis},
    {"Linear", dense, Rows::kLastAxis},
    {"Gemm", dense, Rows::kLastAxis},
    {"Embedding", embedding, Rows::kLookup},
    {"LayerNorm", layer_norm, Rows::kLastAxis},
    {"RMSNorm", rms_norm, Rows::kLastAxis},
    {"SDPA", self_attention, Rows::kCausal},
    {"CrossSDPA", cross_sdpa, Rows::kQueries},
    {"CrossAttention", cross_attention, Rows::kQueries},
}};

}  // namespace

std::span<const Operator> dense_operators() { return kOperators; }

bool is_dense(const NodeInfo& node) { return node.op->add == dense; }

int64_t heads_in(const NodeInfo& node, int64_t width) {
  const JsonField stated = node.params[node.params["heads"].present() ? "heads" : "num_heads"];
  const int64_t heads = stated.integer(1, width, kDefaultHeads);
  if (width % heads != 0) {
    fail(ErrorCode::kModel, "its width, {}, does not divide into {} heads", width, heads);
  }
  return heads;
}

bool are_most_dense_weights_depth_first(const Blueprint& blueprint) {
  int64_t lead = 0;
  for (const NodeInfo& node : blueprint.nodes) {
    const std::optional<TensorId> input = node.find("input");
    const std::optional<TensorId> weights = node.find("weight");
    if (!is_dense(node) || node.find("scale") || !input || !weights) continue;
    const Shape& shape = blueprint.tensors[*weights].shape;
    if (shape.rank() != 2 || shape[0] == shape[1]) continue;
    lead += shape[0] == last_size(blueprint.tensors[*input].shape) ? 1 : -1;
  }
  return lead > 0;
}

void separate_memories(Blueprint& blueprint) {
  std::vector<NodeInfo> nodes;
  for (NodeInfo& node : blueprint.nodes) {
    const std::optional<TensorId> source = node.find("kv");
    if (node.op->add == cross_attention && source && blueprint.tensors[*source].shape.rank() == 3) {
      Shape shape = blueprint.tensors[*source].shape;
      shape[2] *= 2;
      NodeInfo& first = nodes.emplace_back(node);
      first.op = &kMemory;
      first.inputs.erase("q");
      first.outputs = {blueprint.tensors.size()};
      blueprint.tensors.push_back(
          {.name = blueprint.tensors[node.outputs[0]].name + ".memory", .shape = shape});
      node.inputs.erase("kv");
      node.inputs[kMemoryPort] = first.outputs[0];
    }
    nodes.push_back(std::move(node));
  }
  blueprint.nodes = std::move(nodes);
}

}  // namespace linnet::blueprint
