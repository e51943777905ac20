#include "backends/cpu/linear_weights.h"

#include <algorithm>
#include <cstring>

#include "base/convert.h"

namespace linnet::cpu {

namespace {

const OpDef& core_of(const Node& node) { return node.region ? *node.region->core : *node.op; }

}  // namespace

std::vector<const Value*> weights_of(const Node& product) {
  // A Region's later inputs are its store expression's.
  const size_t end = std::min<size_t>(core_of(product).inputs.max, product.inputs.size());
  std::vector<const Value*> weights;
  for (size_t input = 1; input < end; ++input) {
    if (product.inputs[input] != nullptr) weights.push_back(product.inputs[input]);
  }
  return weights;
}

LinearWeights::LinearWeights(const Node& node)
    : depth_first_(core_of(node).name == "MatMul" ||
                   node.attributes.integer("depth_first", 0) != 0) {
  for (const Value* weights : weights_of(node)) {
    matrices_.push_back(weights->constant.value());
    columns_ += matrices_.back().shape()[depth_first_ ? 1 : 0];
  }
}

// A file may hold its tensors at any alignment.
void LinearWeights::widen(const Constant& matrix, int64_t first, int64_t count, float* target) {
  const size_t size = size_of(matrix.dtype());
  const bool is_wide = matrix.dtype() == DType::kF32;
  if (!is_wide) aligned_.resize(count);
  void* copy = is_wide ? static_cast<void*>(target) : aligned_.data();
  std::memcpy(copy, matrix.bytes() + first * size, count * size);
  if (!is_wide) convert(matrix.dtype(), copy, 1, DType::kF32, target, count);
}

TapWeights LinearWeights::read(Range range) {
  widened_.resize(depth() * range.size());
  int64_t first = 0;
  for (const Constant& matrix : matrices_) {
    const int64_t width = matrix.shape()[depth_first_ ? 1 : 0];
    const Range mine = range.intersect({first, first + width});
    // What lies together: some columns of one step of depth, or all steps of those columns.
    const int64_t runs = mine.empty() ? 0 : depth_first_ ? depth() : 1;
    const int64_t stride = depth_first_ ? 1 : depth();
    for (int64_t run = 0; run < runs; ++run) {
      const int64_t source = run * width + (mine.begin - first) * stride;
      const int64_t target = run * range.size() + (mine.begin - range.begin) * stride;
      widen(matrix, source, mine.size() * stride, widened_.data() + target);
    }
    first += width;
  }
  // What has been read would otherwise stay in memory beside its packed form.
  constexpr int64_t kMostResident = 1 << 20;
  resident_ += std::ssize(widened_);
  if (resident_ > kMostResident && !depth_first_) {
    for (const Constant& matrix : matrices_) matrix.release_pages();
    resident_ = 0;
  }
  return {widened_.data(), depth_first_ ? range.size() : 1, depth_first_ ? 1 : depth()};
}

bool LinearWeights::is_known_dense() const {
  return std::ranges::all_of(matrices_, [](const Constant& matrix) {
    const CodedElements* coded = CodedElements::of(matrix);
    return coded != nullptr && coded->form() != CodedElements::Form::kOther && !coded->is_pruned();
  });
}

std::vector<GroupedCodes> LinearWeights::stored_codes(CodedElements::Form form) const {
  std::vector<GroupedCodes> all;
  for (const Constant& matrix : matrices_) {
    const CodedElements* coded = CodedElements::of(matrix);
    if (coded == nullptr || coded->form() != form) return {};
    const GroupedCodes& codes = all.emplace_back(coded->grouped_codes());
    if (codes.layout != MatrixLayout::along(matrix.shape(), depth_first_ ? 1 : 0) ||
        codes.factors != all.front().factors) {
      return {};
    }
  }
  return all;
}

std::vector<const Value*> inputs_after_packing(const Node& region) {
  std::vector<const Value*> inputs(region.inputs.begin(), region.inputs.end());
  size_t position = 1;
  for (const Value* weights : weights_of(region)) {
    weights->constant->release_pages();
    inputs[position++] = nullptr;
  }
  return inputs;
}

}  // namespace linnet::cpu
