// Bad nodes fail when they are added, and bad data when it is met.
#include <gtest/gtest.h>

#include <limits>

#include "ops/harness.h"

namespace linnet {
namespace {

constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();

class Errors : public testing::Test, protected Harness {
 protected:
  void expect_refused(std::string_view op, const Values& inputs, const Attributes& attributes,
                      std::string_view words) {
    const std::string message = error_of([&] { add(op, inputs, attributes); });
    EXPECT_NE(message.find(words), std::string::npos) << op << ": " << message;
  }
};

std::string error_in_run(std::string_view op, const std::vector<Tensor>& tensors,
                         const Attributes& attributes = {}) {
  Harness harness;
  Values inputs;
  for (const Tensor& tensor : tensors) inputs.push_back(harness.input(tensor));
  const Value* result = harness.add(op, inputs, attributes);
  return error_of([&] { harness.run(result); });
}

TEST_F(Errors, Types) {
  Value* real = input({2});
  Value* whole = input({2}, DType::kI64);
  expect_refused("Add", {real, whole}, {}, "input 0 is float32 and input 1 is int64");
  expect_refused("Exp", {whole}, {}, "input 0 is int64, but must be a floating-point type");
  expect_refused("Where", {real, real, real}, {}, "must be bool");
  expect_refused("Gather", {real, real}, {}, "must be int32 or int64");
  expect_refused("Cast", {real}, {{"to", int64_t{14}}}, "element type 14, which is not supported");
  expect_refused("RandomNormalLike", {whole}, {}, "'dtype' must be a floating-point type");
}

TEST_F(Errors, Axes) {
  Value* x = input({2, 3});
  expect_refused("Softmax", {x}, {{"axis", int64_t{2}}}, "axis 2 is out of range");
  expect_refused("ReduceSum", {x}, {{"axes", Dims{1, -1}}}, "axis 1 is named twice");
  expect_refused("Transpose", {x}, {{"perm", Dims{0}}}, "'perm' must have length 2, not 1");
  expect_refused("Squeeze", {x}, {{"axes", Dims{0}}}, "a squeezed axis must have size 1");
  expect_refused("CumSum", {x}, {{"axis", Dims{}}}, "'axis' must have length 1");
  expect_refused("Concat", {x, x}, {}, "'axis' is required");
}

TEST_F(Errors, Sizes) {
  Value* x = input({2, 3});
  expect_refused("Add", {x, input({2})}, {}, "do not broadcast");
  expect_refused("MatMul", {x, x}, {}, "columns do not match");
  expect_refused("Reshape", {x}, {{"shape", Dims{4, -1}}}, "number of elements");
  expect_refused("Reshape", {x}, {{"shape", Dims{-1, -1}}}, "more than one -1");
  expect_refused("Reshape", {x}, {{"shape", Dims{-2, -3}}}, "below -1");
  expect_refused("Split", {x}, {{"split", Dims{3}}}, "do not add up");
  expect_refused("Gather", {x, integers({}, {2})}, {}, "past the end");
  expect_refused("Pad", {x}, {{"pads", Dims{-2, 0, -1, 0}}}, "remove more than the axis has");
  expect_refused("PRelu", {x, input({1, 2, 3})}, {}, "the slope has more axes");
  expect_refused("GatherND", {x, input({1, 3}, DType::kI64)}, {}, "each index names 3 axes");
  expect_refused("ScatterND", {x, input({1, 1}, DType::kI64), x}, {}, "the updates do not have");
}

TEST_F(Errors, Attributes) {
  Value* x = input({2, 3});
  expect_refused("Pad", {x}, {{"pads", Dims(4)}, {"mode", "mirror"}}, "not 'mirror'");
  expect_refused("Pad", {x}, {{"pads", Dims{kHuge, 0, -kHuge, 0}}}, "beyond 2^40");
  expect_refused("Gelu", {x}, {{"approximate", "fast"}}, "not 'fast'");
  expect_refused("LeakyRelu", {x}, {{"alpha", "one"}}, "'alpha' has the wrong type");
  expect_refused("Slice", {x}, {{"starts", Dims{0}}, {"ends", Dims{1}}, {"steps", Dims{0}}},
                 "a step is 0");
  expect_refused("GatherND", {x, input({1, 1}, DType::kI64)}, {{"batch_dims", kHuge}}, "rank");
}

TEST_F(Errors, Convolutions) {
  const Values inputs = {input({1, 4, 8}), input({4, 4, 3})};
  for (const std::string_view op : {"Conv", "ConvTranspose"}) {
    expect_refused(op, inputs, {{"strides", Dims{0}}}, "'strides' must be from 1");
    expect_refused(op, inputs, {{"dilations", Dims{kHuge}}}, "'dilations' must be from 1");
    expect_refused(op, inputs, {{"pads", Dims{kHuge, 0}}}, "beyond 2^40");
    expect_refused(op, inputs, {{"pads", Dims{-1, 0}}}, "must not be negative");
    expect_refused(op, inputs, {{"group", int64_t{0}}}, "'group' must be positive");
    expect_refused(op, inputs, {{"group", int64_t{3}}}, "not a multiple of 'group'");
    expect_refused(op, inputs, {{"kernel_shape", Dims{5}}}, "does not match the weights");
    expect_refused(op, {input({1, 3, 8}), inputs[1]}, {}, "channels do not match");
    expect_refused(op, {inputs[0], inputs[1], input({5})}, {}, "the bias does not match");
  }
}

TEST_F(Errors, Einsum) {
  Value* x = input({2, 3});
  const auto refuses = [&](const char* equation, const Values& inputs, std::string_view words) {
    expect_refused("Einsum", inputs, {{"equation", equation}}, words);
  };
  refuses("ij,jk", {x}, "one term for each of the 1 inputs");
  refuses("ijk", {x}, "does not fit an input of rank 2");
  refuses("i1", {x}, "only letters and one ellipsis");
  refuses("...i...", {x}, "only letters and one ellipsis");
  refuses("i\xff", {x}, "only letters and one ellipsis");
  refuses("ij->ik", {x}, "one that no input has");
  refuses("ij->ii", {x}, "repeats a letter");
  refuses("ii", {x}, "differ in size");
  refuses("ij,jk", {x, x}, "differ in size");
}

TEST_F(Errors, RepeatsAndMarks) {
  Value* x = input({2, 3});
  expect_refused("Tile", {x}, {{"repeats", Dims{-1, 1}}}, "is negative");
  expect_refused("Tile", {x}, {{"repeats", Dims{1, kHuge}}}, "overflows");
  expect_refused("Trilu", {input({3})}, {}, "rank 2 or more");
  expect_refused("OneHot", {x, integers({}, {-1}), input({2})}, {}, "the depth is negative");
  expect_refused("OneHot", {x, integers({}, {2}), input({3})}, {}, "the values has the wrong size");
  expect_refused("Det", {x}, {}, "not square");
  expect_refused("TensorScatter", {x, x}, {}, "must not be that of the batch");
  expect_refused("BitShift", {x, x}, {{"direction", "UP"}}, "not 'UP'");
  expect_refused("Celu", {x}, {{"alpha", 0.0F}}, "must not be 0");
}

TEST_F(Errors, Attention) {
  Value* heads = input({1, 4, 5, 8});
  Value* packed = input({1, 5, 32});
  Value* three = input({1, 3, 5, 8});
  expect_refused("Attention", {packed, packed, packed}, {}, "'q_num_heads' is required");
  expect_refused("Attention", {packed, packed, packed}, {{"q_num_heads", int64_t{0}}}, "from 1 to");
  expect_refused("Attention", {packed, packed, packed}, {{"q_num_heads", int64_t{5}}},
                 "does not divide");
  expect_refused("Attention", {heads, three, three}, {}, "not a multiple of the key heads");
  expect_refused("Attention", {heads, heads, heads, input({2, 5})}, {}, "does not broadcast");
  expect_refused("Attention", {heads, heads, heads, nullptr, heads}, {}, "given together");
  expect_refused("RotaryEmbedding", {heads, input({1, 5, 3}), input({1, 5, 3})}, {},
                 "do not cover");
  expect_refused("com.microsoft.Attention", {packed, input({32, 96})}, {{"do_rotary", int64_t{1}}},
                 "'do_rotary' is supported only as 0");
  expect_refused("com.microsoft.GroupQueryAttention", {packed}, {{"k_quant_type", "PER_TENSOR"}},
                 "a quantised cache is not supported");
}

TEST_F(Errors, RecurrentLayers) {
  const Values inputs = {input({4, 1, 3}), input({1, 2, 3}), input({1, 2, 2})};
  using Names = std::vector<std::string>;
  expect_refused("LSTM", inputs, {}, "axis 1 of 'W' has the wrong size");
  expect_refused("RNN", inputs, {{"direction", "sideways"}}, "not 'sideways'");
  expect_refused("RNN", inputs, {{"hidden_size", kHuge}}, "'hidden_size' must be from 1");
  expect_refused("RNN", inputs, {{"activations", Names{"Gelu"}}}, "'Gelu' is unknown");
  expect_refused("RNN", inputs, {{"activations", Names(3, "Tanh")}}, "must have length 1, not 3");
  expect_refused("RNN", inputs, {{"clip", -1.0F}}, "'clip' must be positive");
}

TEST_F(Errors, Signals) {
  Value* signal = input({1, 8, 1});
  expect_refused("DFT", {input({1, 8, 3})}, {}, "must have size 1 or 2");
  expect_refused("DFT", {signal}, {{"axis", Dims{-1}}}, "must not be the last");
  expect_refused("DFT", {signal}, {{"dft_length", Dims{kHuge}}}, "longer than the limit");
  expect_refused("DFT", {input({1, 8, 2})}, {{"onesided", int64_t{1}}}, "takes real numbers");
  expect_refused("STFT", {signal}, {{"frame_step", Dims{0}}}, "must be positive");
  expect_refused("STFT", {signal, input({9})}, {{"frame_step", Dims{1}}}, "shorter than one frame");
}

TEST(BadData, LengthsAndPositionsOutOfRange) {
  const Tensor cube = Tensor::floats({1, 1, 1}, {1});
  const Tensor row = Tensor::floats({1, 2}, {1, 2});
  for (const int64_t bad : {int64_t{-1}, int64_t{3}, kHuge}) {
    const Tensor list = Tensor::integers({1}, {bad});
    const Tensor matrix = Tensor::integers({1, 1}, {bad});
    const auto says = [bad](const std::string& message, std::string_view words) {
      EXPECT_EQ(message, fmt::format(fmt::runtime(words), bad));
    };
    says(error_in_run("NegativeLogLikelihoodLoss", {row, list}),
         "a label must be from 0 to 1, not {}");
    says(error_in_run("ReverseSequence", {Tensor::floats({2, 1}, {1, 2}), list}),
         "the length {} is not from 0 to 2");
    says(error_in_run("TensorScatter", {cube, cube, list}),
         "1 positions from index {} do not fit a cache of 1");
    says(error_in_run("RNN", {cube, cube, cube, row, list}),
         "a sequence's length must be from 0 to 1, not {}");
    says(error_in_run("GroupedMatMul", {Tensor::floats({1, 1}, {1}), cube, matrix}),
         "index {} is out of range for 1 groups");
  }
}

TEST(BadData, IndicesOutOfRange) {
  const Tensor data = Tensor::floats({3}, {1, 2, 3});
  for (const int64_t index : {int64_t{3}, int64_t{-4}, kHuge, -kHuge - 1}) {
    const std::string expected =
        fmt::format("index {} is out of range for an axis of size 3", index);
    const Tensor list = Tensor::integers({1}, {index});
    const Tensor rows = Tensor::integers({1, 1}, {index});
    EXPECT_EQ(error_in_run("Gather", {data, list}), expected);
    EXPECT_EQ(error_in_run("GatherElements", {data, list}), expected);
    EXPECT_EQ(error_in_run("ScatterElements", {data, list, Tensor::floats({1}, {0})}), expected);
    EXPECT_EQ(error_in_run("GatherND", {data, rows}), expected);
    EXPECT_EQ(error_in_run("ScatterND", {data, rows, Tensor::floats({1}, {0})}), expected);
  }
}

TEST(BadData, IntegerDivisionByZero) {
  const Tensor zero = Tensor::integers({}, {0});
  const Tensor minus_one = Tensor::integers({}, {-1});
  EXPECT_EQ(error_in_run("Div", {minus_one, zero}), "an integer is divided by zero");
  EXPECT_EQ(error_in_run("Mod", {minus_one, zero}), "an integer is divided by zero");
  EXPECT_EQ(error_in_run("Pow", {zero, minus_one}), "an integer is divided by zero");
}

TEST(BadData, RangesWithoutALength) {
  const auto integer = [](int64_t value) { return Tensor::integers({}, {value}); };
  const auto real = [](float value) { return Tensor::floats({}, {value}); };
  EXPECT_EQ(error_in_run("Range", {integer(0), integer(1), integer(0)}), "the range's delta is 0");
  EXPECT_EQ(error_in_run("Range", {integer(-kHuge), integer(kHuge), integer(1)}),
            "the range has more than 2^40 elements, the limit");
  EXPECT_EQ(
      error_in_run("Range", {real(0), real(std::numeric_limits<float>::quiet_NaN()), real(1)}),
      "the range's length is not a number");
}

TEST(BadData, PaddingWithNothingToRepeat) {
  EXPECT_EQ(
      error_in_run("Pad", {Tensor::floats({0}, {})}, {{"pads", Dims{1, 1}}, {"mode", "edge"}}),
      "axis 0 has no elements for its padding to repeat");
}

}  // namespace
}  // namespace linnet
