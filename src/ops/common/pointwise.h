// What turns a row of a table into a pointwise operator.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "ops/common/elements.h"
#include "ops/common/operator.h"

namespace linnet::ops {

// An input read in the output's order: element i is data[i * step], and step is 0 or 1.
struct Operand {
  Operand() = default;
  Operand(const Call& call, size_t input);

  DType dtype = DType::kF32;
  const std::byte* data = nullptr;
  int64_t step = 0;
};

// Walks the output of a unary or binary operator in pieces that stay in cache.
template <typename Wide>
class Batches {
 public:
  static constexpr int64_t kSize = 256;

  explicit Batches(const Call& call);

  // Stores the results of the last batch, and loads the operands of the next. False at the end.
  bool next();

  int64_t size() const { return size_; }
  Wide operand(size_t input, int64_t index) const { return values_[input][index]; }
  Wide& result(int64_t index) { return values_[0][index]; }

 private:
  const Call& call_;
  std::array<Operand, 2> operands_;
  std::array<std::array<Wide, kSize>, 2> values_;
  int64_t begin_ = 0;
  int64_t size_ = 0;
};

extern template class Batches<double>;
extern template class Batches<int64_t>;
extern template class Batches<uint64_t>;

template <typename Wide, typename Function>
void map_elements(const Call& call, Function function) {
  for (Batches<Wide> batch(call); batch.next();) {
    for (int64_t i = 0; i < batch.size(); ++i) {
      if constexpr (std::is_invocable_v<Function, Wide>) {
        batch.result(i) = static_cast<Wide>(function(batch.operand(0, i)));
      } else {
        batch.result(i) = static_cast<Wide>(function(batch.operand(0, i), batch.operand(1, i)));
      }
    }
  }
}

// The plain loop for a lambda of one or two doubles.
template <typename Function>
constexpr auto in_double(Function /*function*/) {
  return +[](const Call& call) { map_elements<double>(call, Function{}); };
}

// The plain loop for a generic lambda, which gets the wide type of the inputs.
template <typename Function>
constexpr auto in_wide_type(Function /*function*/) {
  return +[](const Call& call) {
    with_wide_type(call.input(0).dtype,
                   [&]<typename Wide>(Wide) { map_elements<Wide>(call, Function{}); });
  };
}

Dims broadcast_inputs(ShapeRule& rule);

// Shape rules for inputs of one type: the output has that type too, or is bool.
template <Types kAllowed>
void infer_same_type(ShapeRule& rule) {
  rule.set_output(0, common_type(rule, kAllowed), broadcast_inputs(rule));
}

template <Types kAllowed>
void infer_predicate(ShapeRule& rule) {
  common_type(rule, kAllowed);
  rule.set_output(0, DType::kBool, broadcast_inputs(rule));
}

using Operands = std::span<const Dim>;
using SymbolicResult = std::optional<Dim>;

struct PointwiseRow {
  std::string_view name;
  size_t inputs;
  decltype(OpDef::infer) infer;
  std::string_view summary;
  decltype(OpDef::run) run;
  decltype(OpDef::symbolic) symbolic = nullptr;
};

OpDef pointwise(const PointwiseRow& row);

}  // namespace linnet::ops
