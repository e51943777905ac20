#include "linnet/cpp/model.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <future>
#include <set>
#include <thread>

#include "expect_error.h"
#include "support/onnx_writer.h"

namespace linnet {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr linnet_status kInvalid = LINNET_ERROR_INVALID_ARGUMENT;

// sum = a + b, and same = a.
std::string sum_file() {
  return test::model(
      test::input("a", test::kFloat, {"n", 2}) + test::input("b", test::kFloat, {"n", 2}) +
      test::node("Add", {"a", "b"}, {"sum"}) + test::node("Identity", {"a"}, {"same"}) +
      test::output("sum") + test::output("same"));
}

Model load(const std::string& file, const ModelOptions& options = {}) {
  return Model::load_memory(file.data(), file.size(), options);
}

class Models : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(linnet_live_handle_count(), handles_); }

  Model model_ = load(sum_file());
  Session session_{model_};
  Tensor a_ = Tensor::from({1, 2}, {1, 2});
  Tensor b_ = Tensor::from({1, 2}, {10, 20});
  size_t handles_ = linnet_live_handle_count();
};

TEST_F(Models, DescribeTheirPorts) {
  const std::vector<Port> inputs = model_.inputs();
  ASSERT_EQ(inputs.size(), 2);
  EXPECT_EQ(inputs[1].name, "b");
  EXPECT_EQ(inputs[1].dtype, LINNET_DTYPE_F32);
  EXPECT_THAT(inputs[1].shape, ElementsAre(-1, 2));
  EXPECT_THAT(inputs[1].size_names, ElementsAre("n", ""));
  EXPECT_EQ(model_.outputs().at(0).name, "sum");
  linnet_port port = LINNET_PORT_INIT;
  EXPECT_TRUE(invalid(linnet_model_get_output(model_.get(), 2, &port), "number of outputs is 2"));
}

TEST_F(Models, OutputsOutliveLaterRunsAndEverythingElse) {
  Model model = load(sum_file());
  Session session(model);
  model.reset();
  const auto first = session.run({{"b", b_}, {"a", a_}});
  const auto second = session.run({{"a", b_}, {"b", b_}}, {"same", "sum"});
  session.reset();
  a_.fill(0);
  EXPECT_THAT(first[0].to_vector(), ElementsAre(11, 22));
  EXPECT_THAT(first[1].to_vector(), ElementsAre(1, 2));
  EXPECT_THAT(second[1].to_vector(), ElementsAre(20, 40));
}

TEST_F(Models, RunIntoTheirOwnInputs) {
  session_.run_into({{"a", a_}, {"b", b_}}, {{"sum", a_}, {"same", b_}});
  EXPECT_THAT(a_.to_vector(), ElementsAre(11, 22));
  EXPECT_THAT(b_.to_vector(), ElementsAre(1, 2));
}

TEST_F(Models, WriteNoTargetIfOneHasTheWrongShape) {
  const Tensor wrong = Tensor::zeros(LINNET_DTYPE_F32, {3});
  EXPECT_TRUE(
      throws([&] { session_.run_into({{"a", a_}, {"b", b_}}, {{"sum", a_}, {"same", wrong}}); },
             kInvalid, "the output 'same'"));
  EXPECT_THAT(a_.to_vector(), ElementsAre(1, 2));
}

TEST_F(Models, RefuseBadRunsAndThenWork) {
  const Tensor integers = Tensor::zeros(LINNET_DTYPE_I64, {1, 2});
  EXPECT_TRUE(throws([&] { session_.run({{"a", a_}}); }, kInvalid, "missing"));
  EXPECT_TRUE(throws([&] { session_.run({{"a", a_}, {"c", b_}}); }, kInvalid, "no input 'c'"));
  EXPECT_TRUE(throws([&] { session_.run({{"a", a_}, {"b", integers}}); }, kInvalid, "int64"));
  EXPECT_TRUE(throws([&] { session_.run({{"a", a_}, {"b", Tensor()}}); }, kInvalid, "'b' is null"));
  EXPECT_TRUE(throws([&] { session_.run({}, {"total"}); }, kInvalid, "are 'sum', 'same'"));
  linnet_tensor* output = a_.get();
  EXPECT_TRUE(
      invalid(linnet_session_run(session_.get(), nullptr, 0, nullptr, 1, &output), "has 2"));
  EXPECT_EQ(output, nullptr);
  EXPECT_THAT(session_.run({{"a", a_}, {"b", b_}})[0].to_vector(), ElementsAre(11, 22));
}

TEST_F(Models, HandlesAreChecked) {
  linnet_session* stale = Session(model_).get();
  const Session newer(model_);
  EXPECT_TRUE(invalid(linnet_session_set_seed(stale, 1), "'session' has been destroyed"));
  EXPECT_TRUE(invalid(linnet_session_destroy(stale), "has been destroyed"));
  EXPECT_TRUE(invalid(linnet_session_set_seed(nullptr, 1), "'session' is null"));
  EXPECT_TRUE(invalid(linnet_session_destroy(reinterpret_cast<linnet_session*>(model_.get())),
                      "of the kind 'model', not 'session'"));
  EXPECT_EQ(linnet_session_destroy(nullptr), LINNET_OK);
}

TEST_F(Models, OptionsMayBeOlderOrNewer) {
  struct {
    ModelOptions known;
    uint64_t future = 0;
  } options;
  options.known.device = "reference";
  options.known.threads = -5;
  options.known.struct_size = offsetof(linnet_model_options, no_fallback);
  EXPECT_EQ(load(sum_file(), options.known).device(), "reference");

  options.known.threads = 3;
  options.known.struct_size = sizeof options;
  EXPECT_EQ(load(sum_file(), options.known).device(), "reference");
  options.future = 1;
  const auto attempt = [&] { load(sum_file(), options.known); };
  EXPECT_TRUE(throws(attempt, LINNET_ERROR_NOT_IMPLEMENTED, "newer than Linnet"));
  options.known.struct_size = 0;
  EXPECT_TRUE(throws(attempt, kInvalid, "struct_size of 0"));
}

TEST_F(Models, ResultsMayBeOlderOrNewer) {
  struct {
    linnet_model_info known = LINNET_MODEL_INFO_INIT;
    uint64_t future = 7;
  } info;
  info.known.struct_size = offsetof(linnet_model_info, output_count);
  info.known.output_count = 99;
  check(linnet_model_get_info(model_.get(), &info.known));
  EXPECT_EQ(info.known.input_count, 2);
  EXPECT_EQ(info.known.output_count, 99);
  info.known.struct_size = sizeof info;
  check(linnet_model_get_info(model_.get(), &info.known));
  EXPECT_EQ(info.known.output_count, 2);
  EXPECT_EQ(info.future, 0);
}

TEST_F(Models, AnAbsentDeviceWarnsOrFails) {
  const std::vector<linnet_device_info> all = devices();
  const auto absent = std::ranges::find(all, false, &linnet_device_info::is_available);
  ASSERT_NE(absent, all.end());
  ModelOptions options;
  options.device = absent->name;
  std::string warning;
  set_log_callback([&](linnet_log_level, std::string_view text) { warning = text; });
  EXPECT_EQ(load(sum_file(), options).device(), "cpu");
  set_log_callback(nullptr);
  EXPECT_THAT(warning, HasSubstr(absent->detail));
  options.no_fallback = true;
  EXPECT_TRUE(throws([&] { load(sum_file(), options); }, LINNET_ERROR_HARDWARE, absent->name));
}

TEST_F(Models, BadFilesHaveTheirCodes) {
  EXPECT_TRUE(throws([] { Model::load_file("/no/such.onnx"); }, LINNET_ERROR_IO, "/no/such.onnx"));
  EXPECT_TRUE(throws([] { load(sum_file().substr(0, 40)); }, LINNET_ERROR_MODEL, "in memory"));
  EXPECT_TRUE(throws([] { Model::load_memory(nullptr, 0); }, LINNET_ERROR_MODEL, "empty"));
  EXPECT_TRUE(throws([] { Model::load_memory(nullptr, 5); }, kInvalid, "'data' is null"));
  const std::string odd = test::model(test::node("Odd", {}, {"y"}) + test::output("y"));
  EXPECT_TRUE(throws([&] { load(odd); }, LINNET_ERROR_NOT_IMPLEMENTED, "Odd"));
}

TEST_F(Models, BorrowedBytesAreHeldUntilTheLastSessionGoes) {
  auto file = std::make_shared<std::string>(sum_file());
  Session session(Model::load_borrowed(file->data(), file->size(), file));
  EXPECT_EQ(file.use_count(), 2);
  session.reset();
  EXPECT_EQ(file.use_count(), 1);
  EXPECT_THROW(Model::load_borrowed(file->data(), 40, file), Error);
  EXPECT_EQ(file.use_count(), 1);
}

TEST_F(Models, TheSeedDecidesTheNoise) {
  const Model noise =
      load(test::model(test::node("RandomNormal", {}, {"y"}, test::ints_attribute("shape", {8})) +
                       test::output("y")));
  SessionOptions options;
  options.seed = 5;
  const std::vector<float> five = Session(noise, options).run({})[0].to_vector();
  Session session(noise);
  EXPECT_NE(session.run({})[0].to_vector(), five);
  session.set_seed(5);
  EXPECT_EQ(session.run({})[0].to_vector(), five);
}

TEST_F(Models, AWarmRunIntoTensorsAllocatesNothing) {
  const Allocator pool = Allocator::pool(1 << 16);
  SessionOptions options;
  options.allocator = pool.get();
  Session session(model_, options);
  session.run_into({{"a", a_}, {"b", b_}}, {{"sum", a_}});
  const uint64_t allocations = pool.statistics().allocations;
  EXPECT_GT(allocations, 0);
  session.run_into({{"a", a_}, {"b", b_}}, {{"sum", a_}});
  EXPECT_EQ(pool.statistics().allocations, allocations);

  // There is room to compute, and for the first output alone.
  const Tensor large = Tensor::zeros(LINNET_DTYPE_F32, {3000, 2});
  EXPECT_TRUE(
      throws([&] { session.run({{"a", large}, {"b", large}}); }, LINNET_ERROR_OUT_OF_MEMORY, ""));
  session.reset();
  EXPECT_EQ(pool.statistics().bytes_in_use, 0);
}

TEST_F(Models, ABusySessionRefusesOtherCallsAndOutlivesItsHandle) {
  linnet_session* handle = nullptr;
  std::vector<linnet_status> statuses;
  const auto allocate = [&](size_t bytes, size_t alignment) {
    if (statuses.empty()) {
      statuses.push_back(linnet_session_set_seed(handle, 1));
      std::thread([&] { statuses.push_back(linnet_session_set_seed(handle, 1)); }).join();
      statuses.push_back(linnet_session_destroy(handle));
    }
    return std::aligned_alloc(alignment, bytes);
  };
  const Allocator allocator =
      Allocator::custom(allocate, [](void* memory, size_t) { std::free(memory); });
  SessionOptions options;
  options.allocator = allocator.get();
  Session session(model_, options);
  handle = session.get();
  EXPECT_THAT(session.run({{"a", a_}, {"b", b_}})[0].to_vector(), ElementsAre(11, 22));
  EXPECT_THAT(statuses, ElementsAre(kInvalid, kInvalid, LINNET_OK));
}

TEST_F(Models, CancellingLastsUntilResumed) {
  session_.cancel();
  EXPECT_TRUE(throws([&] { session_.run({{"a", a_}, {"b", b_}}); }, LINNET_CANCELLED, "cancelled"));
  session_.resume();
  session_.set_urgency(LINNET_PRIORITY_BATCH, 0);
  EXPECT_THAT(session_.run({{"a", a_}, {"b", b_}})[0].to_vector(), ElementsAre(11, 22));
  EXPECT_TRUE(
      throws([&] { session_.set_urgency(static_cast<linnet_priority>(9)); }, kInvalid, "9"));
}

TEST_F(Models, AnotherThreadCancelsAnEndlessLoop) {
  constexpr int kBool = 9;
  const std::string body = test::input("i", test::kInt64, {}) + test::input("go", kBool, {}) +
                           test::input("x", test::kFloat, {"n", 2}) +
                           test::node("Identity", {"go"}, {"on"}) +
                           test::node("Neg", {"x"}, {"y"}) + test::output("on") + test::output("y");
  Session session(load(test::model(
      test::input("a", test::kFloat, {"n", 2}) + test::input("count", test::kInt64, {}) +
      test::node("Loop", {"count", "", "a"}, {"b"}, test::graph_attribute("body", body)) +
      test::output("b"))));
  const Tensor count = Tensor::from<int64_t>({}, {INT64_MAX});
  std::thread runner([&] {
    const auto run = [&] { session.run({{"a", a_}, {"count", count}}); };
    while (throws(run, kInvalid, "in use")) continue;
    EXPECT_EQ(linnet_last_error(), LINNET_CANCELLED) << linnet_last_error_message();
  });
  while (linnet_session_set_seed(session.get(), 0) == LINNET_OK) std::this_thread::yield();
  session.cancel();
  runner.join();
}

TEST_F(Models, StreamTheirFirstOutput) {
  const Tensor x = Tensor::from({5, 2}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  EXPECT_TRUE(throws([&] { session_.read_stream(1); }, kInvalid, "no stream"));
  const linnet_output_stream_info info = session_.start_stream({{"a", x}, {"b", x}});
  x.fill(-1);
  EXPECT_EQ(info.axis, 0);
  EXPECT_EQ(info.length, 5);
  EXPECT_TRUE(throws([&] { session_.read_stream(0); }, kInvalid, "at least 1"));
  EXPECT_THAT(session_.read_stream(2).to_vector(), ElementsAre(0, 2, 4, 6));
  EXPECT_THAT(session_.read_stream(INT64_MAX).to_vector(), ElementsAre(8, 10, 12, 14, 16, 18));
  EXPECT_FALSE(session_.read_stream(1));

  session_.start_stream({{"a", x}, {"b", x}});
  session_.run({{"a", a_}, {"b", b_}});
  EXPECT_TRUE(throws([&] { session_.read_stream(1); }, kInvalid, "no stream"));
}

TEST_F(Models, EightThreadsShareOne) {
  // y = Relu(x W), where W moves each column one to the right. It is large enough to be split.
  constexpr int kWidth = 128;
  std::vector<float> weights(size_t{kWidth} * kWidth);
  for (int row = 0; row < kWidth; ++row) weights[row * kWidth + (row + 1) % kWidth] = 1;
  const std::string w = test::tensor("w", test::kFloat, {kWidth, kWidth}) +
                        test::bytes_field(9, test::bytes_of(weights));
  const Profiler profiler = Profiler::create();
  const Allocator pool = Allocator::pool(64 << 20);
  ModelOptions options;
  options.threads = 4;
  options.allocator = pool.get();
  const Model model =
      load(test::model(test::input("x", test::kFloat, {"n", kWidth}) + test::initializer(w) +
                       test::node("MatMul", {"x", "w"}, {"p"}) + test::node("Relu", {"p"}, {"y"}) +
                       test::output("y")),
           options);

  const auto work = [&](int thread) {
    Session session(model);
    session.set_profiler(profiler);
    for (int round = 0; round < 6; ++round) {
      const int rows = 1 + 50 * round + thread;
      std::vector<float> x(static_cast<size_t>(rows) * kWidth);
      std::vector<float> expected(x.size());
      for (size_t at = 0; at < x.size(); ++at) {
        x[at] = static_cast<float>((at + thread) % 11) - 5;
        expected[at - at % kWidth + (at + 1) % kWidth] = std::max(x[at], 0.0F);
      }
      EXPECT_EQ(session.run({{"x", Tensor::from({rows, kWidth}, x)}})[0].to_vector(), expected);
    }
  };
  std::array<std::future<void>, 8> threads;
  for (int thread = 0; thread < 8; ++thread)
    threads[thread] = std::async(std::launch::async, work, thread);
  for (std::future<void>& thread : threads) thread.get();

  const Timeline timeline = profiler.snapshot();
  std::multiset<int> runs;
  for (const linnet_span& span : timeline.spans()) {
    if (span.kind == LINNET_SPAN_TASK) runs.insert(span.thread);
  }
  EXPECT_EQ(runs.size(), 48);
  for (const int thread : runs) EXPECT_EQ(runs.count(thread), 6);
}

TEST_F(Models, TheProfilerNestsStepsInRunsInUserSpans) {
  Profiler profiler = Profiler::create();
  session_.set_profiler(profiler);
  {
    const Profiler::Scope scope = profiler.span("request");
    session_.run({{"a", a_}, {"b", b_}});
  }
  session_.set_profiler({});
  session_.run({{"a", a_}, {"b", b_}});

  const Timeline timeline = profiler.snapshot();
  const std::vector<linnet_span> spans = timeline.spans();
  ASSERT_EQ(spans.size(), 3);
  const std::array kinds = {LINNET_SPAN_USER, LINNET_SPAN_TASK, LINNET_SPAN_STEP};
  const std::array names = {"request", "run", "Add"};
  for (int depth = 0; depth < 3; ++depth) {
    EXPECT_EQ(spans[depth].depth, depth);
    EXPECT_EQ(spans[depth].kind, kinds[depth]);
    EXPECT_STREQ(spans[depth].name, names[depth]);
    EXPECT_THAT(timeline.report(), HasSubstr(names[depth]));
    EXPECT_LE(spans[depth].seconds, spans[0].seconds);
  }
  EXPECT_STREQ(spans[2].output, "float32[1, 2]");
}

TEST(Profilers, KeepTheLatestSpans) {
  Profiler profiler = Profiler::create(2);
  for (const char* name : {"a", "b", "c", "d", "e"})
    const Profiler::Scope scope = profiler.span(name);
  const Timeline timeline = profiler.snapshot();
  profiler.clear();
  ASSERT_EQ(timeline.spans().size(), 2);
  EXPECT_STREQ(timeline.spans()[0].name, "d");
  EXPECT_EQ(timeline.dropped_count(), 3);
  EXPECT_EQ(profiler.snapshot().report(), "0 spans\n");
}

TEST(Profilers, RefuseUnbalancedSpans) {
  const Profiler profiler = Profiler::create();
  for (int depth = 0; depth < 256; ++depth) check(linnet_profiler_begin_span(profiler.get(), "x"));
  EXPECT_TRUE(invalid(linnet_profiler_begin_span(profiler.get(), "x"), "256 spans open"));
  std::thread([&] {
    EXPECT_TRUE(invalid(linnet_profiler_end_span(profiler.get()), "no open span"));
  }).join();
}

}  // namespace
}  // namespace linnet
