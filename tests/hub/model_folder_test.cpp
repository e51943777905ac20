#include "hub/model_folder.h"

#include <gtest/gtest.h>

#include "hub/cache.h"
#include "support/scratch_folder.h"

namespace linnet {
namespace {

::testing::AssertionResult refuses(const std::string& model, const std::string& part) {
  return fails_saying(part, [&] { resolve_model_folder(model, ModelFiles::kAll); });
}

TEST(ModelFolder, RefusesWeightsThatAreOnlyPickleOrGguf) {
  const ScratchFolder folder;
  const auto gguf = folder.write("model-q4.gguf", "");
  EXPECT_TRUE(refuses(folder.path(), "only as GGUF"));
  folder.write("pytorch_model.bin", "");
  EXPECT_TRUE(refuses(folder.path(), "convert it to safetensors"));
  EXPECT_EQ(resolve_model_folder(folder.path(), ModelFiles::kTokenizer), folder.path());

  const auto weights = folder.write("model.safetensors", "");
  EXPECT_EQ(resolve_model_folder(folder.path(), ModelFiles::kAll), folder.path());
  EXPECT_EQ(resolve_model_folder(weights, ModelFiles::kAll), folder.path());
  EXPECT_TRUE(refuses(gguf, "only as GGUF"));
}

TEST(ModelFolder, ACachedModelNeedsEveryShard) {
  const ScratchFolder folder;
  setenv("HF_HUB_CACHE", folder.path().c_str(), 1);
  setenv("HF_HUB_OFFLINE", "1", 1);
  const auto snapshot = RepositoryCache(folder.path(), "owner/name").snapshot(std::string(40, '1'));
  const std::string index = snapshot / "model.safetensors.index.json";
  folder.write(snapshot / "config.json", "{}");
  folder.write(index, R"({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})");
  folder.write(snapshot / "1.safetensors", "");
  EXPECT_TRUE(refuses("owner/name", "offline mode is on"));
  folder.write(snapshot / "2.safetensors", "");
  EXPECT_EQ(resolve_model_folder("owner/name", ModelFiles::kAll), snapshot);

  folder.write(index, R"({"weight_map": {"a": "../1.safetensors"}})");
  EXPECT_TRUE(refuses("owner/name", "weight_map.a must be a file in the model's folder"));
}

}  // namespace
}  // namespace linnet
