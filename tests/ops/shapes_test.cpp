// Symbolic shapes and contents, which must be simple as well as right: passes compare them.
#include <gtest/gtest.h>

#include <limits>

#include "ops/harness.h"

namespace linnet {
namespace {

constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();

class Shapes : public testing::Test, protected Harness {
 protected:
  Value* slice(Value* x, const Dim& start, const Dim& end, int64_t step = 1) {
    return add("Slice", {x}, {{"starts", Dims{start}}, {"ends", Dims{end}}, {"steps", Dims{step}}});
  }
  Value* reshape(Value* x, Dims shape) {
    return add("Reshape", {x}, {{"shape", std::move(shape)}});
  }
  Value* pad(Value* x, Dims pads) { return add("Pad", {x}, {{"pads", std::move(pads)}}); }
  Value* first_size(Value* x) { return add("Gather", {add("Shape", {x}), integers({}, {0})}); }

  const Dim n_ = size("n");
};

TEST_F(Shapes, AWholeSliceIsItsInput) {
  Value* x = input({n_, 3});
  EXPECT_EQ(slice(x, 0, kEnd), x);
  EXPECT_EQ(slice(x, 0, n_), x);
  EXPECT_EQ(slice(x, 0, std::numeric_limits<int32_t>::max()), x);
  EXPECT_EQ(slice(x, -kEnd, kEnd), x);
}

TEST_F(Shapes, AFlipKeepsTheLength) {
  const Value* flipped = slice(input({n_}), -1, -kEnd, -1);
  EXPECT_EQ(flipped->shape, Dims{n_});
  EXPECT_EQ(flipped->producer->attributes.dims("starts"), Dims{n_ - 1});
}

TEST_F(Shapes, ABackwardSliceFromBeyondTheEndIsEmpty) {
  EXPECT_EQ(slice(input({5}), 3, kEnd, -1)->shape, Dims{0});
}

// The two skews of attention with relative positions.
TEST_F(Shapes, RelativeToAbsolutePositions) {
  Value* table = pad(input({9}), {n_ - 5, n_ - 5});
  EXPECT_EQ(slice(table, 0, 2 * n_ - 1), table);
  Value* scores = add("Expand", {table}, {{"shape", Dims{n_, 1}}});
  Value* flat = pad(reshape(pad(scores, {0, 0, 0, 1}), {2 * n_ * n_}), {0, n_ - 1});
  Value* rows = slice(reshape(flat, {n_ + 1, 2 * n_ - 1}), 0, n_);
  EXPECT_EQ(slice(add("Transpose", {rows}), n_ - 1, kEnd)->shape, (Dims{n_, n_}));
}

TEST_F(Shapes, AbsoluteToRelativePositions) {
  const Dim elements = n_ * n_ + n_ * (n_ - 1);
  Value* flat = reshape(pad(input({n_, n_}), {0, 0, 0, n_ - 1}), {elements});
  EXPECT_EQ(flat->shape, Dims{elements});
  EXPECT_EQ(reshape(pad(flat, {n_, 0}), {n_, 2 * n_})->shape, (Dims{n_, 2 * n_}));
}

TEST_F(Shapes, ReshapeResolvesZeroAndMinusOne) {
  EXPECT_EQ(reshape(input({n_, 4, 6}), {0, -1, 3})->shape, (Dims{n_, 8, 3}));
  EXPECT_EQ(reshape(input({n_, 4, 6}), {-1, 2})->shape, (Dims{12 * n_, 2}));
  EXPECT_EQ(reshape(input({0, 4, 6}), {0, -1})->shape, (Dims{0, 24}));
}

TEST_F(Shapes, ReshapeReadsZeroAndMinusOneInARun) {
  const Dims entries = *add("ReadSizes", {input({2}, DType::kI64)})->contents;
  const Dims shape = reshape(input({n_, 6}), entries)->shape;
  const auto resolve = [&](int64_t first, int64_t second) {
    const Integers symbols = check_requirements({4, first, second});
    return Integers{shape[0].evaluate(symbols), shape[1].evaluate(symbols)};
  };
  EXPECT_EQ(resolve(3, 8), (Integers{3, 8}));
  EXPECT_EQ(resolve(0, -1), (Integers{4, 6}));
  EXPECT_EQ(resolve(-1, 2), (Integers{12, 2}));
  EXPECT_THROW(resolve(-1, -1), Error);
  EXPECT_THROW(resolve(-2, -12), Error);
  EXPECT_THROW(resolve(5, -1), Error);
}

TEST_F(Shapes, SqueezeWithoutAxesAsksOnlyAboutSizesThatMayBeOne) {
  EXPECT_EQ(add("Squeeze", {input({1, n_ + 2, 1, 3})})->shape, (Dims{n_ + 2, 3}));
  EXPECT_THROW(add("Squeeze", {input({1, n_, 1, 3})}), Error);  // no run answers here
}

TEST_F(Shapes, ContentsFollowShapeArithmetic) {
  Value* doubled = add("Mul", {first_size(input({n_, 3})), integers({}, {2})});
  Value* list = add("Unsqueeze", {doubled}, {{"axes", Dims{0}}});
  Value* sizes = add("Concat", {list, integers({1}, {-1})}, {{"axis", int64_t{0}}});
  EXPECT_EQ(sizes->contents, (Dims{2 * n_, -1}));
  Value* open = add("Equal", {sizes, integers({}, {-1})});
  EXPECT_EQ(add("Where", {open, integers({}, {1}), sizes})->contents, (Dims{2 * n_, 1}));
}

TEST_F(Shapes, ContentsStopWhereARunCouldDiffer) {
  Value* n = first_size(input({n_}));
  Value* two = integers({}, {2});
  EXPECT_EQ(add("Div", {n, two})->contents, Dims{floor_div(n_, 2)});
  EXPECT_FALSE(add("Div", {two, n})->contents);
  EXPECT_FALSE(add("Less", {n, two})->contents);
  EXPECT_FALSE(add("Cast", {n}, {{"to", onnx_code(DType::kU8)}})->contents);
}

TEST_F(Shapes, ContentsOfAQuotientTruncateForEitherSign) {
  Value* dividend = add("Sub", {first_size(input({n_})), integers({}, {7})});
  for (const int64_t divisor : {3, -3, 32}) {
    const std::optional<Dims> contents = add("Div", {dividend, integers({}, {divisor})})->contents;
    ASSERT_TRUE(contents);
    for (int64_t n = 0; n < 80; ++n) {
      EXPECT_EQ(contents->front().evaluate(Integers{n}), (n - 7) / divisor);
    }
  }
}

TEST_F(Shapes, RangeIsMeasuredOnlyWhenItDependsOnData) {
  Value* zero = integers({}, {0});
  Value* one = integers({}, {1});
  EXPECT_EQ(add("Range", {zero, first_size(input({n_})), one})->shape, Dims{n_});
  EXPECT_EQ(add("Range", {zero, input({}, DType::kI64), one})->producer->measured.size(), 1);
}

TEST_F(Shapes, AFloatRangeMustBeExact) {
  Value* limit = add("Cast", {first_size(input({n_}))}, {{"to", onnx_code(DType::kF32)}});
  Value* range =
      add("Range", {builder().scalar(DType::kF32, 0), limit, builder().scalar(DType::kF32, 1)});
  EXPECT_EQ(range->shape, Dims{n_});
  EXPECT_NO_THROW(check_requirements({1 << 24}));
  EXPECT_THROW(check_requirements({(1 << 24) + 1}), Error);
}

TEST_F(Shapes, ConvolutionsResolveTheirPadding) {
  Value* x = input({1, 2, n_});
  Value* weights = input({2, 2, 4});
  const Value* same = add("Conv", {x, weights}, {{"auto_pad", "SAME_UPPER"}});
  EXPECT_EQ(same->shape, x->shape);
  EXPECT_EQ(same->producer->attributes.dims("pads"), (Dims{1, 2}));

  const Value* longer =
      add("ConvTranspose", {x, weights}, {{"strides", Dims{3}}, {"output_padding", Dims{2}}});
  EXPECT_EQ(longer->shape, (Dims{1, 2, 3 * n_ + 3}));
  EXPECT_EQ(longer->producer->attributes.dims("pads"), (Dims{0, -2}));
}

}  // namespace
}  // namespace linnet
