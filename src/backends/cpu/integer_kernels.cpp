// Pointwise work on codes, and their transposes.
#include "backends/cpu/integer_kernels.h"

#include <algorithm>
#include <array>
#include <memory>

#include "backends/cpu/pieces.h"
#include "base/strided.h"
#include "ops/common/integer_layers.h"

namespace linnet::cpu {
namespace {

namespace integer = kernels::integer;

constexpr double kCyclesPerCode = 0.2;

// Calls work(call, range) for ranges that cover the output.
template <typename Work>
class MapKernel : public Kernel {
 public:
  MapKernel(const char* name, Work work) : name_(name), work_(std::move(work)) {}

  void run(const KernelCall& call) const override {
    const Range all = {0, call.outputs[0]->elements()};
    const int64_t parts = useful_threads(call.pool, kCyclesPerCode * static_cast<double>(all.end));
    call.pool.for_each(parts, [&](int64_t part, int /*thread*/) {
      work_(call, all.part(part, parts, integer::kMaxVectorBytes));
    });
    if (call.events != nullptr) call.events->front().kernel = name_;
  }

 private:
  const char* name_;
  Work work_;
};

template <typename Work>
std::unique_ptr<Kernel> mapping(const char* name, Work work) {
  return std::make_unique<MapKernel<Work>>(name, std::move(work));
}

template <typename T>
T* at(const TensorView* tensor, Range range) {
  return tensor->as<T>() + range.begin;
}

std::unique_ptr<Kernel> lookup_kernel(const Node& node, const integer::Routines& routines) {
  if (node.output()->dtype == DType::kF32) {
    return mapping("int8 table", [](const KernelCall& call, Range range) {
      const auto* table = call.inputs[1]->as<float>();
      const auto* codes = at<uint8_t>(call.inputs[0], range);
      std::transform(codes, codes + range.size(), at<float>(call.outputs[0], range),
                     [=](uint8_t code) { return table[code]; });
    });
  }
  return mapping("int8 table", [look_up = routines.look_up](const KernelCall& call, Range range) {
    look_up(call.inputs[1]->as<uint8_t>(), {at<uint8_t>(call.inputs[0], range)},
            {at<uint8_t>(call.outputs[0], range), 0, 1, range.size()});
  });
}

// A sum or a product, with broadcasting.
class PairKernel : public Kernel {
 public:
  PairKernel(const Node& node, const integer::Routines& routines)
      : combine_(routines.combine),
        arithmetic_(ops::arithmetic_in(node.attributes, node.is("linnet.IntegerMul"))) {}

  void run(const KernelCall& call) const override {
    const TensorView& output = *call.outputs[0];
    Shape shape = output.shape;
    std::array strides = {broadcast_strides(call.inputs[0]->shape, shape),
                          broadcast_strides(call.inputs[1]->shape, shape)};
    merge_axes(shape, strides, 2);
    const size_t row_axis = shape.rank() - 2;
    const int64_t rows = shape[row_axis];
    const int64_t columns = shape.back();
    const std::span<uint8_t> repeats = call.scratch.take<uint8_t>(call.pool.size() * kRepeats);
    const auto write = [&](int64_t row, int64_t count, Range part, int thread) {
      const Shape index = unravel(row * columns + part.begin, shape);
      std::array<integer::Rows, 2> operands;
      for (size_t i = 0; i < 2; ++i) {
        operands[i] = {call.inputs[i]->as<uint8_t>() + offset_of(index, strides[i]),
                       strides[i][row_axis]};
      }
      const integer::Block block = {output.as<uint8_t>() + row * columns + part.begin, columns,
                                    count, part.size()};
      const size_t side = strides[0].back() == 0 ? 0 : 1;
      if (columns == 1 || strides[side].back() != 0) {
        return combine_(arithmetic_, operands[0], operands[1], block);
      }
      combine_repeated(operands, side, block, &repeats[thread * kRepeats]);
    };
    const double cycles = kCyclesPerCode * static_cast<double>(output.elements());
    if (output.elements() == columns) {
      for_parts(call.pool, columns, cycles,
                [&](Range part, int thread) { write(0, 1, part, thread); });
    } else {
      for_parts(call.pool, output.elements() / columns, cycles, [&](Range part, int thread) {
        for (int64_t row = part.begin, count = 0; row < part.end; row += count) {
          count = std::min(rows - row % rows, part.end - row);
          write(row, count, {0, columns}, thread);
        }
      });
    }
    if (call.events != nullptr) call.events->front().kernel = "int8 pointwise";
  }

 private:
  static constexpr int64_t kRepeats = 1024;

  // One operand has a single code for each row.
  void combine_repeated(const std::array<integer::Rows, 2>& operands, size_t side,
                        const integer::Block& block, uint8_t* repeats) const {
    for (int64_t row = 0; row < block.rows; ++row) {
      std::fill_n(repeats, std::min(kRepeats, block.columns),
                  operands[side].data[row * operands[side].stride]);
      for (int64_t first = 0; first < block.columns; first += kRepeats) {
        std::array<integer::Rows, 2> parts;
        parts[side] = {repeats};
        parts[1 - side] = {operands[1 - side].data + row * operands[1 - side].stride + first};
        combine_(arithmetic_, parts[0], parts[1],
                 {block.data + row * block.stride + first, 0, 1,
                  std::min(kRepeats, block.columns - first)});
      }
    }
  }

  decltype(integer::Routines::combine) combine_;
  CodeArithmetic arithmetic_;
};

// Swaps two runs of axes at the end, as a change between channels first and last does.
class TransposeKernel : public Kernel {
 public:
  static std::unique_ptr<Kernel> make(const Node& node, const integer::Routines& routines) {
    const std::vector<int64_t> permutation = node.attributes.integers("perm");
    const int64_t rank = std::ssize(permutation);
    int64_t first = 0;
    while (first < rank && permutation[first] == first) ++first;
    if (first == rank) return nullptr;
    for (int64_t axis = first + 1; axis < rank; ++axis) {
      const int64_t next = permutation[axis - 1] + 1;
      if (permutation[axis] != (next == rank ? first : next)) return nullptr;
    }
    return std::make_unique<TransposeKernel>(Range{first, permutation[first]}, routines);
  }

  TransposeKernel(Range moved_last, const integer::Routines& routines)
      : transpose_(routines.transpose), moved_last_(moved_last) {}

  void run(const KernelCall& call) const override {
    const TensorView& input = *call.inputs[0];
    const int64_t columns = input.shape.elements(moved_last_.begin, moved_last_.end);
    const int64_t rows = input.shape.elements(moved_last_.end, input.shape.rank());
    const double cycles =
        (columns <= 4 ? kCyclesPerCode : 1) * static_cast<double>(input.elements());
    for_parts(call.pool, input.elements() / columns, cycles, [&](Range part, int /*thread*/) {
      for (int64_t row = part.begin, count = 0; row < part.end; row += count) {
        count = std::min(rows - row % rows, part.end - row);
        transpose_({input.as<uint8_t>() + row / rows * rows * columns + row % rows, rows},
                   {call.outputs[0]->as<uint8_t>() + row * columns, columns, count, columns});
      }
    });
    if (call.events != nullptr) call.events->front().kernel = "int8 transpose";
  }

 private:
  decltype(integer::Routines::transpose) transpose_;
  Range moved_last_;
};

std::unique_ptr<Kernel> element_kernel(const Node& node, const integer::Routines& routines) {
  if (node.is("linnet.Quantize")) {
    return mapping(
        "int8 quantize",
        [quantize = routines.quantize, scale = node.attributes.real("scale", 1),
         rounding = ops::rounding_in(node.attributes)](const KernelCall& call, Range range) {
          quantize(at<float>(call.inputs[0], range), range.size(), scale, rounding,
                   at<uint8_t>(call.outputs[0], range));
        });
  }
  if (node.is("linnet.Dequantize")) {
    return mapping("int8 dequantize",
                   [dequantize = routines.dequantize, scale = node.attributes.real("scale", 1),
                    zero = static_cast<float>(node.attributes.integer("input_zero"))](
                       const KernelCall& call, Range range) {
                     dequantize(at<uint8_t>(call.inputs[0], range), range.size(), zero, scale,
                                at<float>(call.outputs[0], range));
                   });
  }
  if (node.is("linnet.Lookup")) return lookup_kernel(node, routines);
  if (node.is("linnet.IntegerAdd") || node.is("linnet.IntegerMul")) {
    return std::make_unique<PairKernel>(node, routines);
  }
  if (node.is("Transpose") && node.output()->dtype == DType::kU8) {
    return TransposeKernel::make(node, routines);
  }
  return nullptr;
}

}  // namespace

std::optional<CompiledKernel> lower_integer(const Node& node, const integer::Routines& routines,
                                            Packer& weights) {
  if (std::unique_ptr<Kernel> kernel = element_kernel(node, routines)) {
    return {{std::move(kernel), {node.inputs.begin(), node.inputs.end()}}};
  }
  if (std::optional<CompiledKernel> pool = lower_integer_pool(node, routines)) return pool;
  return lower_integer_product(node, routines, weights);
}

}  // namespace linnet::cpu
