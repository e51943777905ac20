// The Reduce family, ArgMax, ArgMin, Softmax and LogSoftmax, along any axes.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <memory>
#include <vector>

#include "backends/cpu/axis_kernels.h"
#include "backends/cpu/pieces.h"
#include "ops/common/elements.h"
#include "runtime/loop_kernel.h"

namespace linnet::cpu {
namespace {

using kernels::Columns;
using kernels::Fold;

enum class Finish : uint8_t { kNothing, kDivideByCount, kSquareRoot };

struct Reduction {
  std::string_view op;
  Fold fold;
  Finish finish = Finish::kNothing;
};

constexpr std::array<Reduction, 7> kReductions = {{
    {"ReduceSum", Fold::kSum},
    {"ReduceMean", Fold::kSum, Finish::kDivideByCount},
    {"ReduceL1", Fold::kSumOfMagnitudes},
    {"ReduceL2", Fold::kSumOfSquares, Finish::kSquareRoot},
    {"ReduceSumSquare", Fold::kSumOfSquares},
    {"ReduceMax", Fold::kMax},
    {"ReduceMin", Fold::kMin},
}};

// Each pass folds chunks of one run of neighbouring axes. A long sum so becomes a tree of short
// ones, which keeps it accurate in float32.
class ReductionKernel : public Kernel {
 public:
  ReductionKernel(const Node& node, const Reduction& reduction, const kernels::KernelTable& table)
      : table_(table), reduction_(reduction) {
    for (const int64_t axis : node.attributes.integers("axes")) {
      if (runs_.empty() || runs_.back().end != axis) runs_.push_back({axis, axis});
      ++runs_.back().end;
    }
  }

  void run(const KernelCall& call) const override {
    constexpr double kCyclesPerElement = 0.2;
    const TensorView& output = *call.outputs[0];
    Shape shape = call.inputs[0]->shape;
    const float* source = call.inputs[0]->as<float>();
    Fold fold = reduction_.fold;
    for (size_t index = runs_.size(); index > 0;) {
      const auto [first, last] = runs_[index - 1];
      const Pieces pieces = Pieces::for_sums(shape.elements(0, first), shape.elements(first, last),
                                             shape.elements(last, shape.rank()));
      for (int64_t axis = first; axis < last; ++axis) shape[axis] = 1;
      shape[first] = pieces.chunks();
      if (pieces.chunks() == 1) --index;
      float* target =
          index == 0 ? output.as<float>() : call.scratch.take<float>(pieces.results()).data();
      pieces.for_each(call.pool, source, kCyclesPerElement, [&](const Columns& piece, int64_t at) {
        table_.fold_columns(fold, piece, nullptr, target + at);
      });
      source = target;
      if (fold != Fold::kMax && fold != Fold::kMin) fold = Fold::kSum;
    }
    finish(output.span<float>(), call.inputs[0]->elements() / output.elements());
    if (call.events != nullptr) call.events->front().kernel = "reduce";
  }

 private:
  void finish(std::span<float> totals, int64_t count) const {
    if (reduction_.finish == Finish::kDivideByCount) {
      for (float& total : totals) total /= static_cast<float>(count);
    } else if (reduction_.finish == Finish::kSquareRoot) {
      for (float& total : totals) total = std::sqrt(total);
    }
  }

  kernels::KernelTable table_;
  Reduction reduction_;
  std::vector<Range> runs_;
};

class ArgExtremeKernel : public Kernel {
 public:
  ArgExtremeKernel(const Node& node, const kernels::KernelTable& table)
      : table_(table),
        loop_(compile_loop(node).kernel),
        axis_(node.attributes.integer("axis")),
        fold_(node.is("ArgMax") ? Fold::kMax : Fold::kMin),
        last_(node.attributes.integer("select_last_index") != 0) {}

  void run(const KernelCall& call) const override {
    constexpr double kCyclesPerElement = 0.5;
    const auto [outer, length, inner] = ops::AroundAxis(call.inputs[0]->shape, axis_);
    if (length == 0 || length > std::numeric_limits<int32_t>::max()) return loop_->run(call);
    const float* source = call.inputs[0]->as<float>();
    const Pieces pieces(outer, length, inner, length);
    pieces.for_each(call.pool, source, kCyclesPerElement, [&](const Columns& piece, int64_t at) {
      std::array<float, Pieces::kColumns> extremes;
      table_.fold_columns(fold_, piece, nullptr, extremes.data());
      table_.find_in_columns(piece, extremes.data(), last_, call.outputs[0]->as<int64_t>() + at);
    });
    if (call.events != nullptr) call.events->front().kernel = "reduce and find";
  }

 private:
  kernels::KernelTable table_;
  std::unique_ptr<const Kernel> loop_;
  size_t axis_;
  Fold fold_;
  bool last_;
};

class SoftmaxKernel : public Kernel {
 public:
  SoftmaxKernel(const Node& node, const kernels::KernelTable& table)
      : table_(table), axis_(node.attributes.integer("axis")), logarithm_(node.is("LogSoftmax")) {}

  void run(const KernelCall& call) const override {
    constexpr double kCyclesPerElement = 1;
    const auto [outer, length, inner] = ops::AroundAxis(call.inputs[0]->shape, axis_);
    const float* source = call.inputs[0]->as<float>();
    const Pieces pieces(outer, length, inner, length);
    pieces.for_each(call.pool, source, kCyclesPerElement, [&](const Columns& piece, int64_t) {
      float* target = call.outputs[0]->as<float>() + (piece.data - source);
      if (piece.stride == 1 && !logarithm_) {
        table_.softmax(piece.data, 1, piece.length, target);
      } else {
        table_.softmax_columns(piece, logarithm_, target);
      }
    });
    if (call.events != nullptr) call.events->front().kernel = "softmax along an axis";
  }

 private:
  kernels::KernelTable table_;
  size_t axis_;
  bool logarithm_;
};

}  // namespace

std::optional<CompiledKernel> lower_reduction(const Node& node, const kernels::KernelTable& table) {
  const auto* reduction = std::ranges::find(kReductions, node.op->name, &Reduction::op);
  if (reduction == kReductions.end() || node.output()->dtype != DType::kF32 ||
      node.attributes.dims("axes").empty()) {
    return std::nullopt;
  }
  return {{std::make_unique<ReductionKernel>(node, *reduction, table), {node.inputs[0]}}};
}

std::optional<CompiledKernel> lower_arg_extreme(const Node& node,
                                                const kernels::KernelTable& table) {
  if (!node.is("ArgMax") && !node.is("ArgMin")) return std::nullopt;
  if (node.inputs[0]->dtype != DType::kF32) return std::nullopt;
  return {{std::make_unique<ArgExtremeKernel>(node, table), {node.inputs[0]}}};
}

std::optional<CompiledKernel> lower_softmax(const Node& node, const kernels::KernelTable& table) {
  if (!node.is("Softmax") && !node.is("LogSoftmax")) return std::nullopt;
  if (node.output()->dtype != DType::kF32) return std::nullopt;
  return {{std::make_unique<SoftmaxKernel>(node, table), {node.inputs[0]}}};
}

CompiledKernel lower_unfused(const Node& node, const kernels::KernelTable& table,
                             WeightStore& weights) {
  for (const auto lower : {lower_reduction, lower_arg_extreme, lower_softmax, lower_moments,
                           lower_resize, lower_grid_sample}) {
    if (std::optional<CompiledKernel> kernel = lower(node, table)) return std::move(*kernel);
  }
  std::optional<CompiledKernel> copy = lower_block_copy(node, weights);
  return copy ? std::move(*copy) : compile_loop(node);
}

}  // namespace linnet::cpu
