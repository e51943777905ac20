#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "support/test_graph.h"

namespace linnet::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;

constexpr float kLowest = std::numeric_limits<float>::lowest();
constexpr float kHidden = -std::numeric_limits<float>::infinity();
constexpr std::string_view kAttention = "ScaledDotProductAttention";

const std::vector<Sizes> kLengths = {{{"queries", 1}, {"keys", 1}},
                                     {{"queries", 1}, {"keys", 200}},
                                     {{"queries", 21}, {"keys", 5}},
                                     {{"queries", 115}, {"keys", 197}}};

// As a projection gives them, [batch, length, heads, size], and transposed.
Value* heads(TestGraph& g, const std::string& length, int64_t count, int64_t size,
             Dims order = {0, 2, 1, 3}) {
  return g.op("Transpose", {g.input({2, g.size(length), count, size})},
              {{"perm", std::move(order)}});
}

// True below a diagonal, and so false for whole blocks of keys and for all of the first queries'.
Value* triangle(TestGraph& g) {
  Value* ones =
      g.op("Exp", {g.op("Mul", {g.input({g.size("queries"), g.size("keys")}), g.number(0)})});
  return g.op("Greater",
              {g.op("Trilu", {ones, g.op("Cast", {g.number(-2)}, {{"to", onnx_code(DType::kI64)}})},
                    {{"upper", int64_t{0}}}),
               g.number(0)});
}

// `adjust` takes the scores to the softmax's input.
Recipe spelled(const std::function<Value*(TestGraph&, Value*)>& adjust, bool guarded = false) {
  return [=](TestGraph& g) {
    Value* queries = g.op("Mul", {heads(g, "queries", 2, 10), g.number(0.5F)});
    Value* scores = g.op("MatMul", {queries, heads(g, "keys", 2, 10, {0, 2, 3, 1})});
    Value* weights = g.op("Softmax", {adjust(g, scores)});
    if (guarded) weights = g.op("Where", {g.op("IsNaN", {weights}), g.number(0), weights});
    g.output(g.op("Transpose", {g.op("MatMul", {weights, heads(g, "keys", 2, 7)})},
                  {{"perm", Dims{0, 2, 1, 3}}}));
  };
}

Value* scaled(TestGraph& g, Value* scores) { return g.op("Div", {scores, g.number(3)}); }

void expect_tiled(const Recipe& recipe) {
  EXPECT_THAT(kernels_used(recipe, kLengths[2]), Contains("online softmax"));
  expect_cpu_matches_reference(recipe, kLengths);
}

TEST(Attention, ReadsItsHeadsInPlace) {
  EXPECT_THAT(optimized_ops(spelled(scaled)), ElementsAre(kAttention));
  expect_tiled(spelled(scaled));
}

TEST(Attention, MasksOfEveryShape) {
  for (int variant = 0; variant < 3; ++variant) {
    expect_tiled(spelled([=](TestGraph& g, Value* scores) {
      const Dim queries = g.size("queries");
      const Dim keys = g.size("keys");
      const std::array<Dims, 3> shapes = {{{2, 1, 1, keys}, {2, queries, keys}, {queries, 1}}};
      return scaled(g, g.op("Add", {g.input(shapes[variant]), scores}));
    }));
  }
}

// Where no key is visible, the answer is NaN, zero or the plain mean, as the graph has it.
TEST(Attention, HiddenKeysAndQueriesThatSeeNothing) {
  for (const float low : {kHidden, kLowest}) {
    const auto added = [=](TestGraph& g, Value* scores) {
      return g.op("Add", {scores, g.op("Where", {triangle(g), g.number(0), g.number(low)})});
    };
    expect_tiled(spelled(added));
    expect_tiled(spelled(added, true));
    expect_tiled(spelled([=](TestGraph& g, Value* scores) {
      return g.op("Where", {triangle(g), scores, g.number(low)});
    }));
  }
}

TEST(Attention, HiddenKeysMayHoldAnything) {
  const Recipe recipe = [](TestGraph& g) {
    Value* seen = g.op("Greater", {g.input({g.size("keys")}), g.number(-1)});
    Value* keys = g.op("Where", {seen, g.input({6, g.size("keys")}), g.number(std::nanf(""))});
    Value* scores = g.op("MatMul", {g.input({g.size("queries"), 6}), keys});
    Value* weights = g.op("Softmax", {g.op("Where", {seen, scores, g.number(kHidden)})});
    g.output(g.op("MatMul", {weights, g.input({g.size("keys"), 5})}));
  };
  expect_tiled(recipe);
  expect_cpu_matches_reference(recipe, {{{"queries", 3}, {"keys", 0}}});
}

TEST(Attention, ScoresFarApart) {
  expect_cpu_matches_reference(
      spelled([](TestGraph& g, Value* scores) { return g.op("Mul", {scores, g.number(40)}); }),
      kLengths, 3e-4);
}

TEST(Attention, WindowsAndGroupedHeads) {
  for (const int64_t zeroed : {0, 1}) {
    for (const Dims& window : {Dims{-1000, 1}, Dims{-40, -3}, Dims{5, 1000}}) {
      expect_tiled([&](TestGraph& g) {
        g.output(g.op(kAttention,
                      {heads(g, "queries", 4, 8), heads(g, "keys", 2, 8), heads(g, "keys", 2, 3)},
                      {{"scale", 0.4F}, {"window", window}, {"zero_masked_rows", zeroed}}));
      });
    }
  }
}

TEST(Attention, PlainAndBroadcastMatrices) {
  for (const Dims& batch : {Dims{}, Dims{3}}) {
    expect_tiled([&](TestGraph& g) {
      Dims shape = batch;
      shape.insert(shape.end(), {g.size("queries"), 6});
      Value* weights =
          g.op("Softmax", {g.op("MatMul", {g.input(shape), g.input({6, g.size("keys")})})});
      g.output(g.op("Tanh", {g.op("MatMul", {weights, g.input({g.size("keys"), 5})})}));
    });
  }
}

TEST(Attention, ScoresThatAreAlsoAnOutputAreStored) {
  const Recipe recipe = spelled([](TestGraph& g, Value* scores) {
    g.output(scores);
    return scores;
  });
  EXPECT_THAT(optimized_ops(recipe), Not(Contains(kAttention)));
  expect_cpu_matches_reference(recipe, kLengths);
}

TEST(Attention, NeedsASoftmaxThatMayBeRescaled) {
  for (const Preservation needed : {Preservation::kRescaling, Preservation::kSummaryState}) {
    EXPECT_THAT(optimized_ops(spelled(scaled), without("Softmax", needed)),
                Not(Contains(kAttention)));
  }
}

}  // namespace
}  // namespace linnet::testing
