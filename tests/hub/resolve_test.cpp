#include "hub/resolve.h"

#include <gtest/gtest.h>

#include "hub/cache.h"
#include "support/scratch_folder.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

// With a cache of its own, and offline.
class Resolve : public ::testing::Test {
 protected:
  Resolve() {
    setenv("HF_HUB_CACHE", cache().c_str(), 1);
    setenv("HF_HUB_OFFLINE", "yes", 1);
  }

  const ScratchFolder& folder() const { return folder_; }
  fs::path cache() const { return folder_ / "cache"; }

  // Returns the snapshot path. The commit is `digit` forty times, and becomes main.
  fs::path put(const std::string& repository, char digit, const std::string& path) {
    const RepositoryCache files(cache(), repository);
    const std::string commit(40, digit);
    const std::string etag = std::to_string(++blobs_);
    files.prepare();
    std::ofstream(files.blob(etag)) << path;
    files.publish(etag, commit, path, /*symlinks=*/true);
    files.set_main(commit);
    return files.snapshot(commit) / path;
  }

  static ::testing::AssertionResult refuses(const std::string& name, const std::string& part) {
    return fails_saying(part, [&] { resolve_model(name); });
  }

 private:
  ScratchFolder folder_;
  int blobs_ = 0;
};

TEST_F(Resolve, FindsLocalFilesAndFolders) {
  const fs::path only = folder().write("one/né t.onnx", "");
  EXPECT_EQ(resolve_model(only), only);
  EXPECT_EQ(resolve_model(folder() / "one"), only);

  folder().write("export/onnx/model_int8.onnx", "");
  EXPECT_EQ(resolve_model(folder() / "export"), folder() / "export/onnx/model_int8.onnx");
  folder().write("export/onnx/model_fp16.onnx", "");
  EXPECT_TRUE(refuses(folder() / "export", "holds 2 ONNX models"));
  const fs::path usual = folder().write("export/onnx/model.onnx", "");
  EXPECT_EQ(resolve_model(folder() / "export"), usual);

  folder().write("none/readme", "");
  EXPECT_TRUE(refuses(folder() / "none", "holds no .onnx file"));
}

TEST_F(Resolve, AMistypedPathIsNotTakenForAHubName) {
  for (const char* name : {"models/foo.onnx", "foo.onnx", "./foo", "a/b/c", "/absent/x", "~/x"}) {
    EXPECT_TRUE(refuses(name, "no such file")) << name;
  }
  folder().write("model.onnx", "");
  EXPECT_TRUE(refuses(folder() / "modle.onnx", "did you mean model.onnx?"));
  EXPECT_TRUE(refuses("owner/name", "offline mode is on"));
  EXPECT_TRUE(refuses("owner/name:../x.onnx", "not a path inside"));
}

TEST_F(Resolve, PrefersMainButKeepsOlderSnapshots) {
  const fs::path older = put("o/n", '1', "a.onnx");
  put("o/n", '1', "b.onnx");
  const fs::path newer = put("o/n", '2', "b.onnx");
  EXPECT_EQ(resolve_model("o/n:a.onnx"), older);
  EXPECT_EQ(resolve_model("o/n:b.onnx"), newer);
  EXPECT_EQ(fs::read_symlink(older), "../../blobs/1");
  fs::remove(cache() / "models--o--n/blobs/1");
  EXPECT_TRUE(refuses("o/n:a.onnx", "offline mode is on"));
}

TEST_F(Resolve, ABareRepositoryKeepsItsMeaningAsMoreIsCached) {
  const fs::path first = put("o/n", '1', "z.onnx");
  RepositoryCache(cache(), "o/n").set_default_model("z.onnx");
  put("o/n", '1', "a.onnx");
  EXPECT_EQ(resolve_model("o/n"), first);
}

TEST_F(Resolve, FindsCachedVoicesWithoutTheCatalogue) {
  const std::string path = "pt/pt_PT/tugão/medium/pt_PT-tugão-medium.onnx";
  const fs::path model = put("rhasspy/piper-voices", '1', path);
  EXPECT_TRUE(refuses("pt_PT-tugão-medium", "pt_PT-tugão-medium.onnx.json"));
  put("rhasspy/piper-voices", '1', path + ".json");
  EXPECT_EQ(resolve_model("pt_PT-tugão-medium"), model);
  EXPECT_EQ(resolve_model("pt_PT-tuga\u0303o-medium"), model);
  EXPECT_TRUE(refuses("pt_PT-tugao-medium", "did you mean pt_PT-tugão-medium?"));
}

}  // namespace
}  // namespace linnet
