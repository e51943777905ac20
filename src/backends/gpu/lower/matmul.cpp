#include <algorithm>

#include "backends/gpu/lower/lowering.h"
#include "backends/gpu/lower/product.h"
#include "base/convert.h"
#include "ir/region.h"

namespace linnet::gpu {
namespace {

// Matrices whose columns follow one another.
class MatrixWeights : public WeightSource {
 public:
  MatrixWeights(std::vector<Constant> matrices, bool is_depth_first)
      : matrices_(std::move(matrices)), column_axis_(is_depth_first ? 1 : 0) {}

  void read(int64_t /*batch*/, int64_t column, std::span<float> target) override {
    size_t index = 0;
    for (; column >= matrices_[index].shape()[column_axis_]; ++index)
      column -= matrices_[index].shape()[column_axis_];
    while (loaded_.size() <= index) loaded_.push_back(matrices_[loaded_.size()].load());
    const Tensor& matrix = loaded_[index];
    const Shape strides = matrix.shape.strides();
    convert(matrix.dtype, matrix.bytes() + column * strides[column_axis_] * size_of(matrix.dtype),
            strides[1 - column_axis_], DType::kF32, target.data(), matrix.shape[1 - column_axis_]);
  }

  std::vector<GroupedCodes> stored_codes(Format format) override {
    using Form = CodedElements::Form;
    std::vector<GroupedCodes> all;
    for (const Constant& matrix : matrices_) {
      const CodedElements* coded = CodedElements::of(matrix);
      if (coded == nullptr ||
          coded->form() != (format == Format::kInt4 ? Form::kInt4 : Form::kInt8))
        return {};
      const GroupedCodes& codes = all.emplace_back(coded->grouped_codes());
      if (codes.layout != MatrixLayout::along(matrix.shape(), column_axis_) ||
          codes.factors != all.front().factors ||
          (format == Format::kInt8 && !codes.factors.empty())) {
        return {};
      }
    }
    return all;
  }

 private:
  std::vector<Constant> matrices_;
  std::vector<Tensor> loaded_;
  size_t column_axis_;
};

// `left` is [batch..., row..., depth], with so many axes for the batch.
std::function<LeftCode(Writer&)> rows_of(Strided left, size_t batch_axes) {
  return [left = std::move(left), batch_axes](Writer& writer) {
    const auto part = [&](const Dims& all, size_t begin, size_t end) {
      return Dims(all.begin() + static_cast<ptrdiff_t>(begin),
                  all.begin() + static_cast<ptrdiff_t>(end));
    };
    const size_t last = left.shape.size() - 1;
    const std::string matrix =
        writer.offset("batch", part(left.shape, 0, batch_axes), left.strides);
    const std::string row = writer.offset("row$i", part(left.shape, batch_axes, last),
                                          part(left.strides, batch_axes, last));
    return LeftCode{.row_setup = fmt::format("int base$i = {} + {};\n", matrix, row),
                    .quad = writer.quad(left, last, "base$i", "position$u")};
  };
}

Plan lower_with_weights(const Node& node, const Target& target, std::vector<Constant> matrices,
                        bool is_depth_first, Format format) {
  const Strided left = Strided::input(node, 0);
  Product product = {.name = "matmul",
                     .rows = linnet::product(std::span(left.shape).first(left.shape.size() - 1)),
                     .depth = matrices[0].shape()[is_depth_first ? 0 : 1],
                     .left = rows_of(left, 0),
                     .format = format};
  for (const Constant& matrix : matrices)
    product.columns = product.columns + matrix.shape()[is_depth_first ? 1 : 0];
  product.has_whole_quads = is_multiple(product.columns, 4);
  product.weights = std::make_shared<MatrixWeights>(std::move(matrices), is_depth_first);
  return lower_product(node, target, product);
}

// Gives a factor the batch's axes, which it may lack or broadcast along.
Strided with_batch(const Strided& factor, const Dims& batch) {
  Dims shape = batch;
  shape.insert(shape.end(), factor.shape.end() - 2, factor.shape.end());
  return factor.broadcast_to(shape);
}

// A vector is a matrix with one row, or one column.
Strided as_matrix(Strided factor, ptrdiff_t new_axis) {
  if (factor.shape.size() > 1) return factor;
  factor.shape.insert(factor.shape.begin() + new_axis, 1);
  factor.strides.insert(factor.strides.begin() + new_axis, 0);
  return factor;
}

}  // namespace

Plan lower_matmul(const Node& node, const Target& target) {
  const Value& weights = *node.inputs[1];
  const bool is_viewed = node.region && node.region->core_inputs[1];
  if (weights.constant && weights.rank() == 2 && !is_viewed)
    return lower_with_weights(node, target, {*weights.constant}, /*is_depth_first=*/true,
                              Format::kF32);

  const Strided left = as_matrix(Strided::input(node, 0), 0);
  const Strided right = as_matrix(Strided::input(node, 1), 1);
  Dims batch = node.output()->shape;
  batch.resize(std::max(left.shape.size(), right.shape.size()) - 2);
  return lower_product(node, target,
                       {.name = "matmul",
                        .batches = product(batch),
                        .rows = left.shape.end()[-2],
                        .columns = right.shape.back(),
                        .depth = left.shape.back(),
                        .left = rows_of(with_batch(left, batch), batch.size()),
                        .right = with_batch(right, batch),
                        .has_whole_quads = is_multiple(right.shape.back(), 4)});
}

Plan lower_linear(const Node& node, const Target& target) {
  std::vector<Constant> matrices;
  for (size_t index = 1; has_core_input(node, index); ++index) {
    const std::optional<Constant>& matrix = node.inputs[index]->constant;
    if (!matrix) refuse("its weights vary");
    matrices.push_back(*matrix);
  }
  const auto all_are = [&](DType dtype) {
    return std::ranges::count(matrices, dtype, &Constant::dtype) == std::ssize(matrices);
  };
  Format format = all_are(DType::kF16)    ? Format::kF16
                  : all_are(DType::kBF16) ? Format::kBF16
                                          : Format::kF32;
  for (const Format named :
       {Format::kF32, Format::kF16, Format::kBF16, Format::kInt8, Format::kInt4}) {
    if (node.attributes.text("storage", "") == name_of(named)) format = named;
  }
  return lower_with_weights(node, target, std::move(matrices),
                            node.attributes.integer("depth_first", 0) != 0, format);
}

}  // namespace linnet::gpu
