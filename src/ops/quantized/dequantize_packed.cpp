// The block formats of GGUF files, but for those that need large tables of code words.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/small_floats.h"
#include "ops/common/elements.h"
#include "ops/common/quantization.h"

namespace linnet::ops {
namespace {

// The bytes of one block. Offsets count from its start.
class Block {
 public:
  explicit Block(const uint8_t* bytes) : bytes_(bytes) {}

  int byte(int offset) const { return bytes_[offset]; }
  float signed_byte(int offset) const { return static_cast<int8_t>(bytes_[offset]); }
  float half(int offset) const { return from_float16(byte(offset) | byte(offset + 1) << 8); }

  float single(int offset) const {
    float value = 0;
    std::memcpy(&value, bytes_ + offset, sizeof(value));
    return value;
  }

  // Field i, where each run of `width` bytes holds its first `width` fields in its lowest bits,
  // the next `width` just above those, and so on.
  int field(int offset, int bits, int width, int i) const {
    const int layers = 8 / bits;
    const int run = i / (width * layers);
    const int layer = i / width % layers;
    return (byte(offset + run * width + i % width) >> (layer * bits)) & ((1 << bits) - 1);
  }

 private:
  const uint8_t* bytes_;
};

float five_bits(Block block, int offset, int i) {
  return static_cast<float>(block.field(offset + 4, 4, 16, i) + 16 * block.field(offset, 1, 1, i));
}

float uneven_level(int code) {
  constexpr std::array<float, 16> kLevels = {-127, -104, -83, -65, -49, -35, -22, -10,
                                             1,    13,   25,  38,  53,  69,  89,  113};
  return kLevels[code];
}

// Twice a float4e2m1, which has no -0 here. Its scales are halved to match.
float doubled_float4(int code) {
  return 2 * static_cast<float>(decode_float(DType::kF4E2M1, code)) + 0.0F;
}

float q2_k(Block block, int i) {
  const int factors = block.byte(i / 16);
  return block.half(80) * (factors % 16) * block.field(16, 2, 32, i) -
         block.half(82) * (factors >> 4);
}

float q3_k(Block block, int i) {
  const int scale = block.field(96, 4, 8, i / 16) + 16 * block.field(104, 2, 4, i / 16) - 32;
  return block.half(108) * scale * (block.field(32, 2, 32, i) + 4 * block.field(0, 1, 32, i) - 4);
}

// Q4_K and Q5_K have a 6-bit scale and offset for each 32 codes. Those of the first half have
// bytes of their own, whose spare bits complete those of the second.
float with_six_bit_factors(Block block, int i, int code) {
  const int part = i / 32 % 4;
  const auto factor = [&](int which) {
    const int own = block.byte(4 + 4 * which + part);
    return i < 128 ? own % 64 : block.field(12, 4, 4, 4 * which + part) + 16 * (own >> 6);
  };
  return block.half(0) * factor(0) * code - block.half(2) * factor(1);
}

float q5_k(Block block, int i) {
  return with_six_bit_factors(block, i, block.field(48, 4, 32, i) + 16 * block.field(16, 1, 32, i));
}

float q6_k(Block block, int i) {
  const int code = block.field(0, 4, 64, i) + 16 * block.field(128, 2, 32, i) - 32;
  return block.half(208) * block.signed_byte(192 + i / 16) * code;
}

float iq4_xs(Block block, int i) {
  const int scale = block.field(4, 4, 1, i / 32) + 16 * block.field(2, 2, 1, i / 32) - 32;
  return block.half(0) * scale * uneven_level(block.field(8, 4, 16, i));
}

// A byte is a fraction with up to five ternary digits, in runs of 32, 16 and 4 bytes.
float tq1_0(Block block, int i) {
  constexpr std::array kPowers = {1, 3, 9, 27, 81};
  const int start = i < 160 ? 0 : (i < 240 ? 32 : 48);
  const int width = i < 160 ? 32 : (i < 240 ? 16 : 4);
  const int position = i - 5 * start;
  const int fraction = block.byte(start + position % width) * kPowers[position / width] % 256;
  return block.half(52) * ((fraction * 3 >> 8) - 1);
}

float mxfp4(Block block, int i) {
  return std::ldexp(1.0F, block.byte(0) - 128) * doubled_float4(block.field(1, 4, 16, i));
}

float nvfp4(Block block, int i) {
  const int bits = block.byte(i / 16);  // an unsigned float8e4m3, whose NaN counts as 0
  const double scale =
      bits % 128 == 127 ? (bits == 127 ? 0 : 480) : decode_float(DType::kF8E4M3FN, bits % 128);
  return static_cast<float>(scale / 2) * doubled_float4(block.field(4, 4, 8, i));
}

struct Format {
  std::string_view name;
  int elements;
  int bytes;
  float (*element)(Block block, int i);
};

constexpr auto kFormats = std::to_array<Format>({
    {"gguf:q1_0", 128, 18,
     [](Block b, int i) { return b.half(0) * (2 * b.field(2, 1, 1, i) - 1); }},
    {"gguf:q2_0", 64, 18, [](Block b, int i) { return b.half(0) * (b.field(2, 2, 1, i) - 1); }},
    {"gguf:q4_0", 32, 18, [](Block b, int i) { return b.half(0) * (b.field(2, 4, 16, i) - 8); }},
    {"gguf:q4_1", 32, 20,
     [](Block b, int i) { return b.half(0) * b.field(4, 4, 16, i) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](Block b, int i) { return b.half(0) * (five_bits(b, 2, i) - 16); }},
    {"gguf:q5_1", 32, 24,
     [](Block b, int i) { return b.half(0) * five_bits(b, 4, i) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](Block b, int i) { return b.half(0) * b.signed_byte(2 + i); }},
    {"gguf:q8_1", 32, 36, [](Block b, int i) { return b.half(0) * b.signed_byte(4 + i); }},
    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144,
     [](Block b, int i) { return with_six_bit_factors(b, i, b.field(16, 4, 32, i)); }},
    {"gguf:q5_k", 256, 176, q5_k},
    {"gguf:q6_k", 256, 210, q6_k},
    {"gguf:q8_k", 256, 292, [](Block b, int i) { return b.single(0) * b.signed_byte(4 + i); }},
    {"gguf:iq4_nl", 32, 18,
     [](Block b, int i) { return b.half(0) * uneven_level(b.field(2, 4, 16, i)); }},
    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq1_0", 256, 54, tq1_0},
    {"gguf:tq2_0", 256, 66, [](Block b, int i) { return b.half(64) * (b.field(0, 2, 32, i) - 1); }},
    {"gguf:mxfp4", 32, 17, mxfp4},
    {"gguf:nvfp4", 64, 36, nvfp4},
});

const Format& format_of(const Attributes& attributes) {
  const std::string_view name = attributes.text("format", "");
  const auto* format = std::ranges::find(kFormats, name, &Format::name);
  if (format == kFormats.end()) {
    fail(ErrorCode::kNotImplemented, "the format '{}' is not supported", name);
  }
  return *format;
}

// The output's type. `checker` is a Builder or a ShapeRule.
DType check(auto& checker, const Value& input, const Attributes& attributes) {
  const Format& format = format_of(attributes);
  const Shape shape(attributes.integers("shape"));
  const int64_t count = shape.checked_elements();
  if (shape.rank() == 0 || shape.back() % format.elements != 0) {
    fail(ErrorCode::kModel, "'shape' must end with a multiple of {}", format.elements);
  }
  if (input.dtype != DType::kU8 || input.rank() != 1) {
    fail(ErrorCode::kModel, "the input must be a list of uint8");
  }
  checker.require_equal(input.shape[0], count / format.elements * format.bytes,
                        "the number of bytes does not match 'shape'");
  if (!attributes.has("output_dtype")) return DType::kF32;
  const DType dtype = type_attribute(attributes, "output_dtype");
  if (!is_float(dtype)) fail(ErrorCode::kModel, "it cannot dequantise to {}", name_of(dtype));
  return dtype;
}

Values expand(Builder& builder, const SourceNode& source) {
  const DType dtype = check(builder, *required_input(source, 0), source.attributes);
  return {add_decoder(builder, "DequantizePacked", source.inputs, source.attributes, dtype,
                      source.attributes.dims("shape"))};
}

void infer(ShapeRule& rule) {
  rule.set_output(0, check(rule, rule.input(0), rule.attributes()),
                  rule.attributes().dims("shape"));
}

void run(const Call& call) {
  const Format& format = format_of(call.attributes);
  const TensorView& output = call.output();
  const std::span<float> reals = call.scratch.take<float>(format.elements);
  for (int64_t index = 0; index < output.elements() / format.elements; ++index) {
    const Block block(call.input(0).as<uint8_t>() + index * format.bytes);
    for (int i = 0; i < format.elements; ++i) reals[i] = format.element(block, i);
    std::byte* target = output.bytes() + index * format.elements * size_of(output.dtype);
    convert(DType::kF32, reals.data(), 1, output.dtype, target, format.elements);
  }
}

}  // namespace

void define_dequantize_packed(OpSet& ops) {
  ops.add({
      .name = "DequantizePacked",
      .attributes = {{"format"}, {"output_dtype"}, {"shape"}},
      .profile = {.possible_primitives = {"block_decode"},
                  .pipeline = {"read fields", "scale"},
                  .summary = "Decodes weights that are in one of GGUF's block formats."},
      .expand = expand,
      .infer = infer,
      .run = run,
  });
}

}  // namespace linnet::ops
