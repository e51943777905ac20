// The image operators' refusals, and the cases that ONNX Runtime cannot judge.
#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "ops/harness.h"

namespace linnet {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

class Vision : public testing::Test, protected Harness {
 protected:
  Value* floats(const Shape& shape, const std::vector<float>& values) {
    return input(Tensor::floats(shape, values));
  }
  Value* constants(const std::vector<float>& values) {
    return builder().constant(Tensor::floats({std::ssize(values)}, values));
  }
  std::string refusal(std::string_view op, const Values& inputs, const Attributes& attributes) {
    return error_of([&] { add(op, inputs, attributes); });
  }
  std::string failure(std::string_view op, const Values& inputs, const Attributes& attributes) {
    const Value* result = add(op, inputs, attributes);
    return error_of([&] { run(result); });
  }
  std::vector<double> result(std::string_view op, const Values& inputs,
                             const Attributes& attributes) {
    return doubles_of(run(add(op, inputs, attributes)));
  }

  Value* square() { return floats({1, 1, 2, 2}, {1, 2, 3, 4}); }
};

TEST_F(Vision, AbsurdAttributesFailAtLoad) {
  Value* x = square();
  EXPECT_THAT(refusal("MaxPool", {x}, {{"kernel_shape", Dims{0, 1}}}), HasSubstr("from 1 to"));
  EXPECT_THAT(refusal("MaxPool", {x}, {{"kernel_shape", Dims{2}}}), HasSubstr("length 2, not 1"));
  EXPECT_THAT(refusal("AveragePool", {x}, {{"kernel_shape", Dims{9, 1}}}), HasSubstr("too short"));
  EXPECT_THAT(refusal("LRN", {x}, {{"size", kHuge}}), HasSubstr("'size' must be from 1"));
  EXPECT_THAT(refusal("TopK", {x}, {{"k", Dims{3}}}), HasSubstr("fewer than 'k'"));
  EXPECT_THAT(refusal("DepthToSpace", {x}, {{"blocksize", int64_t{2}}}),
              HasSubstr("multiple of 4"));
  EXPECT_THAT(refusal("GridSample", {x, input({1, 1, 1, 2})}, {{"padding_mode", "wrap"}}),
              HasSubstr("must be zeros, border or reflection, not 'wrap'"));
  Value* one = constants({1});
  EXPECT_THAT(refusal("GroupNormalization", {x, one, one}, {{"num_groups", int64_t{0}}}),
              HasSubstr("must be positive"));
  EXPECT_THAT(refusal("BatchNormalization", {x, one, one, one, constants({1, 1})}, {}),
              HasSubstr("input 4 does not match"));
}

TEST_F(Vision, ResizeRefusesWhatItCannotDo) {
  Value* x = square();
  for (const float scale : {0.0F, -1.0F, kNaN, kInfinity}) {
    EXPECT_THAT(refusal("Resize", {x, nullptr, constants({1, 1, 1, scale})}, {}),
                HasSubstr("a scale must be above 0"));
  }
  EXPECT_THAT(refusal("Resize", {x, nullptr, constants({1, 1, 1e9, 1e9})}, {}), HasSubstr("2^40"));
  EXPECT_THAT(refusal("Resize", {x, nullptr, constants({2, 2})}, {}), HasSubstr("wrong length"));
  EXPECT_THAT(refusal("Resize", {x}, {}), HasSubstr("'scales' or 'sizes' is required"));
  EXPECT_THAT(refusal("Resize", {x}, {{"sizes", Dims{1, 1, 3, 3}}, {"mode", "area"}}),
              HasSubstr("not 'area'"));
}

TEST_F(Vision, AnEmptyAxisCannotGrow) {
  EXPECT_THAT(failure("Resize", {floats({0}, {})}, {{"sizes", Dims{2}}}), HasSubstr("is empty"));
}

TEST_F(Vision, UnpoolingChecksItsIndices) {
  Value* indices = input(Tensor::integers({1, 1, 2, 2}, {0, 1, 2, 9}));
  EXPECT_THAT(failure("MaxUnpool", {square(), indices}, {{"kernel_shape", Dims{2, 2}}}),
              HasSubstr("index 9 is out of range"));
}

TEST_F(Vision, ARegionNamesAnImageOfTheBatch) {
  EXPECT_THAT(failure("RoiAlign", {square(), floats({1, 4}, {0, 0, 1, 1}), integers({1}, {1})}, {}),
              HasSubstr("batch index 1 is out of range"));
}

TEST_F(Vision, ARegionIsFinite) {
  EXPECT_THAT(failure("MaxRoiPool", {square(), floats({1, 5}, {0, 0, 0, kNaN, 1})},
                      {{"pooled_shape", Dims{1, 1}}}),
              HasSubstr("a region's corner"));
}

TEST_F(Vision, HugeWindowsAndRegionsCostNoMoreThanTheImage) {
  constexpr int64_t kFar = int64_t{1} << 36;
  EXPECT_THAT(result("MaxPool", {square()},
                     {{"kernel_shape", Dims{kFar + 2, 2}}, {"pads", Dims{kFar, 0, 0, 0}}}),
              ElementsAre(4));
  Value* region = floats({1, 4}, {-1e9, -1e9, 1e9, 1e9});
  EXPECT_THAT(result("RoiAlign", {square(), region, integers({1}, {0})}, {}),
              ElementsAre(testing::DoubleNear(0, 1e-12)));
}

TEST_F(Vision, AGridMayPointAnywhere) {
  Value* grid = floats({1, 1, 3, 2}, {kInfinity, 1e30F, -kInfinity, -1, kNaN, 0});
  EXPECT_THAT(result("GridSample", {square(), grid}, {{"padding_mode", "border"}}),
              ElementsAre(4, 1, testing::IsNan()));
}

TEST_F(Vision, InterpolatedIntegersRoundAndSaturate) {
  Value* edge = input(make_tensor(DType::kU8, {4}, {0, 0, 255, 255}));
  // The filter gives -9, -27, 57.8, 197.2, 282 and 264 between the ends.
  EXPECT_THAT(result("Resize", {edge}, {{"sizes", Dims{8}}, {"mode", "cubic"}}),
              ElementsAre(0, 0, 0, 58, 197, 255, 255, 255));
}

TEST_F(Vision, NaNRanksAsInNumPy) {
  Value* x = floats({5}, {1, kNaN, -0.0F, kInfinity, 0});
  EXPECT_THAT(result("ArgMax", {x}, {}), ElementsAre(1));
  EXPECT_THAT(result("ArgMin", {x}, {}), ElementsAre(1));
  EXPECT_THAT(result("TopK", {x}, {{"k", Dims{2}}}), ElementsAre(testing::IsNan(), kInfinity));
  EXPECT_THAT(result("TopK", {x}, {{"k", Dims{4}}, {"largest", int64_t{0}}}),
              ElementsAre(0, 0, 1, kInfinity));
}

}  // namespace
}  // namespace linnet
