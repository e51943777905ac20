#include "formats/blueprint/assembler.h"

#include <algorithm>
#include <ranges>

#include "formats/blueprint/operation.h"
#include "ops/common/attention.h"

namespace linnet::blueprint {
namespace {

Dims without_ones(Dims shape) {
  std::erase(shape, Dim(1));
  return shape;
}

}  // namespace

Assembler::Assembler(const Blueprint& blueprint, Builder& builder, std::string storage)
    : blueprint_(blueprint),
      builder_(builder),
      storage_(std::move(storage)),
      values_(blueprint.tensors.size()),
      is_rounded_(blueprint.tensors.size()) {
  for (const NodeInfo& node : blueprint.nodes) {
    if (is_dense(node)) last_dense_ = &node;
  }
}

void Assembler::add_all() {
  std::vector<TensorId> results;
  for (const NodeInfo& node : blueprint_.nodes) results.push_back(node.outputs[0]);
  add_needed_for(results);
}

void Assembler::add_needed_for(const std::vector<TensorId>& wanted) {
  std::vector<bool> is_wanted(values_.size());
  for (const TensorId id : wanted) is_wanted[id] = true;
  const auto is_lacking = [&](TensorId id) { return is_wanted[id] && values_[id] == nullptr; };
  std::vector<const NodeInfo*> needed;
  for (const NodeInfo& node : std::views::reverse(blueprint_.nodes)) {
    if (std::ranges::none_of(node.outputs, is_lacking)) continue;
    needed.push_back(&node);
    for (const auto& [port, id] : node.inputs) is_wanted[id] = true;
  }
  for (; !needed.empty(); needed.pop_back()) {
    try {
      add(*needed.back());
    } catch (const Error& error) {
      throw error.within(blueprint_.label(*needed.back()));
    }
  }
}

void Assembler::add(const NodeInfo& node) {
  for (size_t part = 0; part < node.outputs.size(); ++part) {
    const TensorId id = node.outputs[part];
    const TensorInfo& info = blueprint_.tensors[id];
    builder_.set_name(info.name);
    const Expr computed = node.op->add(Operation(*this, node, part));
    // The engines take no notice of axes of size 1, so exporters add and drop them freely.
    if (without_ones(computed->shape) != without_ones(shape(id))) {
      fail(ErrorCode::kModel, "its result is {}, but outputs_shape says {}",
           builder_.symbols().to_string(computed->shape), info.shape.to_string());
    }
    is_rounded_[id] = info.codes && (node.type == "QConv2D" || passes_codes_on(node));
    Value* result =
        (is_rounded_[id] ? rounded_to(computed, *info.codes) : computed).reshape(shape(id));
    // `verify` compares the values that have names.
    if (result->name.empty() && !info.is_overwritten) result->name = info.name;
    values_[id] = result;
  }
}

Expr Assembler::value(TensorId id) {
  const TensorInfo& info = blueprint_.tensors[id];
  if (values_[id] != nullptr) return {builder_, values_[id]};
  if (info.constant) {
    values_[id] = builder_.constant(*info.constant);
    if (!info.is_overwritten) values_[id]->name = info.name;
  } else if (info.name == kPositions) {
    values_[id] = builder_.constant(counting(DType::kI64, info.shape));
  } else {
    values_[id] = Expr(builder_, builder_.scalar(DType::kF32, 0)).expand(to_dims(info.shape));
  }
  return {builder_, values_[id]};
}

Dims Assembler::shape(TensorId id) const { return to_dims(blueprint_.tensors[id].shape); }

Expr Assembler::aligned(const Expr& x, TensorId id, TensorId result) {
  const Shape& whole = blueprint_.tensors[result].shape;
  return blueprint_.tensors[id].shape.elements() == whole.elements() ? x.reshape(to_dims(whole))
                                                                     : x;
}

Expr Assembler::real(TensorId id, const NodeInfo& reader) {
  const Expr reals = value(id).cast(DType::kF32);
  const std::optional<Codes>& codes = blueprint_.tensors[id].codes;
  const bool reads_codes = passes_codes_on(reader) && blueprint_.tensors[reader.outputs[0]].codes;
  return codes && reads_codes && !is_rounded_[id] ? rounded_to(reals, *codes) : reals;
}

Expr Assembler::attend_causally(const Expr& packed, int64_t heads, float scale) {
  const Expr all = ops::unpack_heads(packed, 3 * heads, "qkv");
  const auto third = [&](int64_t index) {
    return ops::swap_time_and_heads(all.slice(2, index * heads, heads));
  };
  const Expr queries = third(0);
  const Expr keys = third(1);
  ops::Attention attention(queries, keys, third(2), scale);
  attention.end_keys_at(1);
  return ops::pack_heads(attention.result());
}

// No later layer averages the last one's errors away, so it keeps 8 bits.
std::string Assembler::storage_for(const NodeInfo& node) const {
  return &node == last_dense_ && storage_ == "int4" ? "int8" : storage_;
}

}  // namespace linnet::blueprint
