#include <gmock/gmock.h>

#include "engine/model.h"
#include "support/onnx_writer.h"
#include "support/scratch_folder.h"

namespace linnet::test {
namespace {

using ::testing::ElementsAre;

constexpr int kBool = 9;  // TensorProto.DataType

class ControlFlow : public testing::TestWithParam<const char*> {
 protected:
  std::shared_ptr<const Model> load(const std::string& graph) {
    return Model::load(folder_.write("m.onnx", model(graph)), {.device = GetParam(), .threads = 1});
  }

  // y = `one` if x has one element, and else Neg(x).
  static std::string branching(const std::string& one) {
    return input("x", kFloat, {"n"}) + initializer(int64_tensor("one", {1})) +
           initializer(int64_tensor("zero", {0})) + node("Shape", {"x"}, {"size"}) +
           node("Equal", {"size", "one"}, {"is_one"}) +
           node("If", {"is_one"}, {"y"},
                graph_attribute("then_branch", one + output("a")) +
                    graph_attribute("else_branch", node("Neg", {"x"}, {"b"}) + output("b"))) +
           output("y");
  }

  // Its body takes `old`, and gives `outputs` after its condition.
  static std::string body(const std::string& nodes, const std::string& outputs) {
    return graph_attribute("body", input("i", kInt64, {}) + input_of_any_rank("c", kBool) +
                                       input_of_any_rank("old", kFloat) + nodes + output("c") +
                                       outputs);
  }

  static std::vector<float> elements(const TensorView& tensor) {
    return {tensor.span<float>().begin(), tensor.span<float>().end()};
  }

  ScratchFolder folder_;
};

TEST_P(ControlFlow, BranchesOfOneRankCompileOnce) {
  const auto loaded = load(branching(node("Concat", {"x", "x"}, {"a"}, int_attribute("axis", 0))));
  Runner runner(loaded);
  for (const int64_t length : {3, 1, 0, 50, 1}) {
    const Tensor x = Tensor::floats({length}, std::vector<float>(length, 2));
    EXPECT_EQ(elements(runner.run({{{"x", x}}})[0]),
              length == 1 ? std::vector<float>(2, 2) : std::vector<float>(length, -2));
  }
  EXPECT_EQ(loaded->compilations(), 1);
}

TEST_P(ControlFlow, BranchesOfTwoRanksCompileOnceEach) {
  const auto loaded = load(branching(node("Squeeze", {"x", "zero"}, {"a"})));
  Runner runner(loaded);
  for (const int64_t length : {3, 1, 0, 50, 1}) {
    const Tensor x = Tensor::floats({length}, std::vector<float>(length, 2));
    EXPECT_EQ(runner.run({{{"x", x}}})[0].shape, length == 1 ? Shape() : Shape{length});
  }
  EXPECT_EQ(loaded->compilations(), 2);
}

TEST_P(ControlFlow, AWarmLoopAllocatesNothing) {
  Runner runner(load(
      input("m", kInt64, {}) + input("x", kFloat, {"n"}) +
      node("Loop", {"m", "", "x"}, {"y"}, body(node("Add", {"old", "x"}, {"new"}), output("new"))) +
      output("y")));
  const Tensor x = Tensor::floats({2}, {1, 10});
  const Tensor few = Tensor::integers({}, {2});
  const Tensor many = Tensor::integers({}, {99});
  EXPECT_THAT(elements(runner.run({{{"m", few}, {"x", x}}})[0]), ElementsAre(3, 30));
  const int64_t allocations = runner.allocations();
  EXPECT_THAT(elements(runner.run({{{"m", many}, {"x", x}}})[0]), ElementsAre(100, 1000));
  EXPECT_EQ(runner.allocations(), allocations);
}

TEST_P(ControlFlow, EachRunBuildsItsSequenceAndScanOutputAfresh) {
  const std::string nodes = node("SequenceInsert", {"old", "x"}, {"new"}) +
                            node("ConcatFromSequence", {"new"}, {"all"}, int_attribute("axis", 0)) +
                            node("ReduceSum", {"all"}, {"sum"});
  Runner runner(load(
      input("m", kInt64, {}) + input("x", kFloat, {"n"}) + node("SequenceEmpty", {}, {"empty"}) +
      node("Loop", {"m", "", "empty"}, {"s", "sums"}, body(nodes, output("new") + output("sum"))) +
      output("s") + output("sums")));
  const Tensor x = Tensor::floats({2}, {1, 10});
  for (const int64_t count : {3, 0, 2}) {
    const Tensor m = Tensor::integers({}, {count});
    const std::span<const TensorView> outputs = runner.run({{{"m", m}, {"x", x}}});
    ASSERT_EQ(container_of(outputs[0]), Container::kSequence);
    EXPECT_EQ(sequence_of(outputs[0]).size(), count);
    std::vector<float> sums = {11, 22, 33};
    sums.resize(count);
    EXPECT_EQ(elements(outputs[1]), sums);
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, ControlFlow, testing::Values("reference", "cpu"));

}  // namespace
}  // namespace linnet::test
