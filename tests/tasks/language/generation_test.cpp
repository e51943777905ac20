// Cancelling generate(). The tests in tests/e2e compare its tokens with references.
#include "tasks/language/generation.h"

#include <cmath>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "support/scratch_folder.h"

namespace linnet {
namespace {

using End = Generation::End;

constexpr int kLetters = 4;

template <typename T>
std::string bytes_of(T number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

// A blueprint of one attention, whose tokens are the letters from a to d.
std::shared_ptr<const LanguageModel> load_model(const ScratchFolder& folder) {
  folder.write("config.json", R"({"inputs": {"tokens": {"shape": [1, 64]}}, "nodes": [
      {"op": "Embedding", "inputs": {"input": "tokens", "weight": "table"},
       "outputs": {"out": "qkv"}, "outputs_shape": {"out": [1, 64, 12]}},
      {"op": "SDPA", "inputs": {"qkv": "qkv"}, "params": {"heads": 1},
       "outputs": {"out": "logits"}, "outputs_shape": {"out": [1, 64, 4]}}]})");
  const std::string header = R"({"table":{"dtype":"F32","shape":[4,12],"data_offsets":[0,192]}})";
  std::string weights = bytes_of<uint64_t>(header.size()) + header;
  for (int index = 0; index < kLetters * 12; ++index) {
    weights += bytes_of(2 * std::sin(static_cast<float>(index * index)));
  }
  folder.write("model.safetensors", weights);
  std::string vocabulary = bytes_of<int32_t>(kLetters);
  for (const char letter : std::string_view("abcd")) vocabulary += bytes_of<int32_t>(1) + letter;
  folder.write("vocab.bin", vocabulary);
  return LanguageModel::load(folder.path().string(), {});
}

class Cancelling : public ::testing::Test {
 protected:
  // `after_piece` runs once each piece has been added to `heard_`.
  Generation write(Context& context, const std::function<void()>& after_piece = [] {}) {
    heard_.clear();
    Sampler sampler({.temperature = 1}, 1);
    return generate(context, model_->encode("abcd"), sampler, options_,
                    [&](std::string_view piece) {
                      heard_ += piece;
                      after_piece();
                    });
  }

  void expect_cancelled(const Generation& result, int tokens, int letters) const {
    EXPECT_EQ(result.end, End::kCancelled);
    EXPECT_EQ(result.tokens, std::vector(whole_.tokens.begin(), whole_.tokens.begin() + tokens));
    EXPECT_EQ(result.text, whole_.text.substr(0, letters));
    EXPECT_EQ(heard_, result.text);
  }

  void expect_fit_for_another_text() {
    options_ = {.max_new = 20};
    const Generation again = write(*context_);
    EXPECT_EQ(again.end, End::kMaxNew);
    EXPECT_EQ(again.tokens, whole_.tokens);
  }

  ScratchFolder folder_;
  std::shared_ptr<const LanguageModel> model_ = load_model(folder_);
  std::unique_ptr<Context> context_ = model_->open();
  GenerationOptions options_ = {.max_new = 20};
  std::string heard_;
  Generation whole_ = write(*model_->open());
};

TEST_F(Cancelling, ByTheOptionKeepsTheTextSoFar) {
  options_.is_cancelled = [&] { return heard_.size() == 5; };
  expect_cancelled(write(*context_), 5, 5);
  expect_fit_for_another_text();
}

TEST_F(Cancelling, ByTheContextLastsUntilItIsResumed) {
  const auto cancel = [&] {
    if (heard_.size() == 3) context_->cancel();
  };
  expect_cancelled(write(*context_, cancel), 3, 3);
  expect_cancelled(write(*context_), 0, 0);
  context_->resume();
  expect_fit_for_another_text();
}

TEST_F(Cancelling, WithholdsWhatMayStartAStopString) {
  options_.stops = {whole_.text};
  options_.is_cancelled = [asked = 0]() mutable { return ++asked == 4; };
  expect_cancelled(write(*context_), 4, 0);
  expect_fit_for_another_text();
}

}  // namespace
}  // namespace linnet
