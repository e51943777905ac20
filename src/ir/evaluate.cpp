#include "ir/evaluate.h"

#include <algorithm>
#include <numeric>

#include "base/convert.h"
#include "base/error.h"
#include "base/strided.h"
#include "ir/builder.h"
#include "ir/call.h"
#include "ir/folding_limit.h"

namespace linnet {
namespace {

// A broadcast or generated tensor larger than this is cheaper to make than to keep.
constexpr int64_t kMaxFoldedGrowth = int64_t{1} << 14;
// A result may be as large as all its inputs together only up to this, or a chain of nodes that
// each double a constant would fill the memory at load.
constexpr int64_t kMaxFoldedJoin = int64_t{1} << 26;

// Runs a plain loop on tensors that exist at compile time.
class LoopRun {
 public:
  LoopRun(const Node& node, const Symbols& symbols) : node_(node), symbols_(symbols.size()) {}

  void add_input(std::optional<Tensor> tensor) { inputs_.push_back(std::move(tensor)); }

  void measure() {
    std::vector<int64_t> sizes(node_.measured.size());
    const auto inputs = input_pointers();
    node_.op->measure({node_.attributes, inputs, {}, symbols_, scratch_}, sizes);
    for (size_t i = 0; i < sizes.size(); ++i) symbols_[node_.measured[i]] = sizes[i];
  }

  Shape output_shape(size_t index) const {
    Shape shape;
    for (const Dim& size : node_.output(index)->shape) shape.push_back(size.evaluate(symbols_));
    return shape;
  }

  void run(const std::vector<Tensor>& results) {
    if (std::ranges::all_of(results, [](const Tensor& t) { return t.elements() == 0; })) return;
    std::vector<const TensorView*> outputs;
    outputs.reserve(results.size());
    for (const Tensor& result : results) outputs.push_back(&result);
    const auto inputs = input_pointers();
    node_.op->run({node_.attributes, inputs, outputs, symbols_, scratch_});
  }

 private:
  std::vector<const TensorView*> input_pointers() const {
    std::vector<const TensorView*> pointers;
    pointers.reserve(inputs_.size());
    for (const auto& input : inputs_) pointers.push_back(input ? &*input : nullptr);
    return pointers;
  }

  const Node& node_;
  std::vector<int64_t> symbols_;
  std::vector<std::optional<Tensor>> inputs_;
  Arena scratch_;
};

bool all_constant(const Dims& dims) { return std::ranges::all_of(dims, &Dim::is_constant); }

bool has_constant_attributes(const Node& node) {
  return std::ranges::all_of(node.attributes.entries(), [](const Attributes::Entry& entry) {
    const auto* dims = std::get_if<Dims>(&entry.second);
    return dims == nullptr || all_constant(*dims);
  });
}

// The operator moves positions in a list of Dims in place of the elements themselves.
std::optional<Dims> moved_contents(const Node& node, const Shape& shape, const Symbols& symbols) {
  if (!has_constant_attributes(node)) return std::nullopt;
  Dims pool = {0};  // so that an element filled with zero stays zero
  LoopRun loop(node, symbols);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Value* input = node.inputs[i];
    if (input == nullptr) {
      loop.add_input(std::nullopt);
    } else if (i >= node.op->data_inputs) {
      // A further input of the data's own type, such as a fill value, might be moved too.
      if (!input->constant || (node.op->follows_layout && input->dtype == node.output()->dtype)) {
        return std::nullopt;
      }
      loop.add_input(input->constant->load());
    } else {
      const auto sizes = input->static_shape();
      if (!input->contents || !sizes) return std::nullopt;
      const Tensor positions(DType::kI64, *sizes);
      const auto elements = positions.span<int64_t>();
      std::iota(elements.begin(), elements.end(), std::ssize(pool));
      pool.insert(pool.end(), input->contents->begin(), input->contents->end());
      loop.add_input(positions);
    }
  }
  const std::vector<Tensor> moved = {Tensor(DType::kI64, shape)};
  loop.run(moved);
  Dims contents;
  for (const int64_t position : moved[0].span<int64_t>()) {
    if (position < 0 || position >= std::ssize(pool)) return std::nullopt;
    contents.push_back(pool[position]);
  }
  return contents;
}

std::optional<Dims> computed_contents(const Node& node, const Shape& shape,
                                      const Symbols& symbols) {
  std::vector<Shape> strides;
  for (const Value* input : node.inputs) {
    const auto sizes = input != nullptr ? input->static_shape() : std::nullopt;
    // Float arithmetic rounds, and narrow integers wrap, where Dims would not.
    const auto is_wide = [](DType t) {
      return t == DType::kI64 || t == DType::kI32 || t == DType::kBool;
    };
    if (!sizes || !input->contents || !is_wide(input->dtype)) return std::nullopt;
    strides.push_back(broadcast_strides(*sizes, shape));
  }
  Dims contents;
  Dims operands(node.inputs.size());
  for (int64_t flat = 0; flat < shape.elements(); ++flat) {
    const Shape index = unravel(flat, shape);
    for (size_t i = 0; i < operands.size(); ++i) {
      operands[i] = (*node.inputs[i]->contents)[offset_of(index, strides[i])];
    }
    try {
      const auto element = node.op->symbolic(operands, node, symbols);
      if (!element) return std::nullopt;
      contents.push_back(*element);
    } catch (const Error&) {
      return std::nullopt;  // an overflow, which the tensor's own arithmetic may define
    }
  }
  return contents;
}

std::optional<std::vector<Tensor>> from_contents(const Node& node) {
  std::vector<Tensor> results;
  for (const auto& output : node.outputs) {
    const auto shape = output->static_shape();
    if (!shape || !output->contents || !all_constant(*output->contents)) return std::nullopt;
    std::vector<int64_t> elements;
    for (const Dim& element : *output->contents) elements.push_back(element.evaluate({}));
    const Tensor& result = results.emplace_back(output->dtype, *shape);
    convert(DType::kI64, elements.data(), 1, result.dtype, result.data, result.elements());
  }
  return results;
}

bool has_constant_inputs(const Node& node) {
  return std::ranges::all_of(
      node.inputs, [](const Value* input) { return input == nullptr || input->constant; });
}

}  // namespace

void propagate_contents(Node& node, const Symbols& symbols) {
  if (node.outputs.size() != 1 || node.output()->contents) return;
  if (has_constant_inputs(node)) return;  // folding gives the very elements
  const auto shape = node.output()->static_shape();
  if (!shape || shape->elements() > kMaxContents) return;
  if (node.op->symbolic != nullptr) {
    node.output()->contents = computed_contents(node, *shape, symbols);
  } else if (node.has(Structure::kDataMovement) || node.has(Structure::kView) ||
             node.has(Structure::kReshape)) {
    node.output()->contents = moved_contents(node, *shape, symbols);
  }
}

std::optional<std::vector<Tensor>> fold(const Node& node, const Symbols& symbols) {
  if (node.has(Structure::kRandom) || node.op->run == nullptr) return std::nullopt;
  if (node.output()->container || node.attributes.has("keeps_codes")) return std::nullopt;
  if (!has_constant_inputs(node) || !has_constant_attributes(node)) return from_contents(node);
  if (FoldingLimit::forbids(node)) return std::nullopt;

  LoopRun loop(node, symbols);
  int64_t largest = 0;
  int64_t total = 0;
  for (const Value* input : node.inputs) {
    loop.add_input(input != nullptr ? std::optional(input->constant->load()) : std::nullopt);
    const int64_t elements = input != nullptr ? input->constant->shape().elements() : 0;
    largest = std::max(largest, elements);
    total += elements;
  }
  const int64_t budget = kMaxFoldedGrowth + std::max(largest, std::min(total, kMaxFoldedJoin));
  if (!node.measured.empty()) loop.measure();
  std::vector<Tensor> results;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Shape shape = loop.output_shape(i);
    if (shape.checked_elements() > budget) return std::nullopt;
    results.emplace_back(node.output(i)->dtype, shape);
  }
  loop.run(results);
  return results;
}

}  // namespace linnet
