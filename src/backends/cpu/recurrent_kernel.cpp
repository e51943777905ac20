// Recurrence (ops/common/recurrence.h). Steps follow each other too closely for threads to share
// one, so each task takes a direction and some items of the batch through all the steps.
#include <algorithm>
#include <cstring>

#include "backends/cpu/lowering.h"
#include "backends/cpu/parallel.h"
#include "ops/common/recurrence.h"

namespace linnet::cpu {
namespace {

using ops::recurrence::Cell;
using enum ops::recurrence::Input;

// The recurrent weights in panels. A GRU that resets first multiplies in two rounds, and so its
// last gate starts a new panel.
class RecurrentWeights {
 public:
  RecurrentWeights() = default;

  RecurrentWeights(const Constant& source, Cell cell, int64_t panel_width, Packer& packer)
      : depth_(source.shape()[1]), panel_width_(panel_width) {
    const int64_t width = source.shape()[2];
    const int64_t cut = cell == Cell::kResetFirst ? 2 * depth_ : width;
    first_panels_ = ceil_div(cut, panel_width);
    panels_ = first_panels_ + ceil_div(width - cut, panel_width);
    const int64_t size = source.shape()[0] * panels_ * depth_ * panel_width;
    data_ = packer.pack<float>(size, [&](float* packed) {
      std::fill_n(packed, size, 0.0F);
      copy_panels(source.bytes(), source.shape(), cut, packed);
    });
  }

  // Room for a row of sums, with those of the second round straight after the first's columns.
  int64_t sums_stride() const { return panels_ * panel_width_; }

  // All but the states and the sums.
  kernels::StateProduct product(int64_t direction, bool second_round) const {
    const int64_t first = direction * panels_ + (second_round ? first_panels_ : 0);
    return {.depth = depth_,
            .weights = data_ + first * depth_ * panel_width_,
            .panels = second_round ? panels_ - first_panels_ : first_panels_,
            .sums_stride = sums_stride()};
  }

 private:
  // The source may be misaligned.
  void copy_panels(const std::byte* source, const Shape& shape, int64_t cut, float* packed) const {
    const int64_t width = shape[2];
    for (int64_t index = 0; index < shape[0] * panels_; ++index) {
      const int64_t panel = index % panels_;
      const bool is_first = panel < first_panels_;
      const int64_t column =
          is_first ? panel * panel_width_ : cut + (panel - first_panels_) * panel_width_;
      const int64_t count = std::min(panel_width_, (is_first ? cut : width) - column);
      for (int64_t k = 0; k < depth_; ++k) {
        const int64_t offset = (index / panels_ * depth_ + k) * width + column;
        std::memcpy(&packed[(index * depth_ + k) * panel_width_], source + offset * sizeof(float),
                    count * sizeof(float));
      }
    }
  }

  const float* data_ = nullptr;
  int64_t depth_ = 0;
  int64_t panel_width_ = 0;
  int64_t first_panels_ = 0;
  int64_t panels_ = 0;
};

class RecurrentKernel : public Kernel {
 public:
  RecurrentKernel(const Node& node, const kernels::KernelTable& table, Packer& weights)
      : kernels_(table.recurrent),
        cell_(ops::recurrence::cell_of(node.attributes)),
        reversed_(node.attributes.integer("reverse") != 0) {
    if (const std::optional<Constant>& constant = node.inputs[kWeights]->constant) {
      packed_ = {*constant, cell_, kernels_.panel_width, weights};
    }
  }

  void run(const KernelCall& call) const override {
    const TensorView* given = call.inputs[kWeights];
    ScratchPacker scratch(call.scratch);
    const RecurrentWeights weights = given == nullptr
                                         ? packed_
                                         : RecurrentWeights(Constant(Tensor(*given, nullptr)),
                                                            cell_, kernels_.panel_width, scratch);
    const TensorView& history = *call.outputs[0];
    const int64_t directions = history.shape[1];
    const int64_t batch = history.shape[2];
    std::ranges::copy(call.inputs[kHidden]->span<float>(), call.outputs[1]->as<float>());
    if (cell_ == Cell::kLstm)
      std::ranges::copy(call.inputs[kCell]->span<float>(), call.outputs[2]->as<float>());
    if (call.inputs[kLengths] != nullptr) std::ranges::fill(history.span<float>(), 0);

    float* memory = cell_ == Cell::kLstm
                        ? call.outputs[2]->as<float>()
                        : call.scratch.take<float>(call.outputs[1]->elements()).data();
    float* sums = call.scratch.take<float>(directions * batch * weights.sums_stride()).data();
    constexpr double kFlopsPerCycle = 16;
    const double flops = 2.0 * static_cast<double>(call.inputs[kProjected]->elements()) *
                         static_cast<double>(history.shape[3]);
    const int64_t threads = useful_threads(call.pool, flops / kFlopsPerCycle);
    const int64_t groups = std::min(batch, ceil_div(threads, directions));
    const int64_t tasks = directions * groups;
    const int64_t shares = std::min(threads, tasks);
    call.pool.for_each(shares, [&](int64_t share, int /*thread*/) {
      for (int64_t task = share; task < tasks; task += shares) {
        run_items({call, weights, task / groups, Range{0, batch}.part(task % groups, groups),
                   memory, sums});
      }
    });
    if (call.events != nullptr) {
      call.events->front().kernel = "recurrent";
      call.events->front().flops = flops;
    }
  }

 private:
  struct Task {
    const KernelCall& call;
    const RecurrentWeights& weights;
    int64_t direction;
    Range items;
    float* memory;  // [directions, batch, hidden]
    float* sums;    // [directions, batch, sums_stride]
  };

  void run_items(const Task& task) const {
    const Shape& shape = task.call.outputs[0]->shape;
    const int64_t size = shape[3];
    const int64_t first_row = task.direction * shape[2] + task.items.begin;
    const auto multiply = [&](const float* states, bool second_round, int64_t step) {
      kernels::StateProduct product = task.weights.product(task.direction, second_round);
      product.states = states + first_row * size;
      product.rows = task.items.size();
      product.last_panel_first = step % 2 == 1;
      product.sums = task.sums + first_row * product.sums_stride + (second_round ? 2 * size : 0);
      kernels_.multiply(product);
    };
    int64_t steps = 0;
    for (int64_t item = task.items.begin; item < task.items.end; ++item) {
      steps = std::max(steps, length_of(task.call, item));
    }
    for (int64_t step = 0; step < steps; ++step) {
      multiply(task.call.outputs[1]->as<float>(), false, step);
      if (cell_ == Cell::kResetFirst) {
        apply(task, step, kernels_.gru_reset);
        multiply(task.memory, true, step);
      }
      apply(task, step, gates());
    }
  }

  using Gates = void (*)(const kernels::CellStep&);

  Gates gates() const {
    if (cell_ == Cell::kSimple) return kernels_.simple;
    if (cell_ == Cell::kLstm) return kernels_.lstm;
    return cell_ == Cell::kResetFirst ? kernels_.gru_reset_first : kernels_.gru_reset_last;
  }

  static int64_t length_of(const KernelCall& call, int64_t item) {
    return ops::recurrence::length_of(call.inputs[kLengths], item, call.outputs[0]->shape[0]);
  }

  // To each item that has not ended, recording its hidden state.
  void apply(const Task& task, int64_t step, Gates function) const {
    const KernelCall& call = task.call;
    const TensorView& projected = *call.inputs[kProjected];
    const TensorView* bias = call.inputs[kExtra];
    const int64_t batch = projected.shape[1];
    const int64_t directions = projected.shape[2];
    const int64_t size = call.outputs[0]->shape[3];
    const bool backward = reversed_ || task.direction == 1;
    for (int64_t item = task.items.begin; item < task.items.end; ++item) {
      const int64_t length = length_of(call, item);
      if (step >= length) continue;
      const int64_t time = backward ? length - 1 - step : step;
      const int64_t row = task.direction * batch + item;
      float* hidden = call.outputs[1]->as<float>() + row * size;
      function(
          {.size = size,
           .inputs = projected.as<float>() +
                     ((time * batch + item) * directions + task.direction) * projected.shape[3],
           .products = task.sums + row * task.weights.sums_stride(),
           .bias = bias != nullptr ? bias->as<float>() + task.direction * size : nullptr,
           .hidden = hidden,
           .memory = task.memory + row * size});
      std::copy_n(hidden, size,
                  call.outputs[0]->as<float>() + (time * directions * batch + row) * size);
    }
  }

  kernels::RecurrentKernels kernels_;
  Cell cell_;
  bool reversed_;
  RecurrentWeights packed_;  // if they are constant
};

}  // namespace

bool is_tuned_recurrence(const Node& node) {
  if (!node.is("Recurrence") || node.output()->dtype != DType::kF32) return false;
  const Attributes& attributes = node.attributes;
  const bool has_peepholes =
      ops::recurrence::cell_of(attributes) == Cell::kLstm && node.has_input(kExtra);
  return !has_peepholes && !attributes.has("activations") && !attributes.has("clip") &&
         attributes.integer("input_forget") == 0;
}

CompiledKernel lower_recurrence(const Node& node, const kernels::KernelTable& table,
                                Packer& weights) {
  std::vector<const Value*> inputs(node.inputs.begin(), node.inputs.end());
  if (inputs[kWeights]->constant) inputs[kWeights] = nullptr;
  return {std::make_unique<RecurrentKernel>(node, table, weights), std::move(inputs)};
}

}  // namespace linnet::cpu
