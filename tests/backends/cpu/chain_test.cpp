#include <gmock/gmock.h>

#include "support/test_graph.h"

namespace linnet::testing {
namespace {

using ::testing::Contains;

Value* upsample(TestGraph& g, Value* x, int64_t channels, int64_t stride) {
  Value* weights = g.weights({x->shape[1].evaluate({}), channels, 2 * stride}, 0.2F);
  return g.op("ConvTranspose", {g.op("LeakyRelu", {x}), weights, g.weights({channels})},
              {{"strides", Dims{stride}}, {"pads", Dims{stride / 2, stride - stride / 2}}});
}

// Two stages of a HiFi-GAN, with a speaker's vector added.
void vocoder(TestGraph& g) {
  Value* x = g.input({g.size("batch"), 6, g.size("time")});
  x = g.op("Add", {upsample(g, x, 9, 128), g.input({g.size("batch"), 9, 1})});
  for (const int64_t channels : {9, 5}) {
    if (channels == 5) x = upsample(g, x, channels, 3);
    Value* sum = nullptr;
    for (const int64_t taps : {3, 7}) {
      Value* y = x;
      for (const int64_t dilation : {int64_t{1}, taps + 2}) {
        y = g.op("Add", {g.conv(g.op("LeakyRelu", {y}), channels, taps, dilation), y});
      }
      sum = sum == nullptr ? y : g.op("Add", {sum, y});
    }
    x = g.op("Div", {sum, g.number(4)});
  }
  g.output(g.op("Tanh", {g.conv(x, 1, 7)}));
}

TEST(Chain, AVocoderRunsDepthFirst) {
  EXPECT_THAT(kernels_used(vocoder, {{"batch", 1}, {"time", 2}}), Contains("depth-first"));
  expect_cpu_matches_reference(
      vocoder,
      {{{"batch", 1}, {"time", 1}}, {{"batch", 2}, {"time", 7}}, {{"batch", 1}, {"time", 19}}},
      2e-4);
}

// Any mix of windows, rates, branches and pointwise work.
void random_chain(TestGraph& g, unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  constexpr int64_t kChannels = 6;
  Values values = {upsample(g, g.input({g.size("batch"), 2, g.size("time")}), kChannels, 512)};
  for (int step = 0; step < 7; ++step) {
    Value* x = values.back();
    const int64_t kind = below(6);
    const int64_t taps = 1 + below(6);
    if (kind == 0) {
      const int64_t stride = 2 + below(2);
      const Dims pads = {below(9), taps + below(9)};
      x = g.op("Conv", {x, g.weights({kChannels, kChannels, taps})},
               {{"strides", Dims{stride}}, {"pads", pads}});
      values = {upsample(g, x, kChannels, 2)};
    } else if (kind == 1) {
      const int64_t left = below(taps);
      values.push_back(g.op("Conv", {x, g.weights({kChannels, 1, taps})},
                            {{"group", kChannels}, {"pads", Dims{left, taps - 1 - left}}}));
    } else if (kind == 2) {
      Value* both = g.conv(x, 2 * kChannels, taps);
      values.push_back(
          g.op("Mul", {g.op("Tanh", {g.slice(both, 1, 0, kChannels)}),
                       g.op("Sigmoid", {g.slice(both, 1, kChannels, 2 * kChannels)})}));
    } else {
      Value* y = g.conv(g.op(kind == 3 ? "Relu" : "Sigmoid", {x}), kChannels, taps, 1 + below(20));
      values.push_back(g.op("Add", {y, values[below(std::ssize(values))]}));
    }
  }
  g.output(values.back());
}

TEST(Chain, RandomConvolutionalGraphs) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    const Recipe recipe = [seed](TestGraph& g) { random_chain(g, seed); };
    EXPECT_THAT(kernels_used(recipe, {{"batch", 1}, {"time", 1}}), Contains("depth-first"));
    expect_cpu_matches_reference(recipe, {{{"batch", 2}, {"time", 1}}, {{"batch", 1}, {"time", 5}}},
                                 2e-4);
  }
}

}  // namespace
}  // namespace linnet::testing
