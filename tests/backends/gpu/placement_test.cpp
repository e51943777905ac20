#include <gmock/gmock.h>

#include "backends/gpu/devices.h"
#include "backends/gpu/min_cut.h"
#include "base/error.h"
#include "base/log.h"
#include "support/test_graph.h"

namespace linnet::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// The operators that ran on the device.
std::vector<std::string> on_device(const Backend& backend, const Recipe& recipe) {
  std::vector<std::string> ops;
  for (const TraceEvent& event : expect_matches_reference(backend, recipe, {{}})) {
    if (event.backend == backend.name() && event.kernel != "none") ops.push_back(event.op);
  }
  return ops;
}

class Warnings {
 public:
  Warnings() {
    set_log_sink([this](LogLevel /*level*/, const std::string& text) { texts.push_back(text); });
  }
  ~Warnings() { set_log_sink({}); }
  Warnings(const Warnings&) = delete;
  Warnings& operator=(const Warnings&) = delete;

  std::vector<std::string> texts;
};

void small_product(TestGraph& g) {
  g.output(g.op("MatMul", {g.input({4, 64}), g.weights({64, 200})}));
}

TEST(MinCut, IsAsCheapAsTheBestOfAllCuts) {
  constexpr int kVertices = 8;
  std::mt19937 random(5);
  for (int trial = 0; trial < 200; ++trial) {
    gpu::MinCut cut;
    while (cut.add_vertex() < kVertices - 1) {
    }
    std::vector<std::array<int, 3>> edges(random() % 30);
    for (auto& [from, to, cost] : edges) {
      from = static_cast<int>(random() % kVertices);
      to = static_cast<int>(random() % kVertices);
      cost = static_cast<int>(random() % 10);
      cut.add_edge(from, to, cost);
    }
    const auto cost_of = [&](const auto& has_source) {
      int total = 0;
      for (const auto& [from, to, cost] : edges)
        total += has_source(from) && !has_source(to) ? cost : 0;
      return total;
    };
    int best = INT_MAX;
    for (int sides = 1; sides < 1 << kVertices; sides += 4)
      best = std::min(best, cost_of([&](int vertex) { return (sides >> vertex) % 2 == 1; }));
    const std::vector<bool> found = cut.solve();
    EXPECT_EQ(cost_of([&](int vertex) -> bool { return found[vertex]; }), best);
  }
}

TEST(Placement, LeavesSmallWorkOnTheHostUnlessItIsForced) {
  const auto device = gpu::open_device("vulkan");
  EXPECT_THAT(on_device(*backend_on(device, {}), small_product), ElementsAre());
  EXPECT_THAT(on_device(*backend_on(device, {.demand = gpu::Demand::kProducts}), small_product),
              ElementsAre("Upload", "MatMul", "Download"));
}

TEST(Placement, KeepsCheapNodesBetweenHeavyOnesOnTheDevice) {
  const Recipe recipe = [](TestGraph& g) {
    Value* x = g.op("MatMul", {g.input({128, 384}), g.weights({384, 384}, 0.05F)});
    g.output(g.op("MatMul", {g.op("LogSoftmax", {x}), g.weights({384, 384})}));
  };
  EXPECT_THAT(on_device(*backend_on(gpu::open_device("vulkan"), {}), recipe),
              ElementsAre("Upload", "MatMul", "LogSoftmax", "MatMul", "Download"));
}

TEST(Placement, TakesSizesThatSomeValuesOfTheSymbolsWouldBreak) {
  const Recipe recipe = [](TestGraph& g) {
    const Dim rows = g.size("n");
    Value* x = g.op("Reshape", {g.input({rows, 6})}, {{"shape", Dims{floor_div(rows, 2), -1}}});
    g.output(g.op("MatMul", {x, g.op("Transpose", {x})}));
  };
  const auto backend = backend_on(gpu::open_device("vulkan"), {.demand = gpu::Demand::kProducts});
  expect_matches_reference(*backend, recipe, {{{"n", 8}}});
}

TEST(Limits, WeightsPastOneBufferAreSplit) {
  const auto device = std::make_shared<Disguised>("vulkan");
  device->claimed.max_buffer_bytes = 20'000;
  EXPECT_THAT(on_device(*backend_on(device), small_product), Contains("MatMul"));
}

TEST(Limits, ANodePastThemRunsOnTheHostWithAWarning) {
  const auto device = std::make_shared<Disguised>("vulkan");
  device->claimed.max_buffer_bytes = 2000;
  const Warnings warnings;
  EXPECT_THAT(on_device(*backend_on(device), small_product), ElementsAre());
  EXPECT_THAT(warnings.texts, ElementsAre(HasSubstr("3200 bytes is past the limit of 2000")));
  EXPECT_THAT(
      [&] { on_device(*backend_on(device, {.demand = gpu::Demand::kProducts}), small_product); },
      ThrowsMessage<Error>(HasSubstr("cannot run on vulkan")));
}

TEST(Limits, ARunPastThemFailsAsHardware) {
  const auto device = std::make_shared<Disguised>("vulkan");
  device->claimed.max_buffer_bytes = 1 << 20;
  device->claimed.max_iterations = 1000;
  const Recipe sum = [](TestGraph& g) { g.output(g.op("ReduceSum", {g.input({g.size("n")})})); };
  for (const auto& [length, cause] :
       {std::pair(200'000, "its loops are longer"), {300'000, "for one buffer"}}) {
    try {
      expect_matches_reference(*backend_on(device), sum, {{{"n", length}}});
      ADD_FAILURE() << length;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::kHardware);
      EXPECT_THAT(error.what(), HasSubstr(cause));
    }
  }
}

TEST(Limits, ALostDeviceFailsTheRun) {
  struct Failing : Disguised {
    using Disguised::Disguised;
    std::unique_ptr<gpu::Queue> open_queue() override {
      if (queues++ > 0) fail(ErrorCode::kHardware, "the device is lost");
      return Disguised::open_queue();  // for the weights
    }
    int queues = 0;
  };
  const auto backend = backend_on(std::make_shared<Failing>("vulkan"));
  EXPECT_THAT([&] { on_device(*backend, small_product); },
              ThrowsMessage<Error>(HasSubstr("is lost")));
}

// Most devices allow 65,535 groups along one axis.
TEST(Limits, GroupsPastOneAxisGoOnAlongAnother) {
  const Recipe recipe = [](TestGraph& g) {
    g.output(g.op("Add", {g.input({3001, 1}), g.input({2999})}));
  };
  EXPECT_THAT(on_device(*backend_on(gpu::open_device("vulkan")), recipe), Contains("Add"));
}

TEST(Pipelines, ANewLengthCompilesNothing) {
  struct Counting : Disguised {
    using Disguised::Disguised;
    std::unique_ptr<gpu::Pipeline> compile(const gpu::Shader& shader,
                                           const gpu::KernelCache* cache) override {
      ++compiled;
      return Disguised::compile(shader, cache);
    }
    std::atomic<int> compiled = 0;
  };
  const Recipe recipe = [](TestGraph& g) {
    g.output(g.op("Softmax", {g.conv(g.input({1, 8, g.size("n")}), 8, 3)}));
  };
  const auto device = std::make_shared<Counting>("vulkan");
  device->claimed.kind = gpu::Kind::kDiscrete;
  const auto backend = backend_on(device);
  expect_matches_reference(*backend, recipe, {});
  const int at_load = device->compiled;
  expect_matches_reference(*backend, recipe, {{{"n", 1}}, {{"n", 90}}, {{"n", 5000}}}, 1e-4);
  EXPECT_GT(at_load, 0);
  EXPECT_EQ(device->compiled, at_load);
}

}  // namespace
}  // namespace linnet::testing
