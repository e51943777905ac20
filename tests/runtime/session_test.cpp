#include "runtime/session.h"

#include <gmock/gmock.h>

#include <thread>

#include "backends/cpu/cpu_backend.h"
#include "base/error.h"
#include "engine/compile.h"
#include "runtime/memory_plan.h"
#include "support/test_graph.h"

namespace linnet::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::shared_ptr<const Program> compile_for_cpu(const Recipe& recipe) {
  TestGraph g;
  recipe(g);
  return compile(std::move(g.graph()), *make_cpu_backend(kernels::default_isa()));
}

// A chain, a product with a run-time factor, and a size that depends on data.
void staged_model(TestGraph& g) {
  Value* x = g.input({1, 4, g.size("time")});
  Value* y = g.conv(g.op("Relu", {g.conv(x, 1100, 3)}), 4, 3);
  g.output(g.op("MatMul", {y, g.op("Transpose", {x}, {{"perm", Dims{0, 2, 1}}})}));
  g.output(g.op("NonZero", {g.op("Less", {x, g.number(0)})}));
}

Tensor signal(int64_t length) {
  std::mt19937 random(length);
  return random_tensor({1, 4, length}, random);
}

TEST(Session, WarmRunsAndShorterInputsAllocateNothing) {
  ThreadPool pool(2);
  Session session(compile_for_cpu(staged_model), pool);
  EXPECT_EQ(session.program().stages.size(), 2);
  session.run(std::vector<TensorView>{signal(900)});
  const int64_t after_first = session.allocations();
  EXPECT_GT(after_first, 0);
  for (const int64_t length : {900, 17, 400, 1, 900})
    session.run(std::vector<TensorView>{signal(length)});
  EXPECT_EQ(session.allocations(), after_first);
}

TEST(Session, ThreadsShareOneProgramAndPool) {
  const auto program = compile_for_cpu(staged_model);
  ThreadPool pool(2);
  const Tensor input = signal(120);
  const std::vector<TensorView> inputs = {input};
  const Tensor expected = Tensor::copy_of(Session(program, pool).run(inputs)[0]);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      Session session(program, pool);
      for (int run = 0; run < 5; ++run) EXPECT_EQ(worst_error(session.run(inputs)[0], expected), 0);
    });
  }
}

TEST(Session, BadShapesAreNamedAndLeaveItUsable) {
  ThreadPool pool(1);
  Session session(compile_for_cpu([](TestGraph& g) {
                    Value* x = g.input({1, 4, g.size("time")});
                    g.output(g.op("Add", {x, g.input({g.size("other")})}));
                  }),
                  pool);
  const Tensor x = signal(5);
  const auto run_with = [&](const Tensor& other) {
    session.run(std::vector<TensorView>{x, other});
  };
  EXPECT_THAT([&] { run_with(Tensor::integers({1}, {0})); },
              ThrowsMessage<Error>(HasSubstr("'input1' must be float32[other], but is int64[1]")));
  EXPECT_THAT([&] { run_with(Tensor::floats({2}, {0, 0})); },
              ThrowsMessage<Error>(HasSubstr("Add 'node0': the shapes do not broadcast")));
  EXPECT_NO_THROW(run_with(Tensor::floats({1}, {0})));
}

TEST(Session, SizesStayRightThroughManyCrops) {
  constexpr int64_t kLayers = 40;
  const Recipe wavenet = [](TestGraph& g) {
    Value* x = g.input({1, 4, g.size("time")});
    for (int64_t layer = 0; layer < kLayers; ++layer) {
      Value* y = g.op("Tanh", {g.op("Conv", {x, g.weights({4, 4, 2})})});
      x = g.slice(g.op("Add", {y, g.slice(x, 2, -y->shape[2], INT64_MAX)}), 2, 1, -1);
    }
    g.output(x);
  };
  ThreadPool pool(1);
  Session session(compile_for_cpu(wavenet), pool);
  EXPECT_EQ(session.run(std::vector<TensorView>{signal(130)})[0].shape,
            (Shape{1, 4, 130 - 3 * kLayers}));
  expect_cpu_matches_reference(wavenet, {{{"time", 121}}, {{"time", 150}}}, 1e-3);
}

TEST(MemoryPlan, TensorsShareASlotOnlyWhenTheirLivesAreApart) {
  std::mt19937 random(5);
  std::vector<Lifetime> lifetimes;
  for (size_t step = 0; step < 300; ++step) {
    lifetimes.push_back({step, step + random() % 6, static_cast<double>(random() % 1000)});
  }
  const std::vector<int> slots = assign_slots(lifetimes);
  for (size_t a = 0; a < slots.size(); ++a) {
    for (size_t b = a + 1; b < slots.size() && lifetimes[b].first <= lifetimes[a].last; ++b) {
      ASSERT_NE(slots[a], slots[b]);
    }
  }
  EXPECT_LT(*std::ranges::max_element(slots), 10);
}

}  // namespace
}  // namespace linnet::testing
