#include "formats/lef/stored_operators.h"

#include <algorithm>

namespace linnet::lef {
namespace {

using enum AttributeKind;
using AttributeList = std::vector<StoredOperator::Attribute>;

constexpr Arity kNone = {0, 0};
constexpr Arity kOne = {1, 1};
constexpr Arity kTwo = {2, 2};
constexpr Arity kThree = {3, 3};
constexpr Arity kAny = {1, Arity::kMany};

struct Table {
  // `names` has spaces between them.
  void add(std::string_view names, Arity inputs, const AttributeList& attributes = {},
           Arity outputs = kOne) {
    while (!names.empty()) {
      const std::string_view name = names.substr(0, names.find(' '));
      operators.push_back({name, inputs, outputs, attributes});
      names.remove_prefix(std::min(name.size() + 1, names.size()));
    }
  }

  std::vector<StoredOperator> operators;
};

AttributeList window_and(AttributeList own) {
  own.insert(own.end(), {{"dilations", kInts}, {"pads", kSizes}, {"strides", kInts}});
  return own;
}

AttributeList pool_and(AttributeList own) {
  own.insert(own.end(), {{"ceil_mode", kFlag}, {"kernel_shape", kInts}});
  return window_and(std::move(own));
}

void add_pointwise(Table& table) {
  table.add("Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Cos Cosh Erf Exp Expm1 Floor",
            kOne);
  table.add("HardSwish IsNaN Log Log1p Neg Not Reciprocal Relu Round Sigmoid Sign Sin Sinh", kOne);
  table.add("Softplus Sqrt Tan Tanh", kOne);
  table.add("Add And BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less", kTwo);
  table.add("LessOrEqual Max Min Mul Or PRelu Pow StringConcat Sub Xor", kTwo);
  table.add("Where", kThree);
  table.add("BitCast", kOne, {{"to", kInt}});
  table.add("BitShift", kTwo, {{"direction", kString}});
  table.add("Cast", kOne, {{"round_mode", kString}, {"saturate", kInt}, {"to", kInt}});
  table.add("Elu LeakyRelu", kOne, {{"alpha", kFloat}});
  table.add("Gelu", kOne, {{"approximate", kString}});
  table.add("HardSigmoid", kOne, {{"alpha", kFloat}, {"beta", kFloat}});
  table.add("Mod", kTwo, {{"fmod", kFlag}});
}

void add_movement(Table& table) {
  table.add("AppendToCache", kThree, {{"capacity", kSizes}});
  table.add("CheckRange", kOne, {{"end", kSizes}, {"what", kString}});
  table.add("Concat", kAny, {{"axis", kInt}});
  table.add("Expand Reshape", kOne, {{"shape", kSizes}});
  table.add("Gather GatherElements", kTwo, {{"axis", kInt}});
  table.add("GatherND", kTwo, {{"batch_dims", kInt}});
  table.add("NonZero ReadSizes", kOne);
  table.add("Pad", {1, 2}, {{"mode", kString}, {"pads", kSizes}});
  table.add("ReverseSequence", kTwo, {{"batch_axis", kFlag}, {"time_axis", kFlag}});
  table.add("ScatterElements", kThree, {{"axis", kInt}, {"reduction", kString}});
  table.add("ScatterND", kThree, {{"reduction", kString}});
  table.add("StridedSlice", kOne, {{"shape", kSizes}, {"starts", kSizes}, {"steps", kSizes}});
  table.add("TensorScatter", {2, 3}, {{"axis", kInt}, {"mode", kString}});
  table.add("Transpose", kOne, {{"perm", kInts}});
  table.add("Trilu", {1, 2}, {{"upper", kInt}});
  table.add("UniqueRows", kOne, {{"sorted", kFlag}}, kThree);
}

void add_generators(Table& table) {
  table.add("MelWeightMatrix", kThree,
            {{"dft_length", kSizes}, {"num_mel_bins", kSizes}, {"output_datatype", kInt}});
  table.add("Multinomial", kOne, {{"dtype", kInt}, {"sample_size", kInt}, {"stream", kInt}});
  table.add(
      "RandomNormal", kNone,
      {{"dtype", kInt}, {"mean", kFloat}, {"scale", kFloat}, {"shape", kSizes}, {"stream", kInt}});
  table.add(
      "RandomUniform", kNone,
      {{"dtype", kInt}, {"high", kFloat}, {"low", kFloat}, {"shape", kSizes}, {"stream", kInt}});
  table.add("Range", kThree, {{"stash_type", kInt}});
  table.add("Sizes", kNone, {{"shape", kInts}, {"to", kInt}, {"values", kSizes}});
}

void add_products(Table& table) {
  const AttributeList convolution = window_and({{"channels_last", kFlag}, {"group", kInt}});
  table.add("Conv ConvTranspose", {2, 3}, convolution);
  table.add("ConvInteger", kTwo, convolution);
  table.add("DFT", kOne,
            {{"axis", kInt}, {"dft_length", kSizes}, {"inverse", kFlag}, {"onesided", kFlag}});
  table.add("Det", kOne);
  table.add("GroupedMatMul", kThree);
  table.add("LinearAttention", {4, 6}, {}, {2, 3});
  table.add("MatMul MatMulInteger", kTwo);
  table.add("Recurrence", {3, 6},
            {{"activations", kStrings},
             {"alphas", kFloats},
             {"betas", kFloats},
             {"cell", kInt},
             {"clip", kFloat},
             {"input_forget", kFlag},
             {"reverse", kFlag}},
            {2, 3});
  table.add("ScaledDotProductAttention", {3, 4},
            {{"scale", kFloat}, {"window", kSizes}, {"zero_masked_rows", kFlag}});
  table.add("linnet.Linear", {2, 4}, {{"depth_first", kFlag}, {"storage", kString}});
}

void add_reductions(Table& table) {
  table.add("ArgMax ArgMin", kOne, {{"axis", kInt}, {"select_last_index", kInt}});
  table.add("CumProd CumSum", kOne, {{"axis", kInts}, {"exclusive", kInt}, {"reverse", kInt}});
  table.add("GroupNormalization", kThree,
            {{"axis", kInt}, {"batch_axis", kInt}, {"epsilon", kFloat}, {"num_groups", kInt}});
  table.add(
      "LRN", kOne,
      {{"alpha", kFloat}, {"axis", kInt}, {"beta", kFloat}, {"bias", kFloat}, {"size", kInt}});
  table.add("LayerNormalization", {2, 3}, {{"axis", kInt}, {"epsilon", kFloat}});
  table.add("LogCumSumExp", kOne, {{"axis", kInts}});
  table.add("LogSoftmax Softmax", kOne, {{"axis", kInt}});
  table.add("RMSNormalization", kTwo, {{"axis", kInt}, {"epsilon", kFloat}});
  table.add("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax", kOne, {{"axes", kInts}});
  table.add("ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare", kOne, {{"axes", kInts}});
  table.add("TopK", kOne, {{"axis", kInt}, {"k", kSizes}, {"largest", kInt}}, kTwo);
}

void add_windows(Table& table) {
  table.add("AveragePool", kOne,
            pool_and({{"channels_last", kFlag}, {"count_include_pad", kFlag}}));
  table.add("Col2Im", kOne,
            window_and({{"block_shape", kSizes}, {"blocks", kSizes}, {"image_shape", kSizes}}));
  table.add("DeformedPatches", {2, 3},
            window_and({{"kernel_shape", kSizes}, {"offset_group", kInt}}));
  table.add("LpPool", kOne, pool_and({{"channels_last", kFlag}, {"p", kInt}}));
  table.add("MaxPool", kOne, pool_and({{"channels_last", kFlag}}));
  table.add("MaxPoolWithIndices", kOne, pool_and({{"storage_order", kFlag}}), kTwo);
  table.add("MaxUnpool", kTwo, {{"output_shape", kSizes}});
}

void add_images(Table& table) {
  table.add("AffineGrid", kOne, {{"align_corners", kInt}, {"size", kSizes}});
  table.add("GridSample", kTwo,
            {{"align_corners", kInt}, {"mode", kString}, {"padding_mode", kString}});
  table.add("ImageDecoder", kOne, {{"pixel_format", kString}});
  table.add("MaxRoiPool", kTwo, {{"pooled_shape", kInts}, {"spatial_scale", kFloat}});
  table.add("NonMaxSuppression", {2, 5}, {{"center_point_box", kFlag}});
  table.add("Resize", {1, 3},
            {{"antialias", kInt},
             {"coordinate_transformation_mode", kString},
             {"cubic_coeff_a", kFloat},
             {"entries", kInts},
             {"exclude_outside", kInt},
             {"extrapolation_value", kFloat},
             {"mode", kString},
             {"nearest_mode", kString},
             {"round_up_to_shrink", kFlag},
             {"sizes", kSizes}});
  table.add("RoiAlign", kThree,
            {{"coordinate_transformation_mode", kString},
             {"mode", kString},
             {"output_height", kInt},
             {"output_width", kInt},
             {"sampling_ratio", kInt},
             {"spatial_scale", kFloat}});
}

void add_quantized(Table& table) {
  table.add("ChooseQuantization", kOne, {}, kTwo);
  table.add("DequantizeLinear", {2, 3},
            {{"axis", kInt}, {"block_size", kInt}, {"keeps_codes", kInt}, {"output_dtype", kInt}});
  table.add("DequantizePacked", kOne,
            {{"format", kString}, {"output_dtype", kInt}, {"shape", kInts}});
  table.add("Pack", kOne,
            {{"axis", kInt}, {"group_size", kInt}, {"output_type", kInt}, {"radix", kInt}});
  table.add("QuantizeLinear", {2, 3},
            {{"axis", kInt},
             {"block_size", kInt},
             {"output_dtype", kInt},
             {"precision", kInt},
             {"saturate", kInt}});
  table.add("Unpack", kOne,
            {{"axis", kInt}, {"count", kSizes}, {"group_size", kInt}, {"radix", kInt}});
}

void add_structures(Table& table) {
  table.add("ConcatFromSequence", kOne,
            {{"allow_empty", kFlag}, {"axis", kInt}, {"new_axis", kInt}, {"type", kType}});
  table.add("If Loop", kAny, {}, kAny);
  table.add("Optional", {0, 1}, {{"type", kType}});
  table.add("OptionalGetElement OptionalHasElement SequenceLength", kOne);
  table.add("SequenceAt", kTwo, {{"type", kType}});
  table.add("SequenceConstruct", kAny);
  table.add("SequenceEmpty", kNone, {{"type", kType}});
  table.add("SequenceErase", {1, 2});
  table.add("SequenceInsert", {2, 3});
  table.add("SplitToSequence", kTwo, {{"axis", kInt}, {"keepdims", kFlag}});
  table.add("StringSplit", kOne, {{"delimiter", kString}, {"maxsplit", kInt}}, kTwo);
  table.add("ai.onnx.ml.ZipMap", kTwo);
}

std::vector<StoredOperator> make_table() {
  Table table;
  for (const auto add : {add_pointwise, add_movement, add_generators, add_products, add_reductions,
                         add_windows, add_images, add_quantized, add_structures}) {
    add(table);
  }
  std::ranges::sort(table.operators, {}, &StoredOperator::name);
  return std::move(table.operators);
}

}  // namespace

const StoredOperator::Attribute* StoredOperator::find_attribute(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &Attribute::name);
  return found != attributes.end() ? &*found : nullptr;
}

std::span<const StoredOperator> stored_operators() {
  static const auto* const all = new std::vector<StoredOperator>(make_table());
  return *all;
}

const StoredOperator* find_stored_operator(std::string_view name) {
  const std::span<const StoredOperator> all = stored_operators();
  const auto found = std::ranges::lower_bound(all, name, {}, &StoredOperator::name);
  return found != all.end() && found->name == name ? &*found : nullptr;
}

}  // namespace linnet::lef
