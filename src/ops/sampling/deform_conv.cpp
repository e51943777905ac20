// DeformConv gathers what each window reads into the channels of one position. A convolution with
// a single tap, which backends have tuned kernels for, then does the products.
#include <algorithm>
#include <array>

#include "base/strided.h"
#include "ops/common/convolution.h"
#include "ops/common/elements.h"
#include "ops/common/operands.h"
#include "ops/common/sampling.h"

namespace linnet::ops {
namespace {

Values expand(Builder& builder, const SourceNode& source) {
  const SourceConvolution conv(builder, source);
  Value* weights = source.inputs[1];
  const size_t rank = conv.rank();
  const Dims kernel = sizes_between(weights->shape, 2, rank + 2);
  const int64_t groups = source.attributes.integer("group", 1);
  builder.require_equal(source.inputs[0]->shape[1], weights->shape[1] * groups,
                        "the input's channels do not match the weights");

  Attributes attributes = conv.canonical_attributes();
  attributes.set("kernel_shape", kernel);
  attributes.set("offset_group", source.attributes.integer("offset_group", 1));
  Values inputs = {source.inputs[0], required_input(source, 2)};
  if (Value* mask = optional_input(source, 4)) inputs.push_back(mask);
  Value* patches = builder.add("DeformedPatches", std::move(inputs), std::move(attributes));
  std::vector<int64_t> channels_first = all_axes(rank + 2);
  std::rotate(channels_first.begin() + 1, channels_first.end() - 1, channels_first.end());

  const Dims one_tap =
      joined({weights->shape[0], weights->shape[1] * product(kernel)}, Dims(rank, 1));
  const SourceNode products = {
      .inputs = {builder.add("Transpose", {patches}, {{"perm", to_dims(channels_first)}}),
                 reshape(builder, weights, one_tap), optional_input(source, 3)},
      .attributes = {{"group", groups}}};
  return builder.add_source(builder.ops().get("Conv"), products);
}

// The output is [batch, spatial..., channel * tap].
void infer(ShapeRule& rule) {
  const Attributes& attributes = rule.attributes();
  const Dims& kernel = attributes.dims("kernel_shape");
  const Dims& input = shape_of_rank(rule, 0, std::max<size_t>(kernel.size(), 1) + 2, "the input");
  const std::vector<int64_t> strides = steps_of(attributes, "strides", input.size() - 2);
  const std::vector<int64_t> dilations = steps_of(attributes, "dilations", kernel.size());
  const Dims& pads = attributes.dims("pads");
  check_count(pads.size(), 2 * kernel.size(), "pads");
  check_constant_pads(pads);
  const int64_t groups = attributes.integer("offset_group");
  if (groups < 1) fail(ErrorCode::kModel, "'offset_group' must be positive, not {}", groups);
  rule.require_equal(input[1], floor_div(input[1], groups) * groups,
                     "the input's channels are not a multiple of 'offset_group'");
  Dims spatial;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    rule.require_at_least(kernel[axis], 1, "the kernel is empty");
    const Dim padded = input[2 + axis] + pads[axis] + pads[kernel.size() + axis];
    const Dim extent = extent_of(kernel[axis], dilations[axis]);
    spatial.push_back(floor_div(padded - extent, strides[axis]) + 1);
  }
  const Dim samples = product(kernel) * groups;
  require_shape(rule, 1, joined({input[0], samples * std::ssize(kernel)}, spatial), "the offsets");
  require_optional_shape(rule, 2, joined({input[0], samples}, spatial), "the mask");
  rule.set_output(0, common_type(rule, Types::kFloats),
                  joined(joined({input[0]}, spatial), {input[1] * product(kernel)}));
}

void run(const Call& call) {
  const Shape& shape = call.input(0).shape;
  const TensorView& output = call.output();
  const size_t rank = shape.rank() - 2;
  const Shape kernel(call.integers("kernel_shape"));
  const std::vector<int64_t> strides = call.integers("strides");
  const std::vector<int64_t> dilations = call.integers("dilations");
  const std::vector<int64_t> pads = call.integers("pads");
  const int64_t groups = call.attributes.integer("offset_group");
  const int64_t taps = kernel.elements();
  const int64_t positions = output.shape.elements(1, rank + 1);
  const Images images(call, call.input(0));
  const Images offsets(call, call.input(1));
  const bool masked = call.has_input(2);
  const Images mask = masked ? Images(call, call.input(2)) : offsets;

  const std::span<double> patch = call.scratch.take<double>(output.shape.back());
  const std::span<double> sample = call.scratch.take<double>(shape[1] / groups);
  std::array<Taps, kMaxRank> reads;
  Shape index = Shape::filled(rank + 1, 0);
  Shape tap = Shape::filled(rank, 0);
  for (int64_t row = 0; row < shape[0] * positions; ++row) {
    const double* offset = offsets.at(index[0], row % positions);
    for (int64_t number = 0; number < groups * taps; ++number) {
      for (size_t axis = 0; axis < rank; ++axis) {
        const int64_t base = index[1 + axis] * strides[axis] + tap[axis] * dilations[axis];
        reads[axis] =
            linear_taps(static_cast<double>(base - pads[axis]) + *offset++, shape[2 + axis]);
      }
      const double weight = masked ? mask.at(index[0], row % positions)[number] : 1;
      const int64_t first = number / taps * std::ssize(sample);
      std::ranges::fill(sample, 0);
      images.add_sample(index[0], std::span(reads).first(rank), weight, first, sample);
      for (int64_t i = 0; i < std::ssize(sample); ++i) {
        patch[(first + i) * taps + number % taps] = sample[i];
      }
      next_index(tap, kernel, rank);
    }
    std::byte* target = output.bytes() + row * patch.size() * size_of(output.dtype);
    store(patch, {output.dtype, {std::ssize(patch)}, target});
    next_index(index, output.shape, rank + 1);
  }
}

}  // namespace

void define_deform_conv(OpSet& ops) {
  std::vector<AttributeDef> attributes = {{"dilations"},
                                          {"group"},
                                          {"offset_group"},
                                          {"pads"},
                                          {.name = "kernel_shape", .symbolic = true},
                                          {"strides"}};
  ops.add({
      .name = "DeformConv",
      .inputs = {3, 5},
      .attributes = attributes,
      .profile = contraction_profile("Convolves with taps that offsets move at each position.",
                                     nullptr, {"indexed_load", "packed_gemm"}),
      .expand = expand,
  });
  ops.add({
      .name = "DeformedPatches",
      .internal = true,
      .inputs = {2, 3},
      .attributes = std::move(attributes),
      .profile = sampling_profile("Lists what each window of a deformable convolution reads."),
      .infer = infer,
      .run = run,
  });
}

}  // namespace linnet::ops
