// Callbacks, cancelling, threads and the wrappers, on tiny random models.
// tests/e2e/test_api_language.py compares the results.
#include "linnet/cpp/language.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <map>
#include <random>
#include <stdexcept>

#include "api/expect_error.h"
#include "linnet/cpp/embedding.hpp"

namespace linnet {
namespace {

namespace fs = std::filesystem;

using testing::ElementsAre;
using Shapes = std::map<std::string, std::vector<int>>;

constexpr size_t kContext = 64;

// Each layer has a weight of its shape, and a bias of the last size.
void write_weights(const fs::path& file, const Shapes& layers) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::string header;
  std::vector<float> data;
  const auto add = [&](const std::string& name, const std::vector<int>& shape) {
    const size_t start = 4 * data.size();
    const bool is_matrix = shape.size() == 2;
    for (int index = 0; index < shape[0] * (is_matrix ? shape[1] : 1); ++index) {
      data.push_back(static_cast<float>(random() % 2001) / 1000 - 1);
    }
    header += (header.empty() ? "{\"" : ",\"") + name + R"(":{"dtype":"F32","shape":[)" +
              std::to_string(shape[0]) + (is_matrix ? "," + std::to_string(shape[1]) : "") +
              "],\"data_offsets\":[" + std::to_string(start) + "," +
              std::to_string(4 * data.size()) + "]}";
  };
  for (const auto& [name, shape] : layers) {
    add(name + ".weight", shape);
    add(name + ".bias", {shape.back()});
  }
  header += '}';
  const uint64_t size = header.size();
  std::ofstream out(file, std::ios::binary);
  out.write(reinterpret_cast<const char*>(&size), sizeof size) << header;
  out.write(reinterpret_cast<const char*>(data.data()), static_cast<int64_t>(4 * data.size()));
}

// Its tokens are the letters from a to p.
void write_model(const fs::path& folder, const std::string& config, const Shapes& layers) {
  fs::create_directories(folder);
  std::ofstream(folder / "config.json") << config;
  write_weights(folder / "model.safetensors", layers);
  std::ofstream tokenizer(folder / "tokenizer.json");
  tokenizer << R"({"decoder":{"type":"Fuse"},"model":{"type":"BPE","merges":[],"vocab":{"a":0)";
  for (char letter = 'b'; letter <= 'p'; ++letter) {
    tokenizer << ",\"" << letter << "\":" << letter - 'a';
  }
  tokenizer << "}}}";
}

class LanguageTest : public testing::Test {
 protected:
  LanguageTest() {
    std::string name = testing::TempDir() + "linnet-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
    folder_ = name;
    write_model(folder_,
                R"({"model_type":"gpt2","n_embd":8,"n_head":2,"n_layer":1,"n_positions":64,
                    "vocab_size":16})",
                {{"wte", {16, 8}},
                 {"wpe", {64, 8}},
                 {"h.0.ln_1", {8}},
                 {"h.0.attn.c_attn", {8, 24}},
                 {"h.0.attn.c_proj", {8, 8}},
                 {"h.0.ln_2", {8}},
                 {"h.0.mlp.c_fc", {8, 32}},
                 {"h.0.mlp.c_proj", {32, 8}},
                 {"ln_f", {8}}});
    model_ = LanguageModel::load(folder_);
    context_ = Context(model_);
    options_.max_new_tokens = 20;
    options_.temperature = 3;
    text_ = Context(model_).generate("abc", options_).text;
  }

  void TearDown() override {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  Generation generate(const Context::Listener& listener = {}) {
    return context_.generate("abc", options_, listener);
  }

  fs::path folder_;
  LanguageModel model_;
  Context context_;
  GenerationOptions options_;
  std::string text_;  // what generate() should give
};

TEST_F(LanguageTest, PiecesJoinUpAndOutliveTheHandles) {
  const Tokenizer tokenizer = model_.tokenizer();
  std::string joined;
  const Generation result = generate([&](std::string_view piece) {
    joined += piece;
    model_.reset();
    context_.reset();
  });
  EXPECT_EQ(joined, text_);
  EXPECT_EQ(result.text, text_);
  EXPECT_EQ(result.stop_reason, LINNET_STOP_MAX_NEW_TOKENS);
  EXPECT_THAT(result.prompt_tokens, ElementsAre(0, 1, 2));
  EXPECT_EQ(result.tokens.size(), 20U);
  EXPECT_EQ(tokenizer.encode(text_), result.tokens);
  EXPECT_EQ(tokenizer.decode(result.tokens), text_);
}

TEST_F(LanguageTest, AStopStringIsNeverHandedOn) {
  options_.stop_strings = {"never", text_.substr(10, 3)};
  std::string joined;
  EXPECT_EQ(generate([&](std::string_view piece) { joined += piece; }).stop_reason,
            LINNET_STOP_STRING);
  EXPECT_EQ(joined, text_.substr(0, text_.find(options_.stop_strings[1])));
  options_.stop_strings = {""};
  EXPECT_TRUE(throws([&] { generate(); }, LINNET_ERROR_INVALID_ARGUMENT, "stop string"));
}

TEST_F(LanguageTest, APromptMayBeReadAhead) {
  GenerationOptions reading;
  reading.max_new_tokens = 0;
  EXPECT_EQ(context_.generate("ab", reading).text, "");
  const Generation result = generate();
  EXPECT_EQ(result.reused_token_count, 2U);
  EXPECT_EQ(result.text, text_);
}

TEST_F(LanguageTest, CancellingLastsUntilItIsResumed) {
  int pieces = 0;
  const auto cancel = [&](std::string_view /*piece*/) {
    if (++pieces == 3) std::async(std::launch::async, [&] { context_.cancel(); }).get();
  };
  EXPECT_TRUE(throws([&] { generate(cancel); }, LINNET_CANCELLED, "cancelled"));
  EXPECT_TRUE(throws([&] { generate(cancel); }, LINNET_CANCELLED, "cancelled"));
  EXPECT_EQ(pieces, 3);
  context_.resume();
  EXPECT_EQ(generate().text, text_);
}

TEST_F(LanguageTest, ACallbackStopsTheWork) {
  EXPECT_THROW(generate([](std::string_view /*piece*/) { throw std::domain_error("mine"); }),
               std::domain_error);
  const linnet_text_callback fail = [](const linnet_text_piece* /*piece*/, void* /*user*/) {
    return linnet_set_last_error(LINNET_ERROR_IO, "the pipe is closed");
  };
  linnet_generation* made = nullptr;
  EXPECT_TRUE(failed(linnet_context_generate(context_.get(), "a", nullptr, fail, nullptr, &made),
                     LINNET_ERROR_IO, "the pipe is closed"));
  EXPECT_EQ(made, nullptr);
  EXPECT_TRUE(throws([&] { generate([&](std::string_view /*piece*/) { generate(); }); },
                     LINNET_ERROR_INVALID_ARGUMENT, "busy"));
  EXPECT_EQ(generate().text, text_);
}

TEST_F(LanguageTest, ThreadsShareAModel) {
  std::vector<std::future<std::string>> texts(4);
  for (auto& text : texts) {
    text = std::async(std::launch::async,
                      [&] { return Context(model_).generate("abc", options_).text; });
  }
  for (auto& text : texts) EXPECT_EQ(text.get(), text_);
}

TEST_F(LanguageTest, PromptsAreChecked) {
  EXPECT_EQ(model_.info().longest_prompt, kContext);
  EXPECT_EQ(context_.generate(std::string(kContext, 'a')).stop_reason, LINNET_STOP_CONTEXT_FULL);
  const auto is_refused = [&](const std::string& prompt, std::string_view words) {
    return throws([&] { context_.generate(prompt); }, LINNET_ERROR_INVALID_ARGUMENT, words);
  };
  EXPECT_TRUE(is_refused(std::string(65, 'a'), "65 tokens, but the model's context holds 64"));
  EXPECT_TRUE(is_refused("", "no tokens"));
  EXPECT_TRUE(is_refused("a\xFF", "UTF-8"));
  EXPECT_TRUE(is_refused(std::string("a\0b", 3), "zero byte"));
  EXPECT_TRUE(throws([&] { context_.generate_from_tokens({1, 16}); }, LINNET_ERROR_INVALID_ARGUMENT,
                     "0 to 15"));
}

TEST_F(LanguageTest, ChatNeedsATemplate) {
  const std::vector<Message> messages = {{"system", "a"}, {"user", "bc"}};
  EXPECT_TRUE(throws([&] { context_.chat(messages); }, LINNET_ERROR_MODEL, "no chat template"));
  EXPECT_FALSE(model_.info().can_chat);
  std::ofstream(folder_ / "chat_template.jinja")
      << "{% for m in messages %}{{ m.content }}{% endfor %}";
  model_ = LanguageModel::load(folder_);
  fs::remove_all(folder_);  // all was read at load
  EXPECT_TRUE(model_.info().can_chat);
  EXPECT_EQ(Context(model_).chat(messages, options_).text, text_);
}

TEST_F(LanguageTest, MessagesMayComeFromNewerHeaders) {
  std::ofstream(folder_ / "chat_template.jinja") << "{{ messages[1].content }}";
  context_ = Context(LanguageModel::load(folder_));
  struct Newer {
    linnet_message known;
    size_t added;
  };
  std::vector<Newer> messages(2, {{sizeof(Newer), "user", "a"}, 0});
  const auto chat = [&] {
    linnet_generation* made = nullptr;
    const linnet_status status = linnet_context_chat(context_.get(), &messages[0].known, 2, nullptr,
                                                     nullptr, nullptr, &made);
    linnet_generation_destroy(made);
    return status;
  };
  EXPECT_EQ(chat(), LINNET_OK);
  messages[1].added = 1;
  EXPECT_EQ(chat(), LINNET_ERROR_NOT_IMPLEMENTED);
  messages[1].known.struct_size = sizeof(linnet_message);
  EXPECT_EQ(chat(), LINNET_ERROR_INVALID_ARGUMENT);
}

TEST_F(LanguageTest, AContextUsesItsAllocator) {
  const Allocator counted = Allocator::counting();
  ContextOptions options;
  options.allocator = counted.get();
  context_ = Context(model_, options);
  EXPECT_EQ(generate().text, text_);
  EXPECT_GT(counted.statistics().bytes_in_use, 0U);
  context_.reset();
  EXPECT_EQ(counted.statistics().bytes_in_use, 0U);
}

TEST_F(LanguageTest, ThreadsShareAnEmbedder) {
  Shapes layers = {{"embeddings.word_embeddings", {16, 8}},
                   {"embeddings.position_embeddings", {8, 8}},
                   {"embeddings.token_type_embeddings", {2, 8}},
                   {"embeddings.LayerNorm", {8}},
                   {"encoder.layer.0.attention.output.LayerNorm", {8}},
                   {"encoder.layer.0.output.LayerNorm", {8}}};
  for (const std::string name :
       {"attention.self.query", "attention.self.key", "attention.self.value",
        "attention.output.dense", "intermediate.dense", "output.dense"}) {
    layers["encoder.layer.0." + name] = {8, 8};
  }
  write_model(folder_ / "bert",
              R"({"model_type":"bert","hidden_size":8,"intermediate_size":8,"num_hidden_layers":1,
                  "num_attention_heads":2,"max_position_embeddings":8,"vocab_size":16})",
              layers);
  const Embedder embedder = Embedder::load(folder_ / "bert");
  const Tensor both = embedder.embed_all({"abc", "ponm"});
  EXPECT_THAT(both.shape(), ElementsAre(2, 8));
  std::vector<std::future<std::vector<float>>> vectors(4);
  for (auto& vector : vectors) {
    vector = std::async(std::launch::async, [&] { return embedder.embed("ponm"); });
  }
  for (auto& vector : vectors) {
    EXPECT_THAT(vector.get(),
                testing::Pointwise(testing::FloatNear(1e-5F), both.slice(0, 1, 2).to_vector()));
  }
}

}  // namespace
}  // namespace linnet
