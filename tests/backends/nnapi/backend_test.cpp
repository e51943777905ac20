// What goes to which device, and what happens when NNAPI is old or fails.
#include <gmock/gmock.h>

#include <thread>

#include "backends/nnapi/operation.h"
#include "backends/reference/reference_backend.h"
#include "engine/compile.h"
#include "runtime/stream.h"
#include "support/test_graph.h"
#include "with_double.h"

namespace linnet::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr int kOutOfMemory = 1;
constexpr int kOpFailed = 5;
constexpr int kDeadObject = 14;

// 2,048 FLOP for each row.
void dense(TestGraph& g) {
  g.output(g.op("MatMul", {g.input({g.size("rows"), 32}), g.weights({32, 32})}));
}

void fixed_dense(TestGraph& g) {
  g.output(g.op("MatMul", {g.input({4, 32}), g.weights({32, 32})}));
}

void dilated(TestGraph& g) { g.output(g.conv(g.input({1, 4, 30}), 4, 3, 2)); }

void grouped(TestGraph& g) {
  g.output(g.op("Conv", {g.input({1, 4, 30}), g.weights({4, 2, 3})}, {{"group", int64_t{2}}}));
}

void vocoder(TestGraph& g) {
  Value* x = g.conv(g.input({1, 4, g.size("time")}), 8, 7);
  x = g.op("ConvTranspose", {g.op("LeakyRelu", {x}), g.weights({8, 4, 8}), g.weights({4})},
           {{"strides", Dims{4}}, {"pads", Dims{2, 2}}});
  x = g.op("Add", {g.conv(g.op("LeakyRelu", {x}), 4, 3, 3), x});
  g.output(g.op("Tanh", {g.conv(x, 1, 7)}));
}

std::shared_ptr<const Program> compiled(const Recipe& recipe, const Backend& backend) {
  TestGraph test;
  recipe(test);
  return compile(std::move(test.graph()), backend);
}

// Checks the results, and gives the backend of each product in each run.
std::vector<std::string> places(const Backend& backend, const Recipe& recipe,
                                const std::vector<Sizes>& runs = {{}}, double tolerance = 2e-5) {
  std::vector<std::string> names;
  for (const TraceEvent& event : expect_matches_reference(backend, recipe, runs, tolerance)) {
    if (event.flops > 0) names.push_back(event.backend);
  }
  return names;
}

struct Example {
  Example(const Recipe& recipe, const Sizes& sizes) {
    TestGraph test;
    recipe(test);
    input = test.random_inputs(sizes)[0];
    ThreadPool pool(1);
    Session reference(compiled(recipe, *make_reference_backend()), pool);
    expected = Tensor::copy_of(reference.run(inputs())[0]);
  }

  std::span<const TensorView> inputs() const { return {static_cast<const TensorView*>(&input), 1}; }

  Tensor input;
  Tensor expected;
};

class Nnapi : public WithDouble {};

TEST_F(Nnapi, SmallWorkStaysOnTheCpu) {
  const auto choosy = backend({.min_flops = 20 * 2048});
  EXPECT_THAT(places(*choosy, fixed_dense), ElementsAre("cpu"));
  EXPECT_EQ(logged("create model"), 0);
  EXPECT_THAT(places(*choosy, dense, {{{"rows", 19}}, {{"rows", 20}}, {{"rows", 1}}}),
              ElementsAre("cpu", "nnapi", "cpu"));
  EXPECT_THAT(places(*backend({.min_flops = 4 * 2048}), fixed_dense), ElementsAre("nnapi"));
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(Nnapi, OnlyConstantFloat32WeightsGoUnasked) {
  const auto recipe = [](TestGraph& g) {
    Value* x = g.input({4, 32});
    g.output(g.op("MatMul", {x, g.input({32, 32})}));
    g.output(g.op("linnet.Linear", {x, g.weights({32, 32})}, {{"storage", std::string("f16")}}));
  };
  EXPECT_THAT(places(*backend({.min_flops = 0}), recipe, {{}}, 5e-3), ElementsAre("cpu", "cpu"));
  EXPECT_THAT(places(*backend({.is_forced = true}), recipe), ElementsAre("nnapi", "nnapi"));
}

TEST_F(Nnapi, WhatASizeDependsOnKeepsAllItsBits) {
  const auto recipe = [](TestGraph& g) {
    Value* sums = g.op("MatMul", {g.input({4, 32}), g.weights({32, 32})});
    g.output(g.op("NonZero", {g.op("Relu", {sums})}));
  };
  EXPECT_THAT(places(*backend({.min_flops = 0}), recipe), ElementsAre("cpu"));
  EXPECT_THAT(places(*backend({DType::kF16, true}), recipe), ElementsAre("nnapi"));
  EXPECT_EQ(logged(" f16 "), 0);
}

TEST_F(Nnapi, SixteenBitsNeedLevel28) {
  EXPECT_THAT(places(*backend({DType::kF16, true}, 27), fixed_dense), ElementsAre("nnapi"));
  EXPECT_THAT(warnings(), HasSubstr("so f32 is used"));
  EXPECT_EQ(logged(" f16 "), 0);
  EXPECT_THAT(places(*backend({DType::kF16, true}, 28), fixed_dense, {{}}, 5e-3),
              ElementsAre("nnapi"));
  EXPECT_EQ(logged(" f16 "), 2);
  EXPECT_TRUE(fails_saying("--precision f32 or f16", [] { backend({DType::kBF16}); }));
}

TEST_F(Nnapi, AnOldLevelLeavesDilationAndGroupsToTheCpu) {
  for (const Recipe recipe : {dilated, grouped}) {
    EXPECT_THAT(places(*backend({.min_flops = 0}, 29), recipe), ElementsAre("nnapi"));
    EXPECT_THAT(places(*backend({.min_flops = 0}, 28), recipe), ElementsAre("cpu"));
  }
  EXPECT_THAT(warnings(), HasSubstr("Conv 'node0' cannot run on nnapi (NNAPI cannot dilate it)"));
  const auto forced = backend({.is_forced = true}, 27);
  EXPECT_THAT(places(*forced, dilated), ElementsAre("nnapi"));
  EXPECT_TRUE(fails_saying("Conv 'node0': NNAPI has no convolution with groups",
                           [&] { compiled(grouped, *forced); }));
}

TEST_F(Nnapi, AProductThatItLacksIsAnErrorOnlyIfForced) {
  const auto recipe = [](TestGraph& g) {
    Value* x = g.op("Cast", {g.input({3, 3})}, {{"to", onnx_code(DType::kF64)}});
    g.output(g.op("MatMul", {x, x}));
  };
  expect_matches_reference(*backend({.min_flops = 0}), recipe, {{}});
  EXPECT_TRUE(fails_saying("MatMul 'node1': NNAPI has no products of float64",
                           [&] { compiled(recipe, *backend({.is_forced = true})); }));
}

TEST_F(Nnapi, TheReferenceDeviceIsUsedOnlyIfNamed) {
  set_devices("nnapi-reference");
  EXPECT_TRUE(fails_saying("no device besides the CPU", [] { backend({}); }));
  EXPECT_EQ(nnapi::System(library(29), "nnapi-reference").describe(),
            "nnapi-reference (CPU, level 29)");
  EXPECT_TRUE(fails_saying("no device 'tpu'", [] { nnapi::System(library(29), "tpu"); }));
  EXPECT_TRUE(fails_saying("Android 10", [] { nnapi::System(library(27), "nnapi-reference"); }));
}

TEST_F(Nnapi, EachLayerGoesToTheBestDeviceThatSupportsIt) {
  set_devices("nnapi-reference,double-old-gpu,double-half-npu");
  EXPECT_THAT(places(*backend({.min_flops = 0}), fixed_dense), ElementsAre("nnapi"));
  EXPECT_EQ(logged("FULLY_CONNECTED double-old-gpu f32"), 2);
  EXPECT_THAT(places(*backend({DType::kF16, false, 0}), fixed_dense, {{}}, 5e-3),
              ElementsAre("nnapi"));
  EXPECT_EQ(logged("FULLY_CONNECTED double-half-npu f16"), 2);

  EXPECT_THAT(places(*backend({.min_flops = 0}), grouped), ElementsAre("cpu"));
  EXPECT_THAT(warnings(), HasSubstr("no NNAPI device supports this grouped_conv_2d in float32"));
  EXPECT_TRUE(fails_saying("Conv 'node0': no NNAPI device supports",
                           [] { compiled(grouped, *backend({.is_forced = true})); }));
  EXPECT_EQ(logged("nnapi-reference"), 0);
}

TEST_F(Nnapi, TheNextDeviceTakesWhatOneFailsToCompile) {
  set_devices("double-old-gpu,double-npu");
  inject("ANeuralNetworksCompilation_finish", kOpFailed, 1, 1);
  EXPECT_THAT(places(*backend({.is_forced = true}), fixed_dense), ElementsAre("nnapi"));
  EXPECT_EQ(logged("FULLY_CONNECTED double-old-gpu"), 2);
}

TEST_F(Nnapi, AnyCallMayFail) {
  const std::vector<std::pair<int, std::string>> calls = {
      {29, "Model_create"},
      {29, "Model_addOperand"},
      {29, "Model_setOperandValue"},
      {29, "Model_addOperation"},
      {29, "Model_identifyInputsAndOutputs"},
      {29, "Model_finish"},
      {29, "Model_getSupportedOperationsForDevices"},
      {29, "Compilation_createForDevices"},
      {27, "Compilation_create"},
      {29, "Compilation_finish"},
      {29, "Execution_create"},
      {29, "Execution_setInput"},
      {29, "Execution_setOutput"},
      {29, "Execution_compute"},
      {27, "Execution_startCompute"},
      {27, "Event_wait"},
  };
  for (const auto& [level, call] : calls) {
    inject("ANeuralNetworks" + call, kOutOfMemory);
    const std::string cause = call + " failed with OUT_OF_MEMORY";
    EXPECT_THAT(places(*backend({.min_flops = 0}, level), dense, {{{"rows", 5}}}),
                ElementsAre("cpu"));
    EXPECT_THAT(warnings(), HasSubstr(cause));
    const auto forced = backend({.is_forced = true}, level);
    EXPECT_TRUE(fails_saying(cause, [&] { places(*forced, dense, {{{"rows", 5}}}); }));
  }
  EXPECT_EQ(std::ranges::count(warnings(), '\n'), std::ssize(calls));
}

TEST_F(Nnapi, ManyLengthsNeedFewCompilations) {
  std::vector<Sizes> runs;
  for (int64_t rows = 1; rows < 1500; rows += 1 + rows / 4) runs.push_back({{"rows", rows}});
  EXPECT_THAT(places(*backend({.min_flops = 0}), dense, runs), Each("nnapi"));
  EXPECT_EQ(logged("create compilation"), 6);
}

TEST_F(Nnapi, AnOperationKeepsOnlyItsLatestCompilations) {
  const nnapi::Operation operation(std::make_shared<const nnapi::System>(library(29), ""), {});
  const auto prepare = [&](int64_t rows) {
    operation.prepare({{DType::kF32, {rows, 2}},
                       {DType::kF32, {3, 2}},
                       {DType::kF32, {3}},
                       {DType::kF32, {rows, 3}}});
  };
  for (int64_t rows = 2; rows <= 50; ++rows) {
    prepare(1);
    prepare(rows);
  }
  EXPECT_EQ(logged("create compilation"), 50);
  EXPECT_EQ(logged("free compilation"), 50 - int{nnapi::Operation::kMaxCompilations});
  EXPECT_TRUE(fails_saying("limit of 2 GB", [&] { prepare(int64_t{1} << 32); }));
}

TEST_F(Nnapi, SessionsOnSeveralThreadsShareAProgramThatOutlivesItsBackend) {
  const auto program = compiled(vocoder, *backend({.is_forced = true}));
  const std::vector<Example> examples = {{vocoder, {{"time", 9}}}, {vocoder, {{"time", 70}}}};
  std::vector<std::jthread> threads;
  for (size_t thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      ThreadPool pool(1);
      Session session(program, pool);
      for (size_t run = thread; run < thread + 6; ++run) {
        const Example& example = examples[run % examples.size()];
        EXPECT_LE(worst_error(session.run(example.inputs())[0], example.expected), 2e-5);
      }
    });
  }
}

class Streams : public Nnapi {
 protected:
  // Checks the pieces, and gives the backends of the convolutions that they took.
  static std::vector<std::string> stream(const Backend& backend) {
    const Example example(vocoder, {{"time", 60}});
    ThreadPool pool(1);
    Session session(compiled(vocoder, backend), pool);
    Stream stream(session);
    stream.start(example.inputs(), {});
    Trace trace;
    const Tensor joined(DType::kF32, stream.shape());
    for (int64_t rows = 1; stream.position() < stream.length(); rows += 13) {
      float* next = joined.as<float>() + stream.position();
      std::ranges::copy(stream.next(rows, {.trace = &trace}).span<float>(), next);
    }
    EXPECT_LE(worst_error(joined, example.expected), 2e-5);
    std::vector<std::string> names;
    for (const TraceEvent& event : trace.events) {
      if (event.flops > 0) names.push_back(event.backend);
    }
    EXPECT_GT(names.size(), 20);
    return names;
  }
};

TEST_F(Streams, ComputeEachPieceWhenItIsAskedFor) {
  EXPECT_THAT(stream(*backend({.is_forced = true})), Each("nnapi"));
}

TEST_F(Streams, GoOnWhenTheDriverDies) {
  inject("ANeuralNetworksExecution_compute", kDeadObject, 10);
  const std::vector<std::string> names = stream(*backend({.min_flops = 0}));
  EXPECT_EQ(names.front(), "nnapi");
  EXPECT_EQ(names.back(), "cpu");
  EXPECT_EQ(logged("injected"), 4);  // once for each layer
  EXPECT_THAT(warnings(), HasSubstr("DEAD_OBJECT"));
  EXPECT_EQ(std::ranges::count(warnings(), '\n'), 1);
}

}  // namespace
}  // namespace linnet::testing
