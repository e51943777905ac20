// Matrix products: dense layers, and those of two tensors that both vary.
#include <algorithm>
#include <span>

#include "backends/nnapi/multiplier.h"
#include "base/convert.h"
#include "base/strided.h"

namespace linnet::nnapi {
namespace {

// As [columns, depth] in float32. A Linear's matrices follow one another.
Tensor dense_weights(const Node& node, const Shape& shape) {
  const bool is_depth_first =
      core_of(node)->name == "MatMul" || node.attributes.integer("depth_first", 0) != 0;
  const int64_t depth = shape[1];
  check_size(shape);
  Tensor packed(DType::kF32, shape);
  float* next = packed.as<float>();
  for (size_t input = 1; input < core_input_count(node); ++input) {
    if (!node.has_input(input)) continue;
    const Constant& constant = *node.inputs[input]->constant;
    const Tensor matrix = constant.load();
    const int64_t columns = matrix.elements() / depth;
    for (int64_t column = 0; column < columns; ++column, next += depth) {
      const int64_t first = is_depth_first ? column : column * depth;
      convert(matrix.dtype, matrix.bytes() + first * size_of(matrix.dtype),
              is_depth_first ? columns : 1, DType::kF32, next, depth);
    }
    constant.release_pages();
  }
  return packed;
}

// The weights, being constants, tell the depth even where the input's is a symbol.
FixedSizes dense_sizes(const Node& node) {
  const Dims& output = node.output()->shape;
  const int64_t columns = output.back().evaluate({});
  int64_t elements = 0;
  for (size_t input = 1; input < core_input_count(node); ++input) {
    if (node.has_input(input)) elements += node.inputs[input]->constant->shape().elements();
  }
  return {product(std::span(output).first(output.size() - 1)).constant(), elements / columns,
          columns};
}

Operation::Constants dense_constants(const Node& node, const FixedSizes& sizes, const Value* bias) {
  Tensor offsets(DType::kF32, {*sizes.columns});
  std::ranges::fill(offsets.span<float>(), 0.0F);
  if (bias != nullptr) {
    const Tensor elements = bias->constant->load();
    std::ranges::copy(elements.span<float>(), offsets.as<float>());
  }
  return {dense_weights(node, {*sizes.columns, *sizes.depth}), offsets};
}

class DenseLayer : public Layer {
 public:
  DenseLayer(const Node& node, const Target& target, const Epilogue& epilogue)
      : input_(node, 0),
        fixed_(dense_sizes(node)),
        operation_(target.system,
                   {.activation = epilogue.activation, .is_relaxed = target.is_relaxed},
                   dense_constants(node, fixed_, epilogue.bias)) {
    prepare_product(operation_, fixed_);
  }

  void run(const KernelCall& call, Report& report) const override {
    Strided input = input_.in(call);
    if (input_.is_viewed()) {
      float* dense = call.scratch.take<float>(input.shape.elements()).data();
      copy_strided(sizeof(float), input.shape, input.data, input.strides, dense,
                   input.shape.strides());
      input.data = dense;
    }
    const TensorView& output = *call.outputs[0];
    const ProductSizes sizes = {output.elements() / *fixed_.columns, *fixed_.depth,
                                *fixed_.columns};
    Multiplier(operation_, fixed_, sizes, call, report)
        .multiply({input.data, sizes.depth}, {}, output.as<float>(), sizes.columns);
  }

 private:
  CoreInput input_;
  FixedSizes fixed_;
  Operation operation_;
};

// One factor of a MatMul, as a batch of matrices whose last axis is the depth.
struct Factor {
  Factor(const Strided& input, bool is_right) : matrix{input.data} {
    const size_t rank = input.shape.rank();
    batch_strides = Shape(std::span(input.strides.begin(), rank - std::min<size_t>(rank, 2)));
    const size_t depth_axis = rank > 1 && is_right ? rank - 2 : rank - 1;
    depth = input.shape[depth_axis];
    matrix.depth_stride = input.strides[depth_axis];
    if (rank == 1) return;
    const size_t row_axis = is_right ? rank - 1 : rank - 2;
    rows = input.shape[row_axis];
    matrix.row_stride = input.strides[row_axis];
  }

  // `index` may have more axes than its own batch.
  Matrix at(const Shape& index) const {
    const Shape own(std::span(index.end() - batch_strides.rank(), index.end()));
    return {matrix.data + offset_of(own, batch_strides), matrix.row_stride, matrix.depth_stride};
  }

  Matrix matrix;
  Shape batch_strides;
  int64_t rows = 1;
  int64_t depth = 0;
};

class MatMulLayer : public Layer {
 public:
  MatMulLayer(const Node& node, const Target& target)
      : left_(node, 0), right_(node, 1), operation_(target.product) {
    const Dims& left = left_.shape();
    const Dims& right = right_.shape();
    fixed_ = {left.size() > 1 ? left[left.size() - 2].constant() : 1, left.back().constant(),
              right.size() > 1 ? right.back().constant() : 1};
    prepare_product(*operation_, fixed_);
  }

  void run(const KernelCall& call, Report& report) const override {
    const Factor left(left_.in(call), /*is_right=*/false);
    const Factor right(right_.in(call), /*is_right=*/true);
    const Multiplier multiplier(*operation_, fixed_, {left.rows, left.depth, right.rows}, call,
                                report);
    const TensorView& output = *call.outputs[0];
    const size_t batch_rank = std::max(left.batch_strides.rank(), right.batch_strides.rank());
    Shape index = Shape::filled(batch_rank, 0);
    float* next = output.as<float>();
    do {
      multiplier.multiply(left.at(index), right.at(index), next, right.rows);
      next += left.rows * right.rows;
    } while (next_index(index, output.shape, batch_rank));
  }

 private:
  CoreInput left_;
  CoreInput right_;
  std::shared_ptr<const Operation> operation_;
  FixedSizes fixed_;
};

}  // namespace

std::unique_ptr<const Layer> make_dense(const Node& node, const Target& target,
                                        const Epilogue& epilogue) {
  return std::make_unique<DenseLayer>(node, target, epilogue);
}

std::unique_ptr<const Layer> make_matmul(const Node& node, const Target& target) {
  return std::make_unique<MatMulLayer>(node, target);
}

}  // namespace linnet::nnapi
