// RotaryEmbedding, as ONNX defines it and as com.microsoft does.
#include "ops/common/attention.h"

namespace linnet::ops {
namespace {

// The input is [batch, time, heads * depth] or [batch, heads, time, depth].
const Dim& length_of(const Expr& input) {
  if (input->rank() != 3) input.require_rank(4, "input 0");
  return input.size(input->rank() - 2);
}

// The tables are [batch, time, pairs].
Expr rotate_heads(const Expr& input, const Dim& heads, const Expr& cosines, const Expr& sines,
                  const Attributes& attributes) {
  const bool is_packed = input->rank() == 3;
  const Expr x = is_packed ? unpack_heads(input, heads, "input 0") : input;
  const int64_t width = attributes.integer("rotary_embedding_dim", 0);
  input.builder().require_equal(cosines.require_rank(3, "the cosines").size(2) * 2,
                                width != 0 ? Dim(width) : x.size(3),
                                "the cosines do not cover the rotated part of a head");
  const size_t head_axis = is_packed ? 2 : 1;
  return rotate(x, cosines.unsqueeze(head_axis),
                sines.require_rank(3, "the sines").unsqueeze(head_axis),
                flag_attribute(attributes, "interleaved"))
      .reshape(input->shape);
}

Expr rotate_to(const Expr& input, const Dim& heads, const Expr& position_ids, const Expr& cosines,
               const Expr& sines, const Attributes& attributes) {
  sines.require_shape(cosines.require_rank(2, "the cosines")->shape, "the sines");
  position_ids.require_shape(
      {position_ids.require_rank(2, "the positions").size(0), length_of(input)}, "the positions");
  const Expr rows = position_ids.require_below(cosines.size(0), "a position");
  return rotate_heads(input, heads, cosines.gather(rows), sines.gather(rows), attributes);
}

Values expand(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  const Attributes& attributes = source.attributes;
  const Dim heads = inputs[0]->rank() == 3 ? count_attribute(attributes, "num_heads") : 0;
  if (inputs.optional(3) != nullptr) {
    return {rotate_to(inputs[0], heads, inputs[3], inputs[1], inputs[2], attributes)};
  }
  builder.require_equal(inputs[1].require_rank(3, "the cosines").size(1), length_of(inputs[0]),
                        "the cosines and the input differ in length");
  return {rotate_heads(inputs[0], heads, inputs[1], inputs[2], attributes)};
}

Values expand_microsoft(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  const Attributes& attributes = source.attributes;
  if (attributes.real("scale", 1) != 1 || flag_attribute(attributes, "is_packed_batching")) {
    fail(ErrorCode::kNotImplemented, "'scale' must be 1, and 'is_packed_batching' 0");
  }
  const Dim length = length_of(inputs[0]);
  // A whole head is rotated unless 'rotary_embedding_dim' is set, so the tables tell its size.
  const Dim heads = attributes.integer("rotary_embedding_dim", 0) != 0
                        ? Dim(inputs[0]->rank() == 3 ? count_attribute(attributes, "num_heads") : 0)
                        : floor_div(inputs[0]->shape.back(),
                                    inputs[2].require_rank(2, "the cosines").size(1) * 2);
  Expr position_ids = inputs[1].require_integer("the positions").cast(DType::kI64);
  if (position_ids->rank() < 2) {
    const Expr first(builder, as_scalar(builder, position_ids, "the first position"));
    position_ids = (positions(builder, length) + first).unsqueeze(0);
  }
  return {rotate_to(inputs[0], heads, position_ids, inputs[2], inputs[3], attributes)};
}

}  // namespace

void define_rotary_embedding(OpSet& ops) {
  const Profile profile = {.preservation_classes = {Preservation::kRepresentation},
                           .possible_primitives = {"indexed_copy", "vector_map"},
                           .pipeline = {"look up angles", "rotate", "join"},
                           .summary = "Turns pairs of elements by angles that encode positions."};
  ops.add({
      .name = "RotaryEmbedding",
      .inputs = {3, 4},
      .attributes = {{"interleaved"}, {"num_heads"}, {"rotary_embedding_dim"}},
      .profile = profile,
      .expand = expand,
  });
  ops.add({
      .name = "com.microsoft.RotaryEmbedding",
      .inputs = {4, 4},
      .attributes = {{"interleaved"},
                     {"is_packed_batching"},
                     {"num_heads"},
                     {"rotary_embedding_dim"},
                     {"scale"}},
      .profile = profile,
      .expand = expand_microsoft,
  });
}

}  // namespace linnet::ops
