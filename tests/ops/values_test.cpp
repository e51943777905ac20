// Corners that ONNX's node tests leave out. Expected values are NumPy's, or worked out by hand.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "ops/harness.h"

namespace linnet {
namespace {

constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
constexpr int64_t kMin = std::numeric_limits<int64_t>::min();

using Doubles = std::vector<double>;

Tensor compute(std::string_view op, const std::vector<Tensor>& tensors,
               const Attributes& attributes = {}) {
  Harness harness;
  Values inputs;
  for (const Tensor& tensor : tensors) inputs.push_back(harness.input(tensor));
  return harness.run(harness.add(op, inputs, attributes));
}

Integers on_integers(std::string_view op, const std::vector<Integers>& lists,
                     const Attributes& attributes = {}) {
  std::vector<Tensor> tensors;
  for (const Integers& list : lists) tensors.push_back(Tensor::integers({std::ssize(list)}, list));
  return integers_of(compute(op, tensors, attributes));
}

TEST(Integers, WrapRound) {
  EXPECT_EQ(on_integers("Add", {{kMax}, {1}}), Integers{kMin});
  EXPECT_EQ(on_integers("Sub", {{0}, {kMin}}), Integers{kMin});
  EXPECT_EQ(on_integers("Mul", {{kMax}, {2}}), Integers{-2});
  EXPECT_EQ(on_integers("Div", {{kMin, -7}, {-1, 2}}), (Integers{kMin, -3}));
  EXPECT_EQ(on_integers("Mod", {{kMin, -7, 7}, {-1, 2, -2}}), (Integers{0, 1, -1}));
  EXPECT_EQ(on_integers("Abs", {{kMin}}), Integers{kMin});
  EXPECT_EQ(on_integers("ReduceSum", {{kMax, 1}}), Integers{kMin});
  EXPECT_EQ(on_integers("MatMul", {{kMax, -1}, {2, 3}}), Integers{-5});
  const Tensor bytes = make_tensor(DType::kI8, {2}, {100, -100});
  EXPECT_EQ(integers_of(compute("Add", {bytes, bytes})), (Integers{-56, 56}));
}

TEST(Integers, KeepAllTheirBits) {
  EXPECT_EQ(on_integers("Pow", {{3, -1, 2}, {39, -3, -1}}), (Integers{4052555153018976267, -1, 0}));
  EXPECT_EQ(on_integers("Less", {{kMax - 1}, {kMax}}), Integers{1});
  EXPECT_EQ(on_integers("Range", {{kMin}, {kMax}, {kMax}}), (Integers{kMin, -1, kMax - 1}));
  const Tensor large = make_tensor(DType::kU64, {2}, {0x1p63, 1});
  EXPECT_EQ(doubles_of(compute("ReduceMax", {large})), Doubles{0x1p63});
}

TEST(Reductions, OfNothingGiveTheLimitsOfTheType) {
  EXPECT_EQ(integers_of(compute("ReduceMax", {Tensor(DType::kI8, {0})})), Integers{-128});
  EXPECT_EQ(integers_of(compute("ReduceMin", {Tensor(DType::kU16, {0})})), Integers{65535});
  EXPECT_EQ(integers_of(compute("ReduceMax", {Tensor(DType::kI64, {0})})), Integers{kMin});
  EXPECT_EQ(integers_of(compute("ReduceMean", {Tensor(DType::kI32, {0})})), Integers{0});
}

TEST(Floats, NaNPassesThrough) {
  const Tensor nan = Tensor::floats({}, {std::numeric_limits<float>::quiet_NaN()});
  const Tensor one = Tensor::floats({}, {1});
  for (const Tensor& result :
       {compute("Clip", {nan, one, one}), compute("Min", {one, nan}), compute("Relu", {nan}),
        compute("Sign", {nan}), compute("HardSigmoid", {nan}), compute("ReduceMax", {nan})}) {
    EXPECT_TRUE(std::isnan(doubles_of(result)[0]));
  }
}

TEST(Floats, LargeArgumentsDoNotOverflow) {
  const Tensor large = make_tensor(DType::kF64, {2}, {1e4, -1e4});
  EXPECT_EQ(doubles_of(compute("Softplus", {large})), (Doubles{1e4, 0}));
  EXPECT_EQ(doubles_of(compute("Sigmoid", {large})), (Doubles{1, 0}));
  EXPECT_EQ(doubles_of(compute("LogSoftmax", {large})), (Doubles{0, -2e4}));
  EXPECT_EQ(doubles_of(compute("ReduceLogSumExp", {large})), Doubles{1e4});
}

TEST(Pointwise, BroadcastsAcrossBatches) {
  constexpr int64_t kRows = 101;
  Integers tens;
  Integers expected;
  for (int64_t row = 0; row < kRows; ++row) {
    tens.push_back(10 * row);
    for (int64_t column = 0; column < 7; ++column) expected.push_back(10 * row + column);
  }
  const Tensor units = Tensor::integers({7}, {0, 1, 2, 3, 4, 5, 6});
  EXPECT_EQ(integers_of(compute("Add", {Tensor::integers({kRows, 1}, tens), units})), expected);
}

TEST(Pad, MarginsMayBeWiderThanTheData) {
  const auto padded = [](const char* mode, int64_t before, int64_t after) {
    return on_integers("Pad", {{1, 2, 3}}, {{"pads", Dims{before, after}}, {"mode", mode}});
  };
  EXPECT_EQ(padded("reflect", 5, 4), (Integers{2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3}));
  EXPECT_EQ(padded("wrap", 4, 4), (Integers{3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1}));
  EXPECT_EQ(padded("wrap", -1, 3), (Integers{2, 3, 2, 3, 2}));
  EXPECT_EQ(padded("constant", -5, 4), (Integers{0, 0}));
  EXPECT_EQ(padded("constant", 5, -6), (Integers{0, 0}));
}

TEST(Slice, TakesOneElementWithAHugeStep) {
  const auto sliced = [](int64_t start, int64_t end, int64_t step) {
    return on_integers("Slice", {{1, 2, 3}},
                       {{"starts", Dims{start}}, {"ends", Dims{end}}, {"steps", Dims{step}}});
  };
  EXPECT_EQ(sliced(1, kMax, kMax), Integers{2});
  EXPECT_EQ(sliced(kMax, kMin, kMin), Integers{3});
}

TEST(Convolutions, ChannelsLastIsATransposition) {
  const Tensor x = Tensor::floats({1, 2, 3}, {1, 2, 3, 4, 5, 6});
  const Tensor weights = Tensor::floats({2, 2, 2}, {1, -1, 2, 0, 3, 1, -2, 5});
  const Attributes swap = {{"perm", Dims{0, 2, 1}}};
  for (const std::string_view op : {"Conv", "ConvTranspose"}) {
    Harness harness;
    const Values inputs = {harness.input(x), harness.input(weights)};
    Value* first = harness.add(op, inputs, {{"pads", Dims{1, 0}}, {"strides", Dims{2}}});
    Attributes attributes = first->producer->attributes;
    attributes.set("channels_last", int64_t{1});
    Value* last = harness.builder().add(
        op, {harness.add("Transpose", {inputs[0]}, swap), inputs[1]}, attributes);
    const Tensor swapped = harness.run(harness.add("Transpose", {last}, swap));
    EXPECT_EQ(swapped.shape, harness.run(first).shape);
    EXPECT_EQ(doubles_of(swapped), doubles_of(harness.run(first)));
  }
}

TEST(RandomNormal, DependsOnSeedAndStreamAlone) {
  const auto draw = [](uint64_t seed, int64_t index, int64_t count) {
    Harness harness;
    const SourceNode source{.attributes = {{"shape", Dims{count}}}, .index = index};
    Doubles values = doubles_of(harness.run(harness.add("RandomNormal", source)[0], seed));
    values.resize(4);
    return values;
  };
  EXPECT_EQ(draw(1, 0, 4), draw(1, 0, 9));
  EXPECT_NE(draw(1, 0, 4), draw(2, 0, 4));
  EXPECT_NE(draw(1, 0, 4), draw(1, 1, 4));
}

TEST(RandomNormal, HasItsMeanAndScale) {
  constexpr int64_t kCount = 20000;
  const Tensor zeros = make_tensor(DType::kF32, {kCount}, Doubles(kCount));
  double sum = 0;
  double squares = 0;
  for (const double value :
       doubles_of(compute("RandomNormalLike", {zeros}, {{"mean", 3.0F}, {"scale", 2.0F}}))) {
    sum += value;
    squares += (value - 3) * (value - 3);
  }
  EXPECT_NEAR(sum / kCount, 3, 0.06);
  EXPECT_NEAR(std::sqrt(squares / kCount), 2, 0.04);
}

}  // namespace
}  // namespace linnet
