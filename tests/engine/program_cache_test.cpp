#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <thread>

#include "base/allocator.h"
#include "base/log.h"
#include "engine/cache/folder.h"
#include "engine/model.h"
#include "formats/model_source.h"
#include "support/scratch_folder.h"
#include "support/test_graph.h"

namespace linnet::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr int64_t kWidth = 256;
constexpr int64_t kLayers = 8;
constexpr int64_t kLayerBytes = kWidth * kWidth * sizeof(float);

// Layers whose weights are packed, and a table that is kept as it is.
class Layers : public ModelSource {
 public:
  explicit Layers(float last_deviation = 0.06F, bool has_identity = true)
      : last_deviation_(last_deviation), has_identity_(has_identity) {}

  std::string name() const override { return "layers"; }
  std::string identity() const override {
    return has_identity_ ? std::to_string(last_deviation_) : "";
  }

  ImportedModel import(const ImportRequest& request) const override {
    ++imports;
    testing::TestGraph g(request.ops);
    Value* x = g.op("Add", {g.input({1, kWidth}), g.weights({kWidth, kWidth})});
    for (int64_t layer = 1; layer <= kLayers; ++layer) {
      Value* weights = g.weights({kWidth, kWidth}, layer == kLayers ? last_deviation_ : 0.06F);
      x = g.op("Tanh", {g.op("MatMul", {x, weights})});
    }
    g.output(x);
    return {
        {{"input0", DType::kF32, DeclaredShape::parse("[1, 256]")}}, {{"y"}}, std::move(g.graph())};
  }

  mutable int imports = 0;

 private:
  float last_deviation_;
  bool has_identity_;
};

std::vector<float> output_of(const std::shared_ptr<const Model>& model) {
  const Tensor x = Tensor::floats({1, kWidth}, std::vector<float>(kWidth, 0.5F));
  Runner runner(model);
  const std::span<float> y = runner.run({{{"input0", x}}})[0].span<float>();
  return {y.begin(), y.end()};
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment meanwhile
class ProgramCacheTest : public ::testing::Test {
 public:
  ProgramCacheTest() {
    setenv("LINNET_CACHE_DIR", (folder.path() / "cache").c_str(), 1);
    set_log_sink([this](LogLevel, const std::string& text) { warnings.push_back(text); });
  }
  ~ProgramCacheTest() override {
    set_log_sink({});
    unsetenv("LINNET_CACHE_DIR");
    unsetenv("LINNET_CACHE_MB");
  }

  static void limit_to(const char* megabytes) { setenv("LINNET_CACHE_MB", megabytes, 1); }
  // NOLINTEND(concurrency-mt-unsafe)

  static std::vector<cache::Folder::File> files() {
    return cache::Folder::from_environment().files();
  }

  static std::shared_ptr<const Model> load(const std::shared_ptr<Layers>& source,
                                           ModelOptions options = {}) {
    options.threads = 1;
    return Model::load(source, options);
  }

  static std::vector<float> plain_output(float last_deviation = 0.06F) {
    return output_of(load(std::make_shared<Layers>(last_deviation), {.uses_cache = false}));
  }

  ScratchFolder folder;
  std::vector<std::string> warnings;
  std::shared_ptr<Layers> layers = std::make_shared<Layers>();
};

TEST_F(ProgramCacheTest, ASecondLoadImportsNothingAndGivesTheSameBits) {
  const std::vector<float> expected = plain_output();
  EXPECT_THAT(files(), IsEmpty());
  EXPECT_EQ(output_of(load(layers)), expected);
  EXPECT_EQ(output_of(load(layers)), expected);
  EXPECT_EQ(layers->imports, 1);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(ProgramCacheTest, OtherSourcesAndSettingsHaveEntriesOfTheirOwn) {
  load(layers);
  load(layers, {.plain_sums = true});
  EXPECT_EQ(output_of(load(std::make_shared<Layers>(0.1F))), plain_output(0.1F));
  load(std::make_shared<Layers>(0.2F, /*has_identity=*/false));
  load(layers, {.device = "reference"});
  EXPECT_EQ(files().size(), 3);
}

TEST_F(ProgramCacheTest, ADamagedEntryIsMadeAnew) {
  const std::vector<float> expected = output_of(load(layers));
  const fs::path path = files().at(0).path;
  const auto size = static_cast<int64_t>(fs::file_size(path));
  const auto expect_rebuilt = [&] {
    const int before = layers->imports;
    EXPECT_EQ(output_of(load(layers)), expected);
    EXPECT_THAT(std::exchange(warnings, {}), ElementsAre(HasSubstr(path.string())));
    load(layers);
    EXPECT_EQ(layers->imports, before + 1);
  };
  for (const int64_t at : {int64_t{0}, size / 16, size / 2, size - 200, size - 12, size - 1}) {
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
    const int byte = file.seekg(at).get();
    file.seekp(at).put(static_cast<char>(byte ^ 1)).flush();
    expect_rebuilt();
  }
  for (const int64_t length : {int64_t{0}, int64_t{16}, size / 2, size - 1, size + 1}) {
    fs::resize_file(path, length);
    expect_rebuilt();
  }
}

TEST_F(ProgramCacheTest, TheLeastRecentlyUsedEntryMakesRoom) {
  limit_to("5");
  const auto second = std::make_shared<Layers>(0.1F);
  load(layers);
  load(second);
  for (const auto& file : files())
    fs::last_write_time(file.path, file.used - std::chrono::hours(2));
  load(layers);
  load(std::make_shared<Layers>(0.2F));
  EXPECT_EQ(files().size(), 2);
  load(layers);
  EXPECT_EQ(layers->imports, 1);
}

TEST_F(ProgramCacheTest, AModelRunsWhereItCannotBeCached) {
  const std::vector<float> expected = plain_output();
  limit_to("1");
  EXPECT_EQ(output_of(load(layers)), expected);
  limit_to("100");
  folder.write("cache", "a file is in the way");
  EXPECT_EQ(output_of(load(layers)), expected);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("LINNET_CACHE_MB"), HasSubstr("cannot be written")));
}

TEST_F(ProgramCacheTest, AnyCapGivesTheSameBitsToSeveralThreads) {
  const std::vector<float> expected = plain_output();
  for (const int64_t cap : {int64_t{1}, kLayerBytes, 5 * kLayerBytes / 2, 20 * kLayerBytes}) {
    const auto model = load(layers, {.max_weight_bytes = cap});
    const auto check = [&] { EXPECT_EQ(output_of(model), expected); };
    const std::jthread other(check);
    check();
  }
  EXPECT_EQ(layers->imports, 1);
  EXPECT_EQ(output_of(load(layers, {.uses_cache = false, .max_weight_bytes = 1})), expected);
  EXPECT_EQ(files().size(), 1);
}

TEST_F(ProgramCacheTest, AVariantHoldsOnlyTheWeightsThatDiffer) {
  for (const bool uses_cache : {false, true, true}) {
    auto base = load(layers, {.uses_cache = uses_cache});
    const int64_t before = process_memory().statistics().bytes_in_use;
    const auto variant =
        load(std::make_shared<Layers>(0.1F), {.uses_cache = uses_cache, .shares_with = base});
    // Without the cache, each import has a table of its own.
    EXPECT_LT(process_memory().statistics().bytes_in_use - before,
              (uses_cache ? 1.1 : 2.1) * kLayerBytes);
    base.reset();
    EXPECT_EQ(output_of(variant), plain_output(0.1F));
  }
  EXPECT_LT(files().at(0).size + files().at(1).size, (kLayers + 2.5) * kLayerBytes);
}

}  // namespace
}  // namespace linnet::test
