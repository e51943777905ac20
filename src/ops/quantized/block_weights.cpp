// ONNX Runtime's operators on weights that are quantised in blocks, each with its own scale.
#include <algorithm>
#include <string>
#include <vector>

#include "ops/common/quantization.h"

namespace linnet::ops {
namespace {

int64_t size_attribute(const Attributes& attributes, std::string_view name) {
  const int64_t size = attributes.integer(name);
  if (size < 1 || size > kMaxElements) {
    fail(ErrorCode::kModel, "'{}' must be from 1 to 2^40, not {}", name, size);
  }
  return size;
}

int64_t bits_attribute(const Attributes& attributes) {
  const int64_t bits = attributes.integer("bits", 4);
  if (bits < 2 || bits > 8) fail(ErrorCode::kModel, "'bits' must be from 2 to 8, not {}", bits);
  return bits;
}

// Files differ in the shapes that they give these inputs, but not in the order of the elements.
Value* shaped(Builder& builder, Value* value, Dims shape, std::string_view what) {
  builder.require_equal(product(value->shape), product(shape),
                        fmt::format("the number of elements in {} is wrong", what));
  return reshape(builder, value, std::move(shape));
}

// The first `count` codes of each row of bytes.
Value* unpacked(Builder& builder, Value* bytes, int64_t bits, const Dim& count) {
  if (bytes->dtype != DType::kU8) {
    fail(ErrorCode::kModel, "packed codes must be uint8, not {}", name_of(bytes->dtype));
  }
  if (bits == 8) return bytes;
  return add_from_source(builder, "Unpack", {bytes}, {{"bits", bits}, {"count", Dims{count}}});
}

Value* first_columns(Builder& builder, Value* matrix, const Dim& count) {
  return SliceOf(matrix).take(matrix->rank() - 1, 0, count).add_to(builder);
}

// Stands in for the zero points that are left out: the middle of the codes' range.
Value* middle_codes(Builder& builder, int64_t bits, const Value& scales) {
  return filled_like(builder, scales, DType::kU8, 1 << (bits - 1));
}

// [N, K], with K padded to whole blocks unless the node has a list of each column's block.
Value* dequantized_rows(Builder& builder, const SourceNode& source, int64_t rows, int64_t depth) {
  const int64_t bits = bits_attribute(source.attributes);
  const int64_t block_size = size_attribute(source.attributes, "block_size");
  if (block_size % 8 != 0) {
    fail(ErrorCode::kModel, "'block_size' must be a multiple of 8, not {}", block_size);
  }
  const Dim blocks = ceil_div(Dim(depth), block_size);
  Value* codes = shaped(builder, required_input(source, 1),
                        {rows, blocks * (block_size / 8 * bits)}, "the weights");
  codes = unpacked(builder, codes, bits, blocks * block_size);
  Value* scales = shaped(builder, required_input(source, 2), {rows, blocks}, "the scales");
  Value* zeros = optional_input(source, 3);
  if (zeros == nullptr) {
    zeros = middle_codes(builder, bits, *scales);
  } else if (is_float(zeros->dtype)) {
    zeros = shaped(builder, zeros, {rows, blocks}, "the zero points");
  } else {
    zeros = shaped(builder, zeros, {rows, ceil_div(blocks * bits, 8)}, "the zero points");
    zeros = unpacked(builder, zeros, bits, blocks);
  }

  Value* block_of_column = optional_input(source, 4);
  if (block_of_column == nullptr && !is_float(zeros->dtype)) {
    return dequantize(builder, codes, {scales, zeros, 1, block_size});
  }
  Value* reals = cast(builder, codes, DType::kF32);
  if (block_of_column == nullptr) {
    reals = reshape(builder, reals, {rows, blocks, block_size});
  } else {
    block_of_column = reshape(builder, block_of_column, {product(block_of_column->shape)});
    block_of_column = first_columns(builder, block_of_column, depth);
    reals = first_columns(builder, reals, depth);
  }
  const auto for_each_column = [&](Value* parameter) {
    parameter = cast(builder, parameter, DType::kF32);
    if (block_of_column == nullptr) return reshape(builder, parameter, {rows, blocks, 1});
    return add_decoder(builder, "Gather", {parameter, block_of_column}, {{"axis", int64_t{1}}},
                       DType::kF32, {rows, depth});
  };
  reals = builder.add("Sub", {reals, for_each_column(zeros)});
  reals = builder.add("Mul", {reals, for_each_column(scales)});
  return reshape(builder, reals, {rows, product(std::span(reals->shape).subspan(1))});
}

// The weights stay float32 even for a half-precision input, which saves rounding them.
Value* multiply(Builder& builder, Value* input, Value* weights, Value* bias) {
  if (!is_float(input->dtype)) {
    fail(ErrorCode::kModel, "input 0 is {}, but must be a floating-point type",
         name_of(input->dtype));
  }
  Value* result = builder.add("MatMul", {cast(builder, input, DType::kF32), weights});
  if (bias != nullptr) {
    bias = shaped(builder, bias, {weights->shape[1]}, "the bias");
    result = builder.add("Add", {result, cast(builder, bias, DType::kF32)});
  }
  return cast(builder, result, input->dtype);
}

Values expand_n_bits(Builder& builder, const SourceNode& source) {
  if (source.attributes.integer("weight_prepacked", 0) != 0) {
    fail(ErrorCode::kNotImplemented,
         "weights that are prepacked for a GPU are not supported; export the model for the CPU");
  }
  const int64_t depth = size_attribute(source.attributes, "K");
  Value* rows = dequantized_rows(builder, source, size_attribute(source.attributes, "N"), depth);
  Value* weights = Expr(builder, first_columns(builder, rows, depth)).transpose({1, 0});
  return {multiply(builder, required_input(source, 0), weights, optional_input(source, 5))};
}

// What bitsandbytes' 4-bit codes stand for, as fractions of a block's largest magnitude.
Tensor bitsandbytes_levels(int64_t kind) {
  if (kind == 0) {  // FP4
    std::vector<float> levels = {0, 0.0625F, 8, 12, 4, 6, 2, 3};
    for (float& level : levels) level /= 12;
    for (size_t i = 0; i < 8; ++i) levels.push_back(-levels[i]);
    return Tensor::floats({16}, levels);
  }
  if (kind != 1) fail(ErrorCode::kModel, "'quant_type' must be 0 or 1, not {}", kind);
  // NF4: quantiles of the normal distribution.
  return Tensor::floats(
      {16}, {-1.0F, -0.69619280F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F,
             -0.09105004F, 0.0F, 0.07958030F, 0.16093020F, 0.24611230F, 0.33791524F, 0.44070983F,
             0.56261700F, 0.72295684F, 1.0F});
}

// For each byte, the levels of its two codes. The first is in the high bits.
Tensor level_pairs(const Tensor& levels) {
  Tensor pairs(DType::kF32, {256, 2});
  for (int byte = 0; byte < 256; ++byte) {
    pairs.as<float>()[2 * byte] = levels.as<float>()[byte / 16];
    pairs.as<float>()[2 * byte + 1] = levels.as<float>()[byte % 16];
  }
  return pairs;
}

// Blocks run through the flattened matrix, so the last may be short.
Values expand_bitsandbytes(Builder& builder, const SourceNode& source) {
  const Attributes& attributes = source.attributes;
  const Dims shape = {size_attribute(attributes, "N"), size_attribute(attributes, "K")};
  const Dim count = product(shape);
  const Dim block_size = min(Dim(size_attribute(attributes, "block_size")), count);
  const Dim blocks = ceil_div(count, block_size);
  Value* bytes = shaped(builder, required_input(source, 1), {ceil_div(count, 2)}, "the weights");
  Value* pairs =
      builder.constant(level_pairs(bitsandbytes_levels(attributes.integer("quant_type"))));
  Value* indices = cast(builder, unpacked(builder, bytes, 8, bytes->shape[0]), DType::kI32);
  Value* levels = add_decoder(builder, "Gather", {pairs, indices}, {{"axis", int64_t{0}}},
                              DType::kF32, {bytes->shape[0], 2});
  const Dim given = bytes->shape[0] * 2;
  levels = builder.add(
      "Pad", {reshape(builder, levels, {given})},
      {{"pads", Dims{0, blocks * block_size - given}}, {"mode", std::string("constant")}});
  Value* scales = shaped(builder, required_input(source, 2), {blocks, 1}, "the scales");
  Value* weights = builder.add(
      "Mul", {reshape(builder, levels, {blocks, block_size}), cast(builder, scales, DType::kF32)});
  weights = first_columns(builder, reshape(builder, weights, {blocks * block_size}), count);
  weights = reshape(builder, weights, shape);
  if (attributes.integer("transB", 1) != 0) weights = Expr(builder, weights).transpose({1, 0});
  return {multiply(builder, required_input(source, 0), weights, nullptr)};
}

// Reads the positions of an axis that are in range, and masks what the others give with zeros.
class MaskedGather {
 public:
  MaskedGather(Builder& builder, Value* indices, int64_t axis, int64_t length)
      : builder_(builder), axis_(axis) {
    if (indices->dtype != DType::kI32 && indices->dtype != DType::kI64) {
      fail(ErrorCode::kModel, "the indices are {}, but must be int32 or int64",
           name_of(indices->dtype));
    }
    indices = cast(builder, indices, DType::kI64);
    const auto number = [&](int64_t value) {
      return builder.constant(Tensor::integers({}, {value}));
    };
    Value* raised = builder.add("Max", {indices, number(-length)});
    positions_ = builder.add("Min", {raised, number(length - 1)});
    in_range_ = builder.add("Equal", {positions_, indices});
  }

  Value* from(Value* table) const {
    return builder_.add("Gather", {table, positions_}, {{"axis", axis_}});
  }

  Value* masked(Value* result) const {
    Dims shape = in_range_->shape;
    shape.resize(result->rank() - axis_, 1);
    return builder_.add(
        "Where", {reshape(builder_, in_range_, shape), result, builder_.scalar(result->dtype, 0)});
  }

 private:
  Builder& builder_;
  int64_t axis_;
  Value* positions_;
  Value* in_range_;
};

// Gathers first, so that the table stays quantised.
Values expand_gather(Builder& builder, const SourceNode& source) {
  const Attributes& attributes = source.attributes;
  Value* table = required_input(source, 0);
  Value* scales = required_input(source, 2);
  Value* zeros = optional_input(source, 3);
  const size_t rank = table->rank();
  const size_t gather_axis = normalize_axis(attributes.integer("gather_axis", 0), rank);
  const size_t block_axis = normalize_axis(attributes.integer("quantize_axis", 1), rank);
  const bool is_bytes = table->dtype == DType::kU8;
  const int64_t bits = is_bytes ? bits_attribute(attributes) : 8;
  if (8 % bits != 0 || (bits < 8 && (block_axis + 1 != rank || gather_axis == block_axis))) {
    fail(ErrorCode::kNotImplemented,
         "packed codes must have 2, 4 or 8 bits, and their last axis must be quantised, not "
         "gathered");
  }
  builder.require_equal(std::ssize(scales->shape), static_cast<int64_t>(rank),
                        "the scales do not have the data's rank");
  const Dim length = table->shape[block_axis] * (8 / bits);
  int64_t block_size = attributes.integer("block_size", 128);
  if (block_size == 0) block_size = builder.decide(length, "the length of a block");
  if (block_size < 1) fail(ErrorCode::kModel, "'block_size' must be positive, not {}", block_size);
  Dims scale_shape = table->shape;
  scale_shape[block_axis] = ceil_div(length, block_size);
  scales = add_from_source(builder, "Expand", {scales}, {{"shape", scale_shape}});

  const auto axis = static_cast<int64_t>(gather_axis);
  const MaskedGather gather(builder, required_input(source, 1), axis,
                            builder.decide(table->shape[gather_axis], "the table's length"));
  if (gather_axis == block_axis) {
    if (zeros == nullptr && is_bytes) zeros = middle_codes(builder, bits, *scales);
    Value* reals = dequantize(builder, table, {scales, zeros, axis, block_size}, scales->dtype);
    return {gather.masked(gather.from(reals))};
  }
  Value* codes = gather.from(table);
  scales = gather.from(scales);
  if (zeros != nullptr) zeros = gather.from(zeros);
  if (is_bytes) {
    codes = unpacked(builder, codes, bits, length);
    zeros = zeros != nullptr ? unpacked(builder, zeros, bits, scales->shape.back())
                             : middle_codes(builder, bits, *scales);
  }
  const size_t moved_axis =
      block_axis < gather_axis ? block_axis : block_axis + codes->rank() - rank;
  const Quantization quantization = {scales, zeros, static_cast<int64_t>(moved_axis), block_size};
  return {gather.masked(dequantize(builder, codes, quantization, scales->dtype))};
}

}  // namespace

void define_block_weights(OpSet& ops) {
  ops.add({
      .name = "com.microsoft.MatMulNBits",
      .inputs = {3, 6},
      // `accuracy_level` allows a less exact product, and does not ask for one.
      .attributes =
          {{"K"}, {"N"}, {"accuracy_level"}, {"bits"}, {"block_size"}, {"weight_prepacked"}},
      .profile = contraction_profile("Multiplies by a matrix of 2 to 8 bits for each weight.",
                                     nullptr, {"packed_gemm", "gemv"}),
      .expand = expand_n_bits,
  });
  ops.add({
      .name = "com.microsoft.MatMulBnb4",
      .inputs = {3, 3},
      .attributes = {{"K"}, {"N"}, {"block_size"}, {"quant_type"}, {"training_mode"}, {"transB"}},
      .profile = contraction_profile("Multiplies by a matrix of FP4 or NF4 weights.", nullptr,
                                     {"packed_gemm", "gemv"}),
      .expand = expand_bitsandbytes,
  });
  ops.add({
      .name = "com.microsoft.GatherBlockQuantized",
      .inputs = {3, 4},
      .attributes = {{"bits"}, {"block_size"}, {"gather_axis"}, {"quantize_axis"}},
      .profile = movement_profile("Picks slices of a quantised table, and dequantises them."),
      .expand = expand_gather,
  });
}

}  // namespace linnet::ops
