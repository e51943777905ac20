#include <gmock/gmock.h>

#include "engine/model.h"
#include "formats/onnx/import.h"
#include "support/onnx_writer.h"
#include "support/scratch_folder.h"

namespace linnet::test {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

std::vector<float> run(const std::shared_ptr<const Model>& loaded,
                       const std::vector<NamedTensor>& inputs) {
  Runner runner(loaded);
  const std::span<float> elements = runner.run(inputs)[0].span<float>();
  return {elements.begin(), elements.end()};
}

// It is imported again for each rank of its input.
std::string shifting_model() {
  return model(input_of_any_rank("x", kFloat) + initializer(float_tensor("shift", {10})) +
               node("Add", {"x", "shift"}, {"y"}) + output("y"));
}

TEST(ModelSource, BorrowedBytesAreNeverChangedAndAreReleasedWithTheModel) {
  constexpr int kSide = 128;  // the weights cover whole pages, and are packed
  const std::vector<float> weights(size_t{kSide} * kSide, 0.5F);
  const std::string bytes =
      model(input("x", kFloat, {1, kSide}) +
            initializer(tensor("w", kFloat, {kSide, kSide}) + bytes_field(9, bytes_of(weights))) +
            node("MatMul", {"x", "w"}, {"y"}) + output("y"));
  const Tensor x = Tensor::floats({1, kSide}, std::vector<float>(kSide, 1));
  for (size_t offset = 0; offset < sizeof(float); ++offset) {
    const auto owner = std::make_shared<std::string>(std::string(offset, ' ') + bytes);
    const std::string_view borrowed = std::string_view(*owner).substr(offset);
    auto loaded = Model::load(OnnxSource::borrowing("memory", borrowed, owner));
    EXPECT_THAT(run(loaded, {{"x", x}}), Each(kSide / 2));
    EXPECT_TRUE(borrowed == bytes);
    loaded.reset();
    EXPECT_EQ(owner.use_count(), 1);
  }
}

TEST(ModelSource, AModelOutlivesWhatItWasLoadedFrom) {
  const ScratchFolder folder;
  std::string bytes = shifting_model();
  const auto path = folder.write("m.onnx", bytes);
  const auto models = {Model::load(path), Model::load(OnnxSource::copying("memory", bytes))};
  std::filesystem::remove(path);
  std::ranges::fill(bytes, 0);
  for (const auto& loaded : models) {
    EXPECT_THAT(run(loaded, {{"x", Tensor::floats({2}, {1, 2})}}), ElementsAre(11, 12));
    EXPECT_THAT(run(loaded, {{"x", Tensor::floats({1, 1}, {3})}}), ElementsAre(13));
  }
}

TEST(ModelSource, ErrorsNameAModelInMemory) {
  const auto error_loading = [](const std::string& bytes) {
    return error_of([&] { Model::load(OnnxSource::copying("my model", bytes)); });
  };
  EXPECT_CONTAINS(error_loading(""), "my model: the file is empty");
  EXPECT_CONTAINS(error_loading(shifting_model().substr(0, 20)), "my model: the file is cut off");

  const std::string location = bytes_field(1, "location") + bytes_field(2, "weights.bin");
  const std::string external =
      tensor("w", kFloat, {2}) + bytes_field(13, location) + integer_field(14, 1);
  EXPECT_CONTAINS(
      error_loading(model(initializer(external) + node("Neg", {"w"}, {"y"}) + output("y"))),
      "its data is in the file 'weights.bin', which a model in memory cannot refer to");
}

}  // namespace
}  // namespace linnet::test
