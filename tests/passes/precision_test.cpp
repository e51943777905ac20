#include <gmock/gmock.h>

#include <algorithm>

#include "support/test_graph.h"

namespace linnet::testing {
namespace {

using ::testing::Contains;
using ::testing::Not;

const std::vector<Sizes> kLengths = {{{"time", 1}}, {{"time", 300}}};

OpSet without_representation(std::string_view name) {
  OpSet ops = standard_ops();
  std::ranges::find(ops.all(), name, &OpDef::name)
      ->profile.preservation_classes.remove(Preservation::kRepresentation);
  return ops;
}

Value* cast(TestGraph& g, Value* x, DType dtype) {
  return g.op("Cast", {x}, {{"to", onnx_code(dtype)}});
}

void half_product(TestGraph& g) {
  Value* x = cast(g, g.input({g.size("time"), 8}), DType::kF16);
  Value* product = g.op("MatMul", {x, cast(g, g.weights({8, 8}), DType::kF16)});
  g.output(cast(g, g.op("Relu", {product}), DType::kF32));
}

TEST(WidenHalves, TheProductTakesItsActivationAsInFloat32) {
  EXPECT_THAT(optimized_ops(half_product), Not(Contains("Relu")));
  expect_cpu_matches_reference(half_product, kLengths, 1e-2);
}

TEST(WidenHalves, NeedsRepresentation) {
  const auto loops = [](const OpSet& ops) {
    return std::ranges::count(kernels_used(half_product, kLengths[1], ops), "loop");
  };
  EXPECT_GT(loops(without_representation("MatMul")), loops(standard_ops()));
}

// Codes from the whole range of uint8, so that long sums pass 2^24.
Value* codes_of(TestGraph& g, Value* reals) {
  return g.op("QuantizeLinear", {g.op("Abs", {reals}), g.number(1.0F / 512)});
}

void integer_products(TestGraph& g) {
  Value* fixed = g.op("MatMulInteger", {codes_of(g, g.input({g.size("time"), 900})),
                                        codes_of(g, g.weights({900, 20}, 1))});
  Value* unknown =
      g.op("MatMulInteger", {codes_of(g, g.input({3, 400})), codes_of(g, g.input({400, 5}))});
  Value* varying = g.op("MatMulInteger", {codes_of(g, g.input({3, g.size("time")})),
                                          codes_of(g, g.input({g.size("time"), 5}))});
  Value* conv = g.op(
      "ConvInteger",
      {codes_of(g, g.input({1, 300, g.size("time")})), codes_of(g, g.weights({16, 300, 3}, 1))},
      {{"pads", Dims{1, 1}}});
  for (Value* sums : {fixed, unknown, varying, conv}) g.output(sums);
}

TEST(LowerQuantization, IntegerProductsStayExact) {
  EXPECT_THAT(optimized_ops(integer_products), Not(Contains("MatMulInteger")));
  EXPECT_THAT(optimized_ops(integer_products), Not(Contains("ConvInteger")));
  expect_cpu_matches_reference(integer_products, kLengths, 0);
}

TEST(LowerQuantization, CodesBetweenAPairAreNeverStored) {
  const Recipe pair = [](TestGraph& g) {
    Value* codes = g.op("QuantizeLinear", {g.input({g.size("time"), 8}), g.number(0.1F)});
    g.output(g.op("DequantizeLinear", {codes, g.number(0.1F)}));
  };
  EXPECT_EQ(optimized_ops(pair).size(), 1U);
  expect_cpu_matches_reference(pair, kLengths, 0);
}

TEST(LowerQuantization, NeedsRepresentation) {
  for (const std::string op : {"QuantizeLinear", "MatMulInteger", "ConvInteger"}) {
    EXPECT_THAT(optimized_ops(integer_products, without_representation(op)), Contains(op));
  }
}

}  // namespace
}  // namespace linnet::testing
