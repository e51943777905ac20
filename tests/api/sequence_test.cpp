#include "linnet/cpp/sequence.hpp"

#include "expect_error.h"
#include "linnet/cpp/graph.hpp"
#include "linnet/interrupt.h"

namespace linnet {
namespace {

using ::testing::ElementsAre;

Model splitter() {
  Graph graph = Graph::create();
  const Value x = graph.add_input("x", LINNET_DTYPE_F32, {"n", 2});
  graph.add_output("rows", graph.add("SplitToSequence", {x}));
  return graph.compile();
}

Tensor two_rows() { return Tensor::from({2, 2}, std::vector<float>{1, 2, 3, 4}); }

TEST(Sequences, OutliveTheirSessionAndItsInputs) {
  std::vector<OutputValue> outputs;
  {
    Session session(splitter());
    outputs = run_values(session, {{"x", two_rows().get(), nullptr}}, {"rows"});
  }
  ASSERT_EQ(outputs[0].sequence.size(), 2);
  EXPECT_FALSE(outputs[0].tensor);
  EXPECT_THAT(outputs[0].sequence[1].to_vector(), ElementsAre(3, 4));
}

TEST(Sequences, AreRefusedWhereATensorBelongs) {
  std::vector<Tensor> tensors;
  tensors.push_back(two_rows());
  const TensorSequence list(tensors);
  Session session(splitter());
  const auto refuses = [&](linnet_named_value input, std::string_view words) {
    return throws([&] { run_values(session, {input}, {"rows"}); }, LINNET_ERROR_INVALID_ARGUMENT,
                  words);
  };
  EXPECT_TRUE(refuses({"x", nullptr, list.get()}, "'x' must be a tensor"));
  EXPECT_TRUE(refuses({"x", tensors[0].get(), list.get()}, "both"));
  EXPECT_TRUE(refuses({"x", nullptr, nullptr}, "missing"));
}

TEST(Interrupts, StopOneCallAndMayRemoveThemselves) {
  Session session(splitter());
  const Tensor x = two_rows();
  const auto run = [&] { run_values(session, {{"x", x.get(), nullptr}}, {"rows"}); };
  const auto stop = [](void*) {
    return linnet_set_interrupt_callback(nullptr, nullptr) == LINNET_OK;
  };
  check(linnet_set_interrupt_callback(stop, nullptr));
  EXPECT_TRUE(throws(run, LINNET_CANCELLED, "cancelled"));
  EXPECT_NO_THROW(run());
}

}  // namespace
}  // namespace linnet
