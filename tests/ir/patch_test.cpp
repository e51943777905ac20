#include "ir/patch.h"

#include <gmock/gmock.h>

#include "ir/text.h"
#include "support/test_graph.h"

namespace linnet::testing {
namespace {

using ::testing::HasSubstr;

class PatchTest : public ::testing::Test {
 protected:
  PatchTest() { g.output(g.op("Tanh", {inner})); }

  // NOLINTBEGIN(readability-identifier-naming): a fixture's members are the tests' variables
  TestGraph g;
  Value* x = g.input({g.size("n"), 3});
  Value* inner = g.op("Exp", {g.op("Neg", {x})});
  // NOLINTEND(readability-identifier-naming)
};

TEST_F(PatchTest, ReplacesReadersAndRemovesWhatIsLeftUnread) {
  Patch patch(g.graph(), "test", *inner->producer);
  patch.replace(inner, patch.add("Sigmoid", {x}));
  ASSERT_TRUE(patch.apply());
  const std::vector<Node*> nodes = g.graph().nodes();
  ASSERT_EQ(nodes.size(), 2);
  EXPECT_TRUE(nodes[0]->is("Sigmoid"));
  EXPECT_EQ(nodes[1]->inputs[0], nodes[0]->output());
  EXPECT_EQ(x->users, std::vector{nodes[0]});
}

TEST_F(PatchTest, AMissingClassRefusesAllOfIt) {
  const std::string before = to_text(g.graph());
  Patch patch(g.graph(), "test", *inner->producer);
  patch.replace(inner, patch.add("Sigmoid", {x}));
  patch.needs(*inner->producer, Preservation::kRescaling);
  EXPECT_FALSE(patch.apply());
  EXPECT_EQ(to_text(g.graph()), before);
  EXPECT_EQ(x->users.size(), 1);
  EXPECT_THAT(g.graph().rewrites().back().refusal, HasSubstr("lacks the class rescaling"));
}

TEST_F(PatchTest, AnotherShapeIsRefused) {
  Patch patch(g.graph(), "test", *inner->producer);
  patch.replace(inner, patch.add("Transpose", {x}, {{"perm", Dims{1, 0}}}));
  EXPECT_FALSE(patch.apply());
  EXPECT_THAT(g.graph().rewrites().back().refusal, HasSubstr("[3, n]"));
}

}  // namespace
}  // namespace linnet::testing
