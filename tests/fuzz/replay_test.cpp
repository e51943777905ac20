// Each file in cases/TARGET once found a fault, or is a sample that the target must accept.
#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "base/model_path.h"
#include "fuzz/target.h"

namespace linnet::fuzz {
namespace {

namespace fs = std::filesystem;

TEST(FuzzCases, AreAcceptedOrRefusedAsTheirNamesSay) {
  for (const auto& folder : fs::directory_iterator(LINNET_FUZZ_CASES)) {
    const Target target = targets().at(folder.path().filename().string());
    for (const auto& file : fs::directory_iterator(folder)) {
      SCOPED_TRACE(file.path().string());
      const std::string bytes(ModelPath(file.path()).read().text());
      const bool is_valid = file.path().filename().string().starts_with("accepted-");
      EXPECT_EQ(accepts(target, bytes), is_valid);
    }
  }
}

// A target that refused everything would never find a fault.
TEST(FuzzCases, HaveASampleForEachTarget) {
  for (const auto& [name, target] : targets()) {
    EXPECT_TRUE(fs::exists(fs::path(LINNET_FUZZ_CASES) / name / "accepted-sample")) << name;
  }
}

}  // namespace
}  // namespace linnet::fuzz
