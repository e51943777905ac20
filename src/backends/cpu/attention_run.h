// Attention in memory that is linear in the number of keys: no matrix of scores is stored.
#pragma once

#include "kernels/kernels.h"
#include "runtime/backend.h"

namespace linnet::cpu {

// [batch, heads, rows, columns], broadcast along any axis whose stride is 0.
struct Heads {
  const void* data = nullptr;
  Shape strides = Shape::filled(4, 0);
  bool has_halves = false;  // only keys and values may, together, and with dense rows

  kernels::StoredRows rows(int64_t batch, int64_t head, int64_t first_row = 0) const {
    if (data == nullptr) return {};
    const int64_t offset = batch * strides[0] + head * strides[1] + first_row * strides[2];
    return {static_cast<const std::byte*>(data) + offset * (has_halves ? 2 : 4), strides[2]};
  }

  kernels::Matrix matrix(int64_t batch, int64_t head, int64_t first_row = 0) const {
    if (data == nullptr) return {};
    return {static_cast<const float*>(rows(batch, head, first_row).data), strides[2], strides[3]};
  }
};

// ScaledDotProductAttention's operands in one run.
struct AttentionJob {
  Shape shape;  // of the output: [batch, queries, heads, width]
  int64_t key_heads = 0;
  int64_t length = 0;  // the number of keys
  int64_t depth = 0;
  Heads queries;
  Heads keys;
  Heads values;
  Heads mask;
  float scale = 1;
  Range window;  // the keys that query 0 sees; it moves on with each query
  bool zero_masked_rows = false;
  float* output = nullptr;

  int64_t heads() const { return shape[2]; }
  int64_t width() const { return shape[3]; }
  int64_t group() const { return heads() / key_heads; }  // how many heads share their keys

  double flops() const {
    return 2 * static_cast<double>(shape.elements(0, 3)) *
           static_cast<double>(length * (depth + width()));
  }
};

// Uses the call's threads and scratch memory, and reports to its trace.
void run_attention(const kernels::KernelTable& table, const KernelCall& call, AttentionJob job);

// Its way with one query, and keys and values whose rows are dense.
void attend_with_one_query(const kernels::KernelTable& table, const KernelCall& call,
                           const AttentionJob& job);

}  // namespace linnet::cpu
