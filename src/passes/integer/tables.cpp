#include "passes/integer/tables.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "ir/call.h"
#include "ops/common/integer_layers.h"
#include "passes/rewriting.h"

namespace linnet::passes {
namespace {

using ops::kCodeCount;

bool is_byte(DType dtype) { return dtype == DType::kU8 || dtype == DType::kI8; }

// Entry i has the bits of i, with the top one flipped if `flips`.
Tensor counting(DType dtype, bool flips) {
  Tensor table(dtype, {kCodeCount});
  for (int code = 0; code < kCodeCount; ++code)
    table.as<uint8_t>()[code] = code ^ (flips ? 128 : 0);
  return table;
}

bool has_same_bytes(const Tensor& a, const Tensor& b) {
  return a.dtype == b.dtype && std::memcmp(a.data, b.data, a.byte_size()) == 0;
}

Value* looked_up(Builder& builder, Value* codes, const Tensor& table) {
  return builder.add(kLookup, {codes, builder.constant(table)});
}

bool has_one_scale(const Node& node) {
  return !node.attributes.has("axis") && node.inputs[1]->scalar() &&
         (!node.has_input(2) || node.inputs[2]->scalar());
}

}  // namespace

std::optional<Coded> Coded::of(Value* value) {
  if (value->constant || value->container) return std::nullopt;
  if (value->dtype == DType::kU8) return {{value, counting(DType::kU8, false)}};
  if (const Node* lookup = produced_by(value, kLookup)) {
    return {{lookup->inputs[0], lookup->inputs[1]->constant->load()}};
  }
  if (value->dtype == DType::kI8) return {{value, counting(DType::kI8, true)}};
  return std::nullopt;
}

Coded Coded::from_origin() const {
  Coded result = *this;
  while (const Node* lookup = produced_by(result.codes, kLookup)) {
    if (lookup->inputs[0]->dtype != DType::kU8) break;
    result = {lookup->inputs[0], composed(lookup->inputs[1]->constant->load(), result.table)};
  }
  return result;
}

std::optional<Affine> Coded::affine() const {
  if (table.dtype != DType::kF32) return std::nullopt;
  const std::span<const float> reals = table.span<const float>();
  const int64_t zero = std::ranges::find(reals, 0.0F) - reals.begin();
  if (zero == kCodeCount) return std::nullopt;
  const float scale = zero > 0 ? -reals[zero - 1] : reals[1];
  for (int64_t code = 0; code < kCodeCount; ++code) {
    const float real = static_cast<float>(code - zero) * scale;
    if (!std::isfinite(real) || real != reals[code]) return std::nullopt;
  }
  return {{scale, zero}};
}

bool Coded::has_table_of(const Coded& other) const { return has_same_bytes(table, other.table); }

Value* Coded::unsigned_codes(Builder& builder) const {
  return codes->dtype == DType::kU8 ? codes : looked_up(builder, codes, counting(DType::kU8, true));
}

Value* Coded::add_to(Builder& builder) const {
  Value* result = unsigned_codes(builder);
  if (!is_byte(table.dtype)) return looked_up(builder, result, table);
  const Tensor as_unsigned = composed(table, counting(DType::kU8, table.dtype == DType::kI8));
  if (!has_same_bytes(as_unsigned, counting(DType::kU8, false))) {
    result = looked_up(builder, result, as_unsigned);
  }
  return as_model_codes(builder, result, table.dtype);
}

Tensor composed(const Tensor& inner, const Tensor& outer) {
  Tensor result(outer.dtype, {kCodeCount});
  const size_t size = size_of(outer.dtype);
  for (int64_t code = 0; code < kCodeCount; ++code) {
    std::memcpy(result.bytes() + code * size, outer.bytes() + inner.as<uint8_t>()[code] * size,
                size);
  }
  return result;
}

Value* as_model_codes(Builder& builder, Value* codes, DType dtype) {
  return dtype == DType::kI8 ? looked_up(builder, codes, counting(DType::kI8, true)) : codes;
}

bool is_plain_quantize(const Node& node) {
  return node.is("QuantizeLinear") && has_one_scale(node) && is_byte(node.output()->dtype) &&
         node.inputs[0]->dtype == DType::kF32 && node.inputs[1]->dtype == DType::kF32 &&
         node.attributes.integer("precision") == onnx_code(DType::kF32);
}

bool works_on_tables(const Node& node) {
  if (is_plain_quantize(node)) return true;
  if (node.outputs.size() != 1 || node.output()->dtype != DType::kF32) return false;
  if (node.is("DequantizeLinear")) return has_one_scale(node);
  if (node.is("Cast")) return true;
  const auto is_float32 = [](const Value* x) { return x != nullptr && x->dtype == DType::kF32; };
  return node.has(Structure::kPointwise) && node.op->run != nullptr && node.op->follows_layout &&
         std::ranges::all_of(node.inputs, is_float32);
}

Tensor apply_to_tables(const Node& node, const std::function<Tensor(size_t input)>& table_of) {
  std::vector<Tensor> tensors(node.inputs.size());
  std::vector<const TensorView*> inputs(node.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!node.has_input(i)) continue;
    const bool is_scalar = node.inputs[i]->scalar().has_value();
    tensors[i] = is_scalar ? node.inputs[i]->constant->load() : table_of(i);
    if (is_scalar) tensors[i].shape = {};
    inputs[i] = &tensors[i];
  }
  Tensor result(node.output()->dtype, {kCodeCount});
  const std::array<const TensorView*, 1> outputs = {&result};
  Arena scratch;
  node.op->run({node.attributes, inputs, outputs, {}, scratch});
  return result;
}

}  // namespace linnet::passes
