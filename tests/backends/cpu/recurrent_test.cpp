#include <gmock/gmock.h>

#include "support/test_graph.h"

namespace linnet::testing {
namespace {

const std::vector<Sizes> kSizes = {{{"time", 1}, {"batch", 1}},
                                   {{"time", 40}, {"batch", 7}},
                                   {{"time", 9}, {"batch", 2}},
                                   {{"time", 0}, {"batch", 3}},
                                   {{"time", 3}, {"batch", 0}}};

// Sizes of the hidden state that end inside a vector, and inside a later panel.
void check_layer(std::string_view op, int64_t gates, Attributes attributes) {
  attributes.set("direction", "bidirectional");
  for (const int64_t hidden : {3, 37}) {
    const Recipe recipe = [&](TestGraph& g) {
      Value* x = g.input({g.size("time"), g.size("batch"), 5});
      Value* recurrent = hidden == 3 ? g.input({2, gates * hidden, hidden})
                                     : g.weights({2, gates * hidden, hidden}, 0.1F);
      if (hidden == 3) recurrent = g.op("Mul", {recurrent, g.number(0.2F)});
      g.output(
          g.op(op,
               {x, g.weights({2, gates * hidden, 5}), recurrent, g.weights({2, 2 * gates * hidden}),
                nullptr, g.input({2, g.size("batch"), hidden})},
               attributes));
    };
    expect_cpu_matches_reference(recipe, kSizes);
    EXPECT_THAT(kernels_used(recipe, kSizes[1]), ::testing::Contains("recurrent"));
  }
}

TEST(Recurrent, Simple) { check_layer("RNN", 1, {}); }

TEST(Recurrent, Lstm) { check_layer("LSTM", 4, {}); }

TEST(Recurrent, GruThatResetsFirst) { check_layer("GRU", 3, {}); }

TEST(Recurrent, GruThatResetsLast) { check_layer("GRU", 3, {{"linear_before_reset", int64_t{1}}}); }

}  // namespace
}  // namespace linnet::testing
