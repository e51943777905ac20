#include "engine/model.h"

#include <gmock/gmock.h>

#include "support/onnx_writer.h"
#include "support/scratch_folder.h"

namespace linnet::test {
namespace {

using ::testing::ElementsAre;

std::vector<float> only_output(Runner& runner, const std::vector<NamedTensor>& inputs) {
  const std::span<float> elements = runner.run(inputs)[0].span<float>();
  return {elements.begin(), elements.end()};
}

TEST(Model, ANewLengthCompilesNothing) {
  const ScratchFolder folder;
  const std::string graph = input("x", kFloat, {"n"}) + node("Shape", {"x"}, {"shape"}) +
                            node("Cast", {"shape"}, {"n"}, int_attribute("to", kFloat)) +
                            node("Mul", {"x", "n"}, {"y"}) + output("y");
  const auto loaded = Model::load(folder.write("m.onnx", model(graph)));
  Runner runner(loaded);
  for (const int64_t length : {3, 1, 500, 0, 40}) {
    const Tensor x = Tensor::floats({length}, std::vector<float>(length, 2));
    EXPECT_EQ(only_output(runner, {{"x", x}}), std::vector<float>(length, 2.0F * length));
  }
  EXPECT_EQ(loaded->compilations(), 1);
}

TEST(Model, AxesFromAnInputCompileOnceForEachValue) {
  const ScratchFolder folder;
  const std::string graph = input("x", kFloat, {2, 2}) + input("axes", kInt64, {1}) +
                            node("ReduceSum", {"x", "axes"}, {"y"}) + output("y");
  const auto loaded = Model::load(folder.write("m.onnx", model(graph)));
  Runner runner(loaded);
  const Tensor x = Tensor::floats({2, 2}, {1, 2, 10, 20});
  const Tensor down = Tensor::integers({1}, {0});
  const Tensor across = Tensor::integers({1}, {1});
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(only_output(runner, {{"x", x}, {"axes", down}}), ElementsAre(11, 22));
    EXPECT_THAT(only_output(runner, {{"axes", across}, {"x", x}}), ElementsAre(3, 30));
  }
  EXPECT_EQ(loaded->compilations(), 2);
}

}  // namespace
}  // namespace linnet::test
