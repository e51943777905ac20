#include <gmock/gmock.h>

#include "support/test_graph.h"

namespace linnet::testing {
namespace {

struct Layer {
  int64_t heads = 6;
  int64_t key_heads = 2;
  int64_t depth = 16;
  DType cache_type = DType::kF32;
  bool is_packed = true;
  bool turns = true;
  int64_t window = 0;

  void operator()(TestGraph& g) const {
    const Dim length = g.size("length");
    const Dim past = g.input({g.size("past"), 1})->shape[0];
    const auto rows = [&](int64_t count) { return g.input({1, length, count * depth}); };
    Values inputs = {rows(is_packed ? heads + 2 * key_heads : heads)};
    for (int i = 0; i < 2; ++i) inputs.push_back(is_packed ? nullptr : rows(key_heads));
    // A copy, so that each run starts from the same cache.
    Value* cache = g.op("Cast", {g.op("Neg", {g.input({3, key_heads, 330, depth})})},
                        {{"to", onnx_code(cache_type)}});
    inputs.push_back(cache);
    if (turns) {
      Value* angles = g.input({length, depth / 2});
      inputs.insert(inputs.end(), {g.op("Cos", {angles}), g.op("Sin", {angles})});
    }
    Attributes attributes = {{"past", Dims{past}}, {"scale", 0.2F}, {"slot", int64_t{1}}};
    if (window > 0) attributes.set("window", window);
    g.output(g.op("linnet.CachedAttention", inputs, attributes));
    g.output(cache);
  }
};

const std::vector<Sizes> kSteps = {{{"past", 0}, {"length", 1}},
                                   {{"past", 300}, {"length", 1}},
                                   {{"past", 127}, {"length", 1}},
                                   {{"past", 3}, {"length", 2}},
                                   {{"past", 60}, {"length", 70}}};

TEST(CachedAttention, MatchesItsLoopAndWritesOnlyTheNewPositions) {
  EXPECT_THAT(kernels_used(Layer(), kSteps[1]), ::testing::Contains("online softmax"));
  expect_cpu_matches_reference(Layer(), kSteps);
  expect_cpu_matches_reference(Layer{.depth = 10, .is_packed = false, .window = 5}, kSteps);
  expect_cpu_matches_reference(
      Layer{.heads = 1, .key_heads = 1, .depth = 80, .turns = false, .window = 200}, kSteps);
}

// An element on the edge between two halves may go either way.
TEST(CachedAttention, KeepsHalves) {
  for (const int64_t depth : {6, 64}) {
    expect_cpu_matches_reference(Layer{.heads = 4, .depth = depth, .cache_type = DType::kF16},
                                 kSteps, 5e-3);
  }
}

}  // namespace
}  // namespace linnet::testing
