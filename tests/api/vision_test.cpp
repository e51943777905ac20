// The wrappers. tests/e2e/test_api_vision.py compares the C functions with the command line.
#include "linnet/cpp/vision.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "api/expect_error.h"
#include "support/onnx_writer.h"

namespace linnet {
namespace {

using testing::ElementsAre;

class Vision : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directory(folder_); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string write(const std::string& name, const std::string& content) const {
    std::ofstream(folder_ / name, std::ios::binary) << content;
    return folder_ / name;
  }

  // A model that gives these values, whatever it sees.
  std::string model_of(const std::vector<float>& values, const std::vector<int64_t>& shape) const {
    return write("model.onnx", test::model(test::input("x", test::kFloat, {1, 3, 32, 32}) +
                                           test::initializer(test::float_tensor("values", values)) +
                                           test::initializer(test::int64_tensor("shape", shape)) +
                                           test::node("Reshape", {"values", "shape"}, {"y"}) +
                                           test::output("y")));
  }

  std::filesystem::path folder_ = testing::TempDir() + "linnet-vision-" + std::to_string(getpid());
  Image picture_ = Image::from_tensor(Tensor::zeros(LINNET_DTYPE_U8, {64, 64}));
};

TEST_F(Vision, PicturesAreSavedLoadedAndPrepared) {
  const std::vector<uint8_t> levels = {255, 0, 0, 0, 0, 255};
  Image::from_tensor(Tensor::from_bytes(LINNET_DTYPE_U8, {1, 2, 3}, levels.data(), levels.size()))
      .save(folder_ / "a.png");
  const Image loaded = Image::load(folder_ / "a.png");
  EXPECT_EQ(loaded.info().width, 2);
  EXPECT_EQ(loaded.to_tensor().to_vector<uint8_t>(), levels);

  ImageOptions options;
  options.normalization = "raw-255";
  EXPECT_THAT(loaded.prepare(options).to_vector<float>(), ElementsAre(255, 0, 0, 0, 0, 255));
  EXPECT_TRUE(throws([] { Image::decode("GIF89a"); }, LINNET_ERROR_INVALID_ARGUMENT, "a GIF file"));
}

TEST_F(Vision, AClassifierGivesTheLikeliestFirst) {
  write("labels.txt", "ant\nbee\ncat\n");
  ClassificationOptions options;
  options.count = 2;
  const Findings best = Classifier::load(model_of({0.25, 0, 0.75}, {1, 3})).run(picture_, options);
  ASSERT_EQ(best.size(), 2);
  EXPECT_STREQ(best[0].label, "cat");
  EXPECT_EQ(best[1].score, 0.25);
}

TEST_F(Vision, ADetectorsBoxesAreInThePicturesPixelsAndCanBeDrawn) {
  const Findings found = Detector::load(model_of({4, 8, 20, 30, 0.5, 7}, {1, 1, 6})).run(picture_);
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].id, 7);
  EXPECT_EQ(found[0].box.left, 8);
  EXPECT_EQ(found[0].box.bottom, 60);
  EXPECT_NE(found.draw(picture_).to_tensor().to_vector<uint8_t>(),
            picture_.to_tensor().to_vector<uint8_t>());
}

TEST_F(Vision, AReaderOfPicturesRefusesSound) {
  const std::string alphabet = write("letters.txt", "a\nb\n");
  CtcReaderOptions options;
  options.alphabet = alphabet.c_str();
  const CtcReader reader = CtcReader::load(model_of({0, 0, 1, 0, 1, 0}, {1, 2, 3}), options);
  EXPECT_EQ(reader.read(picture_), "ba");
  EXPECT_TRUE(throws([&] { reader.read({0, 0}, 16000); }, LINNET_ERROR_INVALID_ARGUMENT, "sound"));
}

}  // namespace
}  // namespace linnet
