#include <gtest/gtest.h>

#include <random>

#include "formats/onnx/import.h"
#include "formats/onnx/summary.h"
#include "ops/registry.h"
#include "support/onnx_writer.h"
#include "support/scratch_folder.h"

namespace linnet::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

std::string refusal(const fs::path& path) {
  return error_of([&] { import_onnx(path, standard_ops()); });
}

std::string small_network() {
  const std::string weights =
      tensor("w", kFloat, {2, 2, 3}) + bytes_field(4, bytes_of(std::vector<float>(12, 0.5F)));
  return model(input("x", kFloat, {"n", 2, "t"}) + input("k", kInt64, {3}) + initializer(weights) +
               initializer(int64_tensor("zero", {0})) + initializer(int64_tensor("one", {1})) +
               node("Conv", {"x", "w"}, {"c"}, ints_attribute("pads", {1, 1})) +
               node("Transpose", {"c"}, {"d"}, ints_attribute("perm", {0, 2, 1})) +
               node("Shape", {"d"}, {"s"}) + node("Gather", {"s", "zero"}, {"g"}) +
               node("Concat", {"g", "one", "zero"}, {"r"}, int_attribute("axis", 0)) +
               node("Reshape", {"d", "r"}, {"e"}) + node("Expand", {"e", "k"}, {"f"}) +
               node("Slice", {"f", "zero", "one", "one"}, {"h"}) +
               node("Softmax", {"h"}, {"y"}, int_attribute("axis", -1)) + output("y"));
}

TEST(ModelFile, SaysWhatAWrongFileIs) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "the file is empty"},
      {"\n<!DOCTYPE html><html>", "a web page"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "a Git LFS pointer"},
      {"\xEF\xBB\xBF{\"audio\": {}}", "a JSON file"},
      {"Entry not found", "a text file"},
      {"PK\x03\x04....", "a zip archive"},
      {"GGUF\x03\0\0\0"s, "a GGUF file"},
      {"\x40\0\0\0\0\0\0\0{\"w\":"s, "a safetensors file"},
      {"\x08\0\0\0\0\0\0\0{}      "s, "a safetensors file"},
      {"\x1F\x8B\x08\0"s, "a compressed file"},
      {std::string(100, '\0'), "not an ONNX model"},
      {float_tensor("t", {1, 2}), "not an ONNX model"},
  };
  const ScratchFolder folder;
  for (const auto& [bytes, verdict] : cases) {
    const fs::path path = folder.write("m.onnx", bytes);
    EXPECT_CONTAINS(refusal(path), path.string() + ": ");
    EXPECT_CONTAINS(refusal(path), verdict);
  }
}

TEST(ModelFile, FindsEveryCut) {
  const ScratchFolder folder;
  const std::string whole = small_network();
  ASSERT_EQ(refusal(folder.write("m.onnx", whole)), "no error");
  for (size_t size = 1; size < whole.size(); ++size) {
    EXPECT_CONTAINS(refusal(folder.write("m.onnx", whole.substr(0, size))), "cut off");
  }
}

// Any other exception, or a finding of the sanitizers, fails the test.
TEST(ModelFile, AMutatedModelLoadsOrGivesAnError) {
  constexpr int kTrials = 3000;
  const ScratchFolder folder;
  const std::string whole = small_network();
  std::mt19937 random(1);
  int loaded = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::string bytes = whole;
    for (int edit = 0; edit <= trial % 3; ++edit) {
      char& byte = bytes[random() % bytes.size()];
      byte = static_cast<char>(random() % 2 == 0 ? random() : byte ^ (1U << random() % 8));
    }
    const fs::path path = folder.write("m.onnx", bytes);
    error_of([&] { summarize_onnx(path, standard_ops()); });
    const std::string message = refusal(path);
    if (message == "no error") {
      ++loaded;
    } else {
      EXPECT_CONTAINS(message, path.string());
    }
  }
  EXPECT_GT(loaded, 0);
  EXPECT_LT(loaded, kTrials);
}

TEST(ModelFile, SummarizesAModelThatCannotRun) {
  const ScratchFolder folder;
  const std::string graph = input("s", kString, {"n"}) + output("y") +
                            initializer(float_tensor("w", {1, 2, 3})) +
                            initializer(tensor("nibbles", 22, {5})) + node("Exp", {"w"}, {"a"}) +
                            node("Zap", {"s"}, {"b"}) + node("Zap", {"b"}, {"y"});
  const std::string metadata = bytes_field(14, bytes_field(1, "key") + bytes_field(2, "value"));
  const OnnxSummary summary =
      summarize_onnx(folder.write("m.onnx", model(graph) + metadata), standard_ops());
  EXPECT_EQ(summary.inputs.at(0).type + summary.inputs.at(0).shape, "string[n]");
  ASSERT_EQ(summary.operators.size(), 2U);
  EXPECT_EQ(summary.operators[0].name, "Zap");
  EXPECT_EQ(summary.operators[0].count, 2);
  EXPECT_FALSE(summary.operators[0].supported);
  EXPECT_TRUE(summary.operators[1].supported);
  EXPECT_EQ(summary.parameters, 3 + 5);
  EXPECT_EQ(summary.parameter_bytes, 12 + 3);
  EXPECT_EQ(summary.metadata.at(0).second, "value");
}

class ExternalData : public testing::Test {
 protected:
  // Its output is two floats from `location`.
  static std::string model_reading(const std::string& location, const std::string& offset = "1") {
    const auto entry = [](const std::string& key, const std::string& value) {
      return bytes_field(13, bytes_field(1, key) + bytes_field(2, value));
    };
    return model(output("w") + initializer(tensor("w", kFloat, {2}) + entry("location", location) +
                                           entry("offset", offset) + integer_field(14, 1)));
  }

  static float last_weight(const fs::path& path) {
    const ImportedModel imported = import_onnx(path, standard_ops());
    return imported.graph->outputs()[0].value->constant->load().as<float>()[1];
  }

  ScratchFolder folder_;
  std::string data_ = "?" + bytes_of<float>({3, 7});
};

TEST_F(ExternalData, IsReadAtAnyAlignment) {
  folder_.write("sub/w.bin", data_);
  EXPECT_EQ(last_weight(folder_.write("m.onnx", model_reading("./sub/w.bin"))), 7);
}

TEST_F(ExternalData, IsFoundBesideALink) {
  fs::create_directory(folder_.path() / "snapshot");
  const fs::path link = folder_.path() / "snapshot/m.onnx";
  fs::create_symlink(folder_.write("blobs/1", model_reading("w.bin")), link);
  fs::create_symlink(folder_.write("blobs/2", data_), folder_.path() / "snapshot/w.bin");
  EXPECT_EQ(last_weight(link), 7);
}

TEST_F(ExternalData, IsFoundBesideALinksTarget) {
  folder_.write("real/w.bin", data_);
  fs::create_symlink(folder_.write("real/m.onnx", model_reading("w.bin")), folder_.path() / "link");
  EXPECT_EQ(last_weight(folder_.path() / "link"), 7);
}

TEST_F(ExternalData, MustStayInTheFolder) {
  const fs::path outside = folder_.write("model-private/w.bin", data_);
  fs::create_directory(folder_.path() / "model");
  fs::create_symlink(outside, folder_.path() / "model/link.bin");
  for (const std::string& location :
       {"../model-private/w.bin"s, "a/../../model-private/w.bin"s, outside.string(), "link.bin"s}) {
    EXPECT_CONTAINS(refusal(folder_.write("model/m.onnx", model_reading(location))),
                    "outside the model's folder");
  }
}

TEST_F(ExternalData, MustBeWhole) {
  const auto with_offset = [&](const std::string& offset) {
    return refusal(folder_.write("m.onnx", model_reading("w.bin", offset)));
  };
  EXPECT_CONTAINS(with_offset("1"), "w.bin is missing");
  folder_.write("w.bin", data_);
  EXPECT_CONTAINS(with_offset("2"), "'w.bin' is cut off");
  EXPECT_CONTAINS(with_offset("18446744073709551615"), "'w.bin' is cut off");
  EXPECT_CONTAINS(with_offset("-1"), "not a number of bytes");
}

}  // namespace
}  // namespace linnet::test
