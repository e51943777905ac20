#include "engine/verify.h"

#include <gtest/gtest.h>

#include "support/onnx_writer.h"
#include "support/scratch_folder.h"
#include "support/test_graph.h"

namespace linnet::test {
namespace {

std::string weights(const std::string& name, const Shape& shape, std::mt19937& random) {
  const Tensor elements = testing::random_tensor(shape, random);
  return initializer(tensor(name, kFloat, {shape.begin(), shape.end()}) +
                     bytes_field(9, {elements.as<char>(), elements.byte_size()}));
}

// With no tolerance, mere rounding is a difference, and the first convolution has it.
TEST(Verify, NamesTheFirstNodeEvenInsideAChain) {
  std::mt19937 random(1);
  const std::string graph =
      input("x", kFloat, {1, 4, "time"}) + weights("wide", {2048, 4, 3}, random) +
      weights("narrow", {2, 2048, 3}, random) + node("Conv", {"x", "wide"}, {"middle"}) +
      node("Conv", {"middle", "narrow"}, {"y"}) + output("y");
  const ScratchFolder folder;
  const auto path = folder.write("m.onnx", model(graph));
  const Tensor x = testing::random_tensor({1, 4, 20}, random);
  const std::vector<NamedTensor> inputs = {{"x", x}};

  EXPECT_FALSE(verify_model(path, {}, inputs, 0, 1e-4).first_difference);
  EXPECT_EQ(verify_model(path, {}, inputs, 0, 0).first_difference.value().value, "middle");
}

}  // namespace
}  // namespace linnet::test
