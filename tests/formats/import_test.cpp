#include "formats/onnx/import.h"

#include <gtest/gtest.h>

#include "ops/registry.h"
#include "support/onnx_writer.h"
#include "support/scratch_folder.h"

namespace linnet::test {
namespace {

class Import : public testing::Test {
 protected:
  ImportedModel load(const std::string& graph, const std::vector<NamedTensor>& known = {},
                     const std::vector<Tensor>& answers = {}) {
    return import_onnx(folder_.write("m.onnx", model(graph)), standard_ops(), known, answers);
  }

  std::string refusal(const std::string& graph, const std::vector<NamedTensor>& known = {}) {
    return error_of([&] { load(graph, known); });
  }

  static std::string output_shape(const ImportedModel& imported) {
    const Graph& graph = imported.graph.value();
    return graph.symbols().to_string(graph.outputs()[0].value->shape);
  }

  ScratchFolder folder_;
  std::string x_ = input("x", kFloat, {"n", 4});
};

TEST_F(Import, SizesOfOneNameAreOneSymbolAndPlaceholdersAreNot) {
  const ImportedModel imported =
      load(input("a", kFloat, {"n", "?", -1, "None", 0}) +
           input("b", kFloat, {"n", "?", -1, "None", "Min(p, q)"}) + output("a"));
  const Dims& a = imported.graph->inputs()[0]->shape;
  const Dims& b = imported.graph->inputs()[1]->shape;
  EXPECT_TRUE(a[0] == b[0]);
  for (size_t axis = 1; axis < 4; ++axis) EXPECT_FALSE(a[axis] == b[axis]);
  EXPECT_EQ(a[4].constant(), 0);
  EXPECT_EQ(imported.inputs[1].shape.to_string(), "[n, ?, ?, ?, Min(p,q)]");
}

TEST_F(Import, AnInitializerListedAsAnInputIsAConstant) {
  const ImportedModel imported =
      load(x_ + input("w", kFloat, {4}) + initializer(float_tensor("w", {1, 2, 3, 4})) +
           node("Add", {"x", "w"}, {"y"}) + output("y") + output("x") + output("w"));
  ASSERT_EQ(imported.graph->inputs().size(), 1U);
  EXPECT_EQ(imported.graph->outputs()[1].value, imported.graph->inputs()[0]);
  EXPECT_TRUE(imported.graph->outputs()[2].value->constant);
}

TEST_F(Import, SortsALongChainGivenBackwards) {
  constexpr size_t kLength = 20'000;
  const auto name = [](size_t index) { return "v" + std::to_string(index); };
  std::string graph = input(name(0), kFloat, {1}) + output(name(kLength));
  for (size_t index = kLength; index > 0; --index) {
    graph += node("Tanh", {name(index - 1)}, {name(index)});
  }
  const ImportedModel imported = load(graph);
  const std::vector<Node*> nodes = imported.graph->nodes();
  ASSERT_EQ(nodes.size(), kLength);
  EXPECT_EQ(nodes.front()->output()->name, name(1));
  EXPECT_EQ(nodes.back()->output()->name, name(kLength));
}

TEST_F(Import, KeepsTheOrderOfSortedNodes) {
  const ImportedModel imported = load(x_ + node("Exp", {"x"}, {"a"}) + node("Tanh", {"x"}, {"b"}) +
                                      node("Add", {"b", "a"}, {"c"}) + output("c"));
  std::string order;
  for (const Node* step : imported.graph->nodes()) order += step->name;
  EXPECT_EQ(order, "abc");
}

TEST_F(Import, RefusesBadWiring) {
  EXPECT_CONTAINS(refusal(node("Exp", {"b"}, {"a"}) + node("Exp", {"a"}, {"b"}) + output("b")),
                  "m.onnx: Exp 'a': it depends on its own output");
  EXPECT_CONTAINS(refusal(x_ + node("Exp", {"z"}, {"y"}) + output("y")),
                  "Exp 'y': nothing defines its input 'z'");
  EXPECT_CONTAINS(refusal(x_ + node("Exp", {"x"}, {"x"}) + output("x")), "'x' is defined twice");
  EXPECT_CONTAINS(refusal(x_ + output("y")), "nothing defines the output 'y'");
  EXPECT_CONTAINS(refusal(x_), "no outputs");
}

TEST_F(Import, ListsEveryUnknownOperatorOnce) {
  const std::string branch = graph_attribute("body", node("Inner", {}, {"i"}));
  EXPECT_CONTAINS(refusal(node("Zap", {}, {"a"}) + node("Zap", {}, {"b"}, branch) +
                          node("Conv", {}, {"c"}, bytes_field(7, "com.example")) +
                          node("ReadSizes", {}, {"d"})),
                  "does not support: Inner, ReadSizes, Zap, com.example.Conv");
}

TEST_F(Import, TheDefaultDomainHasTwoNames) {
  EXPECT_EQ(
      output_shape(load(x_ + node("Exp", {"x"}, {"y"}, bytes_field(7, "ai.onnx")) + output("y"))),
      "[n, 4]");
}

TEST_F(Import, ChecksEachNodeAgainstItsOperator) {
  const auto with = [&](const std::string& step) { return refusal(x_ + step + output("y")); };
  EXPECT_CONTAINS(with(node("Add", {"x"}, {"y"})), "Add 'y': it has 1 input, but should have 2");
  EXPECT_CONTAINS(with(node("Exp", {"x"}, {"y", "z"})), "it has 2 outputs, but should have 1");
  EXPECT_CONTAINS(with(node("Add", {"", "x"}, {"y"})), "input 0 is left out");
  EXPECT_CONTAINS(with(node("Concat", {"x", "", "x"}, {"y"})), "input 1 is left out");
  EXPECT_CONTAINS(with(node("Exp", {"x"}, {"y"}, int_attribute("base", 2))),
                  "the attribute 'base' is not supported");
  EXPECT_CONTAINS(with(node("Reshape", {"x", "x"}, {"y"})), "must be a list of integers");
  EXPECT_CONTAINS(with(initializer(int64_tensor("a", {0})) +
                       node("Unsqueeze", {"x", "a"}, {"y"}, ints_attribute("axes", {1}))),
                  "'axes' is both an attribute and an input");
}

TEST_F(Import, RefusesUnsupportedTypesOnlyWhereUsed) {
  const std::string complex = initializer(tensor("w", kComplex64, {}));
  EXPECT_TRUE(load(x_ + complex + output("x")).graph);
  EXPECT_CONTAINS(refusal(complex + node("Identity", {"w"}, {"y"}) + output("y")),
                  "Identity 'y': initializer 'w': the element type complex64 is not supported");
  EXPECT_CONTAINS(refusal(input("s", kComplex64, {1}) + output("s")),
                  "input 's': the element type");
}

TEST_F(Import, WarnsOfNewerVersions) {
  const std::string graph = x_ + output("x");
  EXPECT_TRUE(load(graph).warnings.empty());
  const ImportedModel imported =
      import_onnx(folder_.write("new.onnx", model(graph, 99, 77)), standard_ops());
  ASSERT_EQ(imported.warnings.size(), 2U);
  EXPECT_CONTAINS(imported.warnings[0], "IR version 77");
  EXPECT_CONTAINS(imported.warnings[1], "opset 99");
}

TEST_F(Import, ShapeArithmeticBecomesAnAttribute) {
  const ImportedModel imported =
      load(x_ + input("flat", kFloat, {"m"}) + node("Shape", {"x"}, {"s"}) +
           node("Reshape", {"flat", "s"}, {"y"}) + output("y"));
  EXPECT_EQ(imported.undecided, "");
  EXPECT_EQ(imported.graph->outputs()[0].value->shape[1].constant(), 4);
  EXPECT_EQ(imported.graph->outputs()[0].value->producer->inputs.size(), 1U);
}

TEST_F(Import, SizesGivenAsDataAreReadOnceInEachRun) {
  const ImportedModel imported =
      load(input("s", kInt64, {2}) + node("ConstantOfShape", {"s"}, {"y"}) +
           node("ConstantOfShape", {"s"}, {"z"}) + output("y") + output("z"));
  EXPECT_EQ(imported.undecided, "");
  const std::vector<GraphOutput>& outputs = imported.graph->outputs();
  EXPECT_FALSE(outputs[0].value->static_shape());
  EXPECT_TRUE(outputs[0].value->shape == outputs[1].value->shape);
}

TEST_F(Import, AxesGivenAsInputsAreAskedForOneAfterAnother) {
  const std::string graph = x_ + input("a", kInt64, {1}) + input("b", kInt64, {1}) +
                            node("Unsqueeze", {"x", "a"}, {"t"}) + node("Neg", {"b"}, {"c"}) +
                            node("Unsqueeze", {"t", "c"}, {"y"}) + output("y");
  const ImportedModel first = load(graph);
  EXPECT_FALSE(first.graph);
  EXPECT_EQ(first.undecided, "'axes' of the node 't'");
  EXPECT_EQ(first.question->outputs()[0].value->name, "a");

  const Tensor one = Tensor::integers({1}, {1});
  EXPECT_EQ(load(graph, {}, {one}).question->outputs()[0].value->name, "c");

  const ImportedModel known = load(graph, {}, {one, Tensor::integers({1}, {-1})});
  EXPECT_EQ(output_shape(known), "[n, 1, 4, 1]");
  EXPECT_EQ(known.graph->inputs().size(), 3U);
}

TEST_F(Import, OneValueIsAskedForOnceHoweverOftenItIsComputed) {
  const std::string graph = x_ + input("v", kFloat, {"k"}) + node("Shape", {"v"}, {"a"}) +
                            node("Unsqueeze", {"x", "a"}, {"t"}) + node("Shape", {"v"}, {"b"}) +
                            node("Unsqueeze", {"t", "b"}, {"y"}) + output("y");
  EXPECT_EQ(output_shape(load(graph, {}, {Tensor::integers({1}, {2})})), "[n, 4, 1, 1]");
}

TEST_F(Import, AListOfOpenLengthNeedsOnlyItsLength) {
  const std::string graph =
      input("s", kInt64, {"k"}) + node("ConstantOfShape", {"s"}, {"y"}) + output("y");
  EXPECT_EQ(load(graph).undecided, "the length of 'shape' of the node 'y'");
  const ImportedModel imported = load(graph, {}, {Tensor::integers({}, {3})});
  EXPECT_EQ(imported.graph->outputs()[0].value->rank(), 3U);
}

TEST_F(Import, AnOpenRankNeedsAShape) {
  const std::string graph =
      input_of_any_rank("x", kFloat) + node("Exp", {"x"}, {"y"}) + output("y");
  const ImportedModel unknown = load(graph);
  EXPECT_EQ(unknown.undecided, "the rank of the input 'x'");
  EXPECT_EQ(unknown.inputs[0].shape.to_string(), "[...]");
  const Tensor given(DType::kF32, {2, 3});
  EXPECT_EQ(output_shape(load(graph, {{"x", given}})), "[2, 3]");
}

}  // namespace
}  // namespace linnet::test
