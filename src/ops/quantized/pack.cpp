// Codes as a stream of bits along one axis. Canonical nodes have `radix`, `group_size` and `axis`.
#include <algorithm>
#include <bit>

#include "base/packing.h"
#include "ops/common/elements.h"
#include "ops/common/quantization.h"

namespace linnet::ops {
namespace {

// A group of codes is one number, whose lowest digit is the first code.
struct Grouping {
  explicit Grouping(const Attributes& attributes)
      : radix(attributes.integer("radix")), size(attributes.integer("group_size")) {
    if (radix < 2 || radix > 256 || size < 1) {
      fail(ErrorCode::kModel, "'radix' must be from 2 to 256, and 'group_size' must be positive");
    }
    for (int64_t i = 0; i < size; ++i) {
      if (__builtin_mul_overflow(numbers, radix, &numbers)) {
        fail(ErrorCode::kModel, "a group of {} digits of radix {} does not fit 63 bits", size,
             radix);
      }
    }
    bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(numbers - 1)));
  }

  Dim words(const Dim& codes, DType word_type) const {
    if (word_type != DType::kU8 && word_type != DType::kU32) {
      fail(ErrorCode::kModel, "packed words must be uint8 or uint32, not {}", name_of(word_type));
    }
    return ceil_div(ceil_div(codes, size) * bits, bits_of(word_type));
  }

  int64_t radix;
  int64_t size;
  int64_t numbers = 1;
  int bits = 0;
};

Attributes canonical_attributes(const SourceNode& source) {
  Attributes attributes = source.attributes;
  attributes.set("axis", axis_attribute(source, -1, required_input(source, 0)->rank()));
  if (!attributes.has("bits")) return attributes;
  const int64_t bits = attributes.integer("bits");
  if (bits < 1 || bits > 8 || attributes.has("radix") || attributes.has("group_size")) {
    fail(ErrorCode::kModel, "'bits' must be from 1 to 8, and excludes 'radix' and 'group_size'");
  }
  attributes.erase("bits");
  attributes.set("radix", int64_t{1} << bits);
  attributes.set("group_size", int64_t{1});
  return attributes;
}

Values expand_pack(Builder& builder, const SourceNode& source) {
  Attributes attributes = canonical_attributes(source);
  attributes.set("output_type", attributes.integer("output_type", onnx_code(DType::kU8)));
  return {builder.add("Pack", source.inputs, std::move(attributes))};
}

void infer_pack(ShapeRule& rule) {
  if (rule.input(0).dtype != DType::kU8) {
    fail(ErrorCode::kModel, "input 0 is {}, but must be uint8", name_of(rule.input(0).dtype));
  }
  const DType word_type = type_attribute(rule.attributes(), "output_type");
  Dims shape = rule.input(0).shape;
  Dim& length = shape[canonical_axis(rule.attributes().integer("axis"), shape.size())];
  length = Grouping(rule.attributes()).words(length, word_type);
  rule.set_output(0, word_type, std::move(shape));
}

// `checker` is a Builder or a ShapeRule.
Dims unpacked_shape(auto& checker, const Value& words, const Attributes& attributes) {
  check_count(attributes.dims("count").size(), 1, "count");
  const Dim& count = attributes.dims("count")[0];
  Dims shape = words.shape;
  Dim& length = shape[canonical_axis(attributes.integer("axis"), shape.size())];
  checker.require_at_least(count, 0, "'count' is negative");
  checker.require_equal(length, Grouping(attributes).words(count, words.dtype),
                        "the number of words does not match 'count'");
  length = count;
  return shape;
}

Values expand_unpack(Builder& builder, const SourceNode& source) {
  const Attributes attributes = canonical_attributes(source);
  return {add_decoder(builder, "Unpack", source.inputs, attributes, DType::kU8,
                      unpacked_shape(builder, *source.inputs[0], attributes))};
}

void infer_unpack(ShapeRule& rule) {
  rule.set_output(0, DType::kU8, unpacked_shape(rule, rule.input(0), rule.attributes()));
}

using Bytes = std::span<uint8_t>;

// Words are little-endian, so a row of either kind is a stream of bytes.
void pack_row(const Grouping& grouping, Bytes codes, Bytes stream) {
  std::ranges::fill(stream, 0);
  for (size_t position = 0; !codes.empty();) {
    const Bytes group = codes.first(std::min<size_t>(grouping.size, codes.size()));
    codes = codes.subspan(group.size());
    uint64_t number = 0;
    for (size_t i = group.size(); i-- > 0;) {
      if (group[i] >= grouping.radix) {
        fail(ErrorCode::kInvalidArgument, "the code {} is not below {}", group[i], grouping.radix);
      }
      number = number * grouping.radix + group[i];
    }
    for (int bit = 0; bit < grouping.bits; ++bit, ++position) {
      stream[position / 8] |= ((number >> bit) & 1) << (position % 8);
    }
  }
}

void unpack_row(const Grouping& grouping, Bytes stream, Bytes codes) {
  if (grouping.size == 1 && grouping.radix == int64_t{1} << grouping.bits) {
    return unpack_bits(grouping.bits, stream.data(), codes.data(), std::ssize(codes));
  }
  for (size_t position = 0; !codes.empty();) {
    int64_t number = 0;
    for (int bit = 0; bit < grouping.bits; ++bit, ++position) {
      number |= int64_t{(stream[position / 8] >> (position % 8)) & 1} << bit;
    }
    if (number >= grouping.numbers) {
      fail(ErrorCode::kInvalidArgument, "the group {} is not below {}", number, grouping.numbers);
    }
    const Bytes group = codes.first(std::min<size_t>(grouping.size, codes.size()));
    codes = codes.subspan(group.size());
    for (uint8_t& code : group) {
      code = static_cast<uint8_t>(number % grouping.radix);
      number /= grouping.radix;
    }
  }
}

template <void (*kConvertRow)(const Grouping&, Bytes, Bytes)>
void run(const Call& call) {
  const Grouping grouping(call.attributes);
  const TensorView& input = call.input(0);
  const TensorView& output = call.output();
  const auto axis = static_cast<size_t>(call.attributes.integer("axis"));
  const auto [outer, from, inner] = AroundAxis(input.shape, axis);
  const int64_t to = output.shape[axis];
  const bool is_last = inner == 1;
  const TensorView source =
      is_last ? input : rearranged(call, input, {outer, inner, from}, {from * inner, 1, inner});
  const TensorView target = is_last ? output : scratch_tensor(call, output.dtype, output.shape);
  const size_t source_bytes = from * size_of(input.dtype);
  const size_t target_bytes = to * size_of(output.dtype);
  for (int64_t row = 0; row < outer * inner; ++row) {
    kConvertRow(grouping, {source.as<uint8_t>() + row * source_bytes, source_bytes},
                {target.as<uint8_t>() + row * target_bytes, target_bytes});
  }
  if (is_last) return;
  const TensorView result = rearranged(call, target, {outer, to, inner}, {to * inner, 1, to});
  std::copy_n(result.bytes(), result.byte_size(), output.bytes());
}

}  // namespace

void define_pack(OpSet& ops) {
  ops.add({
      .name = "Pack",
      .attributes = {{"axis"}, {"bits"}, {"group_size"}, {"output_type"}, {"radix"}},
      .profile = {.possible_primitives = {"bit_stream"},
                  .pipeline = {"group", "write bits"},
                  .summary = "Packs small codes into words along an axis."},
      .expand = expand_pack,
      .infer = infer_pack,
      .run = run<pack_row>,
  });
  ops.add({
      .name = "Unpack",
      .inputs = {2, 2},
      .attributes = {{"axis"},
                     {"bits"},
                     {.name = "count", .input = 1, .symbolic = true},
                     {"group_size"},
                     {"radix"}},
      .profile = {.possible_primitives = {"bit_stream"},
                  .pipeline = {"read bits", "ungroup"},
                  .summary = "Unpacks small codes from words along an axis."},
      .expand = expand_unpack,
      .infer = infer_unpack,
      .run = run<unpack_row>,
  });
}

}  // namespace linnet::ops
