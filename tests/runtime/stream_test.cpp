// However the output is cut, its pieces must join to what the reference backend gives in one run.
#include "runtime/stream.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "base/strided.h"
#include "engine/compile.h"
#include "runtime/scheduler.h"
#include "support/test_graph.h"

namespace linnet::testing {
namespace {

// Layers on [batch, channels, time], of the kinds that vocoders are made of.
class RandomVocoder {
 public:
  RandomVocoder(TestGraph& g, unsigned seed) : g_(g), random_(seed) {
    Value* x = g.input({seed % 3 == 0 ? g.size("batch") : Dim(1), 8, g.size("time")});
    for (int step = 0; step < 9; ++step) {
      earlier_.push_back(x);
      x = next(x);
    }
    g.output(x);
  }

 private:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  static int64_t channels_of(const Value* x) { return x->shape[1].evaluate({}); }

  Value* weights(const Shape& shape, int64_t fan_in) {
    return g_.weights(shape, 1 / std::sqrt(static_cast<float>(fan_in)));
  }

  // Some are wide enough to be chained.
  int64_t width() { return std::array{4, 8, 18, 72}[below(4)]; }

  Value* convolution(Value* x, int64_t channels, int64_t stride, int64_t groups) {
    const int64_t taps = 1 + below(7);
    const int64_t dilation = 1 + below(3);
    const int64_t padding = (taps - 1) * dilation;
    const int64_t before = below(padding + 1);
    const int64_t depth = channels_of(x) / groups;
    return g_.op("Conv",
                 {x, weights({channels, depth, taps}, depth * taps), g_.weights({channels})},
                 {{"strides", Dims{stride}},
                  {"dilations", Dims{dilation}},
                  {"pads", Dims{before, padding - before}},
                  {"group", groups}});
  }

  Value* upsample(Value* x) {
    const int64_t factor = 2 + below(2);
    const Dims& shape = x->shape;
    if (++upsamplings_ > 2) return convolution(x, width(), factor, 1);
    switch (below(4)) {
      case 0:
        return g_.op("Resize", {x},
                     {{"sizes", Dims{shape[0], shape[1], shape[2] * factor}},
                      {"mode", std::string(factor == 3     ? "nearest"
                                           : below(2) != 0 ? "linear"
                                                           : "cubic")}});
      case 1: {  // a pixel shuffle
        Value* wide =
            g_.op("Transpose", {convolution(x, 4 * factor, 1, 1)}, {{"perm", Dims{0, 2, 1}}});
        Value* rows = g_.op("Reshape", {wide}, {{"shape", Dims{shape[0], shape[2] * factor, 4}}});
        return g_.op("Transpose", {rows}, {{"perm", Dims{0, 2, 1}}});
      }
      default: {
        const int64_t taps = 1 + below(2 * factor + 1);
        return g_.op("ConvTranspose", {x, weights({channels_of(x), width(), taps}, channels_of(x))},
                     {{"strides", Dims{factor}},
                      {"pads", Dims{below(taps) / 2, below(taps) / 2}},
                      {"output_padding", Dims{below(factor)}}});
      }
    }
  }

  Value* pad_or_crop(Value* x) {
    const std::string mode = std::array{"constant", "reflect", "edge"}[below(3)];
    Value* padded =
        g_.op("Pad", {x}, {{"pads", Dims{0, 0, 3 + below(4), 0, 0, 2 + below(3)}}, {"mode", mode}});
    return below(2) == 0 ? padded : g_.slice(padded, 2, below(3), -1 - below(2), 1 + below(2));
  }

  Value* across_channels(Value* x) {
    const int64_t channels = channels_of(x);
    switch (below(4)) {
      case 0:
        return g_.op("Softmax", {x}, {{"axis", int64_t{1}}});
      case 1:
        return g_.op("Concat", {x, g_.op("Sin", {x})}, {{"axis", int64_t{1}}});
      case 2: {
        Value* both = convolution(x, 2 * channels, 1, 1);
        return g_.op("Mul", {g_.op("Tanh", {g_.slice(both, 1, 0, channels)}),
                             g_.op("Sigmoid", {g_.slice(both, 1, channels, 2 * channels)})});
      }
      default: {
        Value* rows = g_.op("Transpose", {x}, {{"perm", Dims{0, 2, 1}}});
        rows = g_.op("LayerNormalization", {rows, g_.weights({channels}, 1)}, {{"epsilon", 0.1F}});
        rows = g_.op("MatMul", {rows, weights({channels, width()}, channels)});
        return g_.op("Transpose", {rows}, {{"perm", Dims{0, 2, 1}}});
      }
    }
  }

  Value* join_earlier(Value* x) {
    const auto same = std::ranges::find(earlier_, x->shape, &Value::shape);
    return g_.op("Add", {convolution(g_.op("LeakyRelu", {x}), channels_of(x), 1, 1), *same});
  }

  Value* next(Value* x) {
    switch (below(12)) {
      case 0:
        return convolution(x, width(), 1 + below(2), 1);
      case 1:
        return convolution(x, channels_of(x), 1, below(2) == 0 ? channels_of(x) : 2);
      case 2:
      case 3:
        return upsample(x);
      case 4:
        return pad_or_crop(x);
      case 5:
      case 6:
        return across_channels(x);
      case 7:
        return g_.op(
            below(2) == 0 ? "AveragePool" : "MaxPool", {x},
            {{"kernel_shape", Dims{3}}, {"strides", Dims{1 + below(2)}}, {"pads", Dims{1, 1}}});
      case 8:
        return g_.op("Add", {x, g_.op("RandomNormalLike", {x})});
      default:
        return join_earlier(x);
    }
  }

  TestGraph& g_;
  std::mt19937 random_;
  Values earlier_;
  int upsamplings_ = 0;
};

std::shared_ptr<const Program> compiled(const Recipe& recipe, const Backend& backend) {
  TestGraph g;
  recipe(g);
  return compile(std::move(g.graph()), backend);
}

Tensor join_pieces(Stream& stream, size_t axis, std::mt19937& random) {
  Tensor whole(DType::kF32, stream.shape());
  const int64_t longest = std::array{2, 9, 70}[random() % 3];
  while (stream.position() < stream.length()) {
    const int64_t offset = stream.position() * whole.shape.strides()[axis];
    const TensorView piece = stream.next(1 + static_cast<int64_t>(random() % longest), {.seed = 7});
    copy_strided(sizeof(float), piece.shape, piece.data, piece.shape.strides(),
                 whole.as<float>() + offset, whole.shape.strides());
  }
  return whole;
}

// Returns how many steps of the CPU's program are in the head.
int64_t expect_streams_exactly(const Recipe& recipe, const std::vector<Sizes>& runs) {
  const auto reference = make_reference_backend();
  const auto cpu = make_cpu_backend(kernels::default_isa());
  ThreadPool pool(2);
  Session oracle(compiled(recipe, *reference), pool);
  TestGraph shapes;
  recipe(shapes);
  std::mt19937 random(3);
  int64_t head_steps = 0;
  for (const Backend* backend : {reference.get(), cpu.get()}) {
    Session session(compiled(recipe, *backend), pool);
    Stream stream(session);
    for (const Sizes& sizes : runs) {
      SCOPED_TRACE(fmt::format("{}, time {}", backend->name(), sizes.at("time")));
      const std::vector<Tensor> inputs = shapes.random_inputs(sizes);
      const std::vector<TensorView> views(inputs.begin(), inputs.end());
      stream.start(views, {.seed = 7});
      const Tensor joined = join_pieces(stream, session.program().stream.axis, random);
      EXPECT_LT(worst_error(joined, oracle.run(views, {.seed = 7})[0]), 1e-4);
    }
    head_steps = std::ranges::count(session.program().stream.in_head, true);
  }
  return head_steps;
}

const std::vector<Sizes>& usual_runs() {
  static const std::vector<Sizes> runs = {{{"batch", 2}, {"time", 41}},
                                          {{"batch", 1}, {"time", 3}}};
  return runs;
}

TEST(Stream, RandomConvolutionalGraphsStreamExactly) {
  for (unsigned seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    const Recipe recipe = [seed](TestGraph& g) { RandomVocoder(g, seed); };
    TestGraph g;
    recipe(g);
    const auto noises = std::ranges::count_if(
        g.graph().nodes(), [](const Node* node) { return node->has(Structure::kRandom); });
    EXPECT_LE(expect_streams_exactly(recipe, usual_runs()), noises);
  }
}

// Each of these reads by position, or reads everything, and is followed by a layer that can stream.
TEST(Stream, WhatNeedsTheWholeAxisRunsFirst) {
  using Layer = std::function<Value*(TestGraph&, Value*)>;
  const std::vector<Layer> layers = {
      [](TestGraph& g, Value* x) { return g.op("Softmax", {x}, {{"axis", int64_t{2}}}); },
      [](TestGraph& g, Value* x) {
        return g.op("Sub", {x, g.op("ReduceMean", {x}, {{"axes", Dims{2}}})});
      },
      [](TestGraph& g, Value* x) { return g.op("Add", {x, g.slice(x, 2, -1, INT64_MIN, -1)}); },
      [](TestGraph& g, Value* x) { return g.op("Concat", {x, x}, {{"axis", int64_t{2}}}); },
      [](TestGraph& g, Value* x) {
        return g.op("Pad", {x}, {{"pads", Dims{0, 0, 2, 0, 0, 2}}, {"mode", std::string("wrap")}});
      },
      [](TestGraph& g, Value* x) {
        return g.op("InstanceNormalization", {x, g.weights({8}), g.weights({8})});
      },
      [](TestGraph& g, Value* x) {
        Value* rows = g.op("Transpose", {x}, {{"perm", Dims{0, 2, 1}}});
        Value* weights = g.op("Softmax", {g.op("MatMul", {rows, x})}, {{"axis", int64_t{2}}});
        return g.op("Transpose", {g.op("MatMul", {weights, rows})}, {{"perm", Dims{0, 2, 1}}});
      },
      [](TestGraph& g, Value* x) {
        return g.op("Resize", {x},
                    {{"sizes", Dims{x->shape[0], 8, x->shape[2] * 2}},
                     {"mode", std::string("linear")},
                     {"coordinate_transformation_mode", std::string("align_corners")}});
      },
  };
  for (size_t index = 0; index < layers.size(); ++index) {
    SCOPED_TRACE(index);
    const Recipe recipe = [&](TestGraph& g) {
      Value* x = g.conv(g.input({g.size("batch"), 8, g.size("time")}), 8, 3);
      g.output(g.conv(layers[index](g, x), 4, 5));
    };
    EXPECT_GT(expect_streams_exactly(recipe, usual_runs()), 0);
  }
}

TEST(Stream, AnOutputThatNeedsEverythingIsStillCutIntoPieces) {
  expect_streams_exactly(
      [](TestGraph& g) { g.output(g.op("Softmax", {g.input({2, g.size("time")})})); },
      usual_runs());
  expect_streams_exactly([](TestGraph& g) { g.output(g.input({2, g.size("time")})); },
                         usual_runs());
}

TEST(Stream, ASizeThatTurnsOutToBeOneIsBroadcast) {
  const int64_t head_steps = expect_streams_exactly(
      [](TestGraph& g) {
        Value* gain = g.op("Tanh", {g.input({1, 4, g.size("other")})});
        g.output(g.conv(g.op("Mul", {g.input({1, 4, g.size("time")}), gain}), 4, 3));
      },
      {{{"time", 30}, {"other", 1}}, {{"time", 30}, {"other", 30}}, {{"time", 1}, {"other", 30}}});
  EXPECT_EQ(head_steps, 0);
}

TEST(Stream, WideConvolutionsRoundAsInAWholeRun) {
  const Recipe recipe = [](TestGraph& g) {
    Value* x = g.input({1, 48, g.size("time")});
    for (const int64_t taps : {5, 1, 3, 7, 5})
      x = g.op("Tanh", {g.conv(x, 48, taps, 1 + taps % 3)});
    g.output(x);
  };
  ThreadPool pool(2);
  Session session(compiled(recipe, *make_cpu_backend(kernels::default_isa())), pool);
  Stream stream(session);
  std::mt19937 random(1);
  for (const int64_t length : {5, 97, 700}) {
    const Tensor input = random_tensor({1, 48, length}, random);
    const std::array<TensorView, 1> inputs = {input};
    stream.start(inputs, {});
    const Tensor joined = join_pieces(stream, 2, random);
    EXPECT_EQ(worst_error(joined, session.run(inputs)[0]), 0);
  }
}

TEST(Stream, RowsOfAProductStreamWhenItsOtherFactorIsAView) {
  const Recipe recipe = [](TestGraph& g) {
    Value* table = g.slice(g.input({1, 12, 8}), 1, 2, 8);
    Value* rows = g.op("Tanh", {g.input({1, g.size("time"), 8})});
    g.output(g.op("MatMul", {rows, g.op("Transpose", {table}, {{"perm", Dims{0, 2, 1}}})}));
  };
  EXPECT_EQ(expect_streams_exactly(recipe, usual_runs()), 0);
}

TEST(Stream, SignalsLaidOutAsImagesStream) {
  for (const bool is_column : {false, true}) {
    const auto along = [&](int64_t time, int64_t other) {
      return is_column ? Dims{time, other} : Dims{other, time};
    };
    const Recipe recipe = [&](TestGraph& g) {
      const Dim time = g.size("time");
      Value* x = g.input({g.size("batch"), 32, is_column ? time : 1, is_column ? 1 : time});
      const Dims margin = along(1, 0);
      const Attributes window = {{"kernel_shape", along(3, 1)},
                                 {"pads", Dims{margin[0], margin[1], margin[0], margin[1]}}};
      for (int layer = 0; layer < 2; ++layer) {
        const Shape shape = {32, 32, is_column ? 3 : 1, is_column ? 1 : 3};
        x = g.op("AveragePool", {g.op("Conv", {x, g.weights(shape, 0.1F)}, window)}, window);
      }
      g.output(x);
    };
    EXPECT_EQ(expect_streams_exactly(recipe, usual_runs()), 0);
  }
}

TEST(Job, ACancelLastsToTheEndOfItsTurn) {
  Job job(std::make_shared<Scheduler>(1));
  {
    const Job::Turn turn(job);
    job.cancel();
    job.resume();
    EXPECT_THROW(job.checkpoint(), Cancelled);
  }
  const Job::Turn turn(job);
  EXPECT_NO_THROW(job.checkpoint());
}

TEST(Job, LowerPrioritiesLeaveAllTheCoresToAModelRun) {
  const auto scheduler = std::make_shared<Scheduler>(2);
  Job urgent(scheduler);
  Job batch(scheduler);
  batch.set_urgency({Priority::kBatch});
  std::atomic<bool> batch_ran = false;
  std::jthread other;
  {
    const Job::Turn turn(urgent);
    other = std::jthread([&] {
      const Job::Turn later(batch);
      batch_ran = true;
    });
    while (scheduler->waiting() == 0 && !batch_ran) std::this_thread::yield();
    EXPECT_FALSE(batch_ran);
  }
  other.join();
  EXPECT_TRUE(batch_ran);
}

TEST(Stream, MemoryAndWorkFollowThePiecesAndNotTheLength) {
  ThreadPool pool(1);
  Session session(compiled(
                      [](TestGraph& g) {
                        Value* x = g.input({1, 4, g.size("time")});
                        for (int64_t layer = 0; layer < 4; ++layer) x = g.conv(x, 4, 5, 1 + layer);
                        g.output(x);
                      },
                      *make_cpu_backend(kernels::default_isa())),
                  pool);
  std::mt19937 random(1);

  const Tensor input = random_tensor({1, 4, 5000}, random);
  Trace whole;
  session.run(std::array<TensorView, 1>{input}, {.trace = &whole});

  Stream stream(session);
  Trace pieces;
  stream.start(std::array<TensorView, 1>{input}, {.trace = &pieces});
  for (int piece = 0; piece < 4; ++piece) stream.next(16, {.trace = &pieces});
  const int64_t allocations = stream.allocations();
  while (stream.position() < stream.length()) stream.next(16, {.trace = &pieces});
  EXPECT_EQ(stream.allocations(), allocations);

  const auto flops = [](const Trace& trace) {
    double total = 0;
    for (const TraceEvent& event : trace.events) total += event.flops;
    return total;
  };
  EXPECT_NEAR(flops(pieces) / flops(whole), 1, 1e-9);
}

}  // namespace
}  // namespace linnet::testing
