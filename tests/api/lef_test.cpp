#include "linnet/cpp/lef.hpp"

#include <cstring>
#include <fstream>
#include <sstream>

#include "expect_error.h"

namespace linnet {
namespace {

constexpr const char* kPath = LINNET_LEF_FIXTURES "/cnn.lef";

std::vector<float> answer_of(const Model& model) {
  const Tensor image = Tensor::from({1, 3, 4, 4}, std::vector<float>(48, 0.5F));
  return Session(model).run({{"x", image}})[0].to_vector();
}

ModelOptions uncached() {
  ModelOptions options;
  options.flags = LINNET_MODEL_NO_CACHE;
  return options;
}

class Lefs : public testing::Test {
 protected:
  Lefs() {
    std::ostringstream content;
    content << std::ifstream(kPath, std::ios::binary).rdbuf();
    bytes_ = content.str();
  }
  void TearDown() override { EXPECT_EQ(linnet_live_handle_count(), handles_); }

  Lef::Read reading() {
    return [this](uint64_t offset, void* buffer, size_t count) {
      std::memcpy(buffer, bytes_.data() + offset, count);
      fetched_ += count;
    };
  }

  std::string bytes_;
  size_t fetched_ = 0;
  size_t handles_ = linnet_live_handle_count();
};

TEST_F(Lefs, EveryWayOfLoadingGivesOneAnswer) {
  const std::vector<float> expected = answer_of(Model::load_file(kPath, uncached()));
  ASSERT_EQ(expected.size(), 10);
  EXPECT_EQ(answer_of(Model::load(kPath, uncached())), expected);
  EXPECT_EQ(answer_of(Model::load_memory(bytes_.data(), bytes_.size())), expected);
  EXPECT_EQ(answer_of(Model::load_borrowed(bytes_.data(), bytes_.size(), nullptr)), expected);
  EXPECT_EQ(answer_of(Lef::open(kPath).load_model(uncached())), expected);
  EXPECT_EQ(answer_of(Lef::open_memory(bytes_.data(), bytes_.size()).load_model()), expected);
  for (const int64_t prefetch_bytes : {-1, 0, 4000}) {
    EXPECT_EQ(answer_of(Lef::open_stream(bytes_.size(), reading(), prefetch_bytes).load_model()),
              expected);
  }
}

TEST_F(Lefs, MetadataCostsOnlyTheHeaderAndTheIndex) {
  const Lef lef = Lef::open_stream(bytes_.size(), reading());
  EXPECT_EQ(lef.metadata().at("license"), "Apache-2.0");
  const char* value = "";
  check(linnet_lef_find_metadata(lef.get(), "sample_rate", &value));
  EXPECT_EQ(value, nullptr);
  check(linnet_lef_find_metadata(lef.get(), "author", &value));
  EXPECT_STREQ(value, "Linnet");
  const linnet_lef_info info = lef.info();
  EXPECT_EQ(std::tuple(info.major_version, info.minor_version, info.timestamp, info.bytes),
            std::tuple(1, 0, 1'700'000'000, bytes_.size()));
  EXPECT_EQ(std::strlen(info.hash), 32);
  EXPECT_LT(fetched_, bytes_.size() / 8);

  EXPECT_EQ(lef.file("labels.txt")->substr(0, 8), "class 0\n");
  EXPECT_FALSE(lef.file("absent"));
}

TEST_F(Lefs, BorrowedBytesAreHeldUntilTheModelIsGone) {
  auto owner = std::make_shared<int>();
  Model model = Lef::open_borrowed(bytes_.data(), bytes_.size(), owner).load_model();
  EXPECT_EQ(owner.use_count(), 2);
  model.reset();
  EXPECT_EQ(owner.use_count(), 1);
}

TEST_F(Lefs, DamageAndAFailingCallbackAreErrors) {
  const Lef::Read failing = [this](uint64_t offset, void* buffer, size_t count) {
    if (count > bytes_.size() / 2) throw Error(LINNET_ERROR_IO, "the line is down");
    reading()(offset, buffer, count);
  };
  EXPECT_TRUE(throws([&] { Lef::open_stream(bytes_.size(), failing).load_model(); },
                     LINNET_ERROR_IO, "the line is down"));

  bytes_[1000] ^= 1;
  const Lef lef = Lef::open_stream(bytes_.size(), reading());
  constexpr const char* kWords = "the tensor 'w5' is damaged";
  EXPECT_TRUE(throws([&] { lef.verify(); }, LINNET_ERROR_MODEL, kWords));
  EXPECT_TRUE(throws([&] { lef.load_model(); }, LINNET_ERROR_MODEL, kWords));
  EXPECT_TRUE(throws([&] { Model::load_memory(bytes_.data(), bytes_.size()); }, LINNET_ERROR_MODEL,
                     kWords));
}

}  // namespace
}  // namespace linnet
