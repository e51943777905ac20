#include "text/tokenizer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "text/tokenizers/added_tokens.h"
#include "text/tokenizers/components.h"
#include "text/tokenizers/decoder.h"
#include "text/tokenizers/description.h"
#include "text/tokenizers/model.h"
#include "text/tokenizers/normalizer.h"
#include "text/tokenizers/pre_tokenizer.h"

namespace linnet {
namespace tokenizers {
namespace {

// Most words of a long text are repeats. Each call has its own cache, so threads share nothing.
class WordCache {
 public:
  explicit WordCache(const Model& model) : model_(model) {}

  void encode(std::string_view word, std::vector<int32_t>& ids) {
    if (word.size() > kMaxWordBytes) return model_.encode(word, ids);
    if (const int32_t known = words_.find(word); known != kNoToken) {
      const auto [start, end] = firsts_[known];
      for (size_t i = start; i < end; ++i) ids.push_back(ids[i]);
      return;
    }
    const size_t start = ids.size();
    model_.encode(word, ids);
    if (words_.size() == kMaxWords) return;
    words_.add(word);
    firsts_.emplace_back(start, ids.size());
  }

 private:
  static constexpr size_t kMaxWordBytes = 64;
  static constexpr int32_t kMaxWords = 1 << 16;

  const Model& model_;
  Vocabulary words_;
  std::vector<std::pair<size_t, size_t>> firsts_;  // where in the ids each word first appeared
};

int32_t read_id(const JsonField& field) {
  return static_cast<int32_t>(field.integer(0, kMaxTokenId));
}

int32_t read_token_and_id(const JsonField& field) {
  const std::vector<JsonField> pair = field.elements();
  if (pair.size() != 2) field.reject("a token and its id");
  return read_id(pair[1]);
}

}  // namespace

// The stages, in the order in which they are built. Some refer to earlier ones.
struct Pipeline {
  static constexpr size_t kMaxTokensAround = 1024;

  explicit Pipeline(Description& description)
      : vocabulary(std::move(description.vocabulary)),
        normalizer(description.settings["normalizer"]),
        added(description.added_tokens, vocabulary, normalizer),
        pre_tokenizer(description.settings["pre_tokenizer"]),
        model(make_model(description, vocabulary)),
        decoder(description.settings["decoder"]) {
    for (const JsonField& step : steps_of(description.settings["post_processor"], "processors")) {
      add_post_processor(step);
    }
  }

  void add_post_processor(const JsonField& step) {
    const std::string type = step["type"].text();
    if (type == "TemplateProcessing") {
      add_template(step);
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      before.insert(before.begin(), read_token_and_id(step["cls"]));
      after.push_back(read_token_and_id(step["sep"]));
    } else if (type != "ByteLevel") {  // which changes only offsets
      fail_unknown("post-processor", type);
    }
  }

  void add_template(const JsonField& step) {
    std::vector<int32_t> opening;
    int texts = 0;
    for (const JsonField& item : step["single"].elements()) {
      if (item["Sequence"].present()) {
        ++texts;
        continue;
      }
      std::vector<int32_t>& side = texts == 0 ? opening : after;
      const std::string name = item["SpecialToken"]["id"].text();
      if (const JsonField ids = step["special_tokens"][name]["ids"]; ids.present()) {
        for (const JsonField& id : ids.elements()) side.push_back(read_id(id));
      } else if (const int32_t id = id_of(name); id != kNoToken) {
        side.push_back(id);
      } else {
        fail(ErrorCode::kModel, "the special token '{}' is not in the vocabulary", name);
      }
      if (before.size() + opening.size() + after.size() > kMaxTokensAround) {
        fail(ErrorCode::kModel, "the post-processor adds over {} tokens to a text, the limit",
             kMaxTokensAround);
      }
    }
    if (texts != 1) step["single"].reject("a list with one Sequence");
    before.insert(before.begin(), opening.begin(), opening.end());
  }

  int32_t id_of(std::string_view token) const {
    const AddedTokens::Entry* entry = added.find(token);
    return entry != nullptr ? entry->id : vocabulary.find(token);
  }

  void decode(int32_t id, bool skip_special, Decoder& stream, std::string& out) const {
    if (const AddedTokens::Entry* entry = added.find(id)) {
      if (!skip_special || !entry->token.is_special) stream.push(entry->text, out);
    } else if (vocabulary.has(id)) {
      stream.push(vocabulary[id], out);
    }
  }

  Vocabulary vocabulary;
  Normalizer normalizer;
  AddedTokens added;
  PreTokenizer pre_tokenizer;
  std::unique_ptr<Model> model;
  Decoder decoder;              // at the start of a text, to be copied
  std::vector<int32_t> before;  // the special tokens around a text
  std::vector<int32_t> after;
};

}  // namespace tokenizers

std::shared_ptr<const Tokenizer> Tokenizer::load(const ModelPath& folder_or_file) {
  tokenizers::Description description = tokenizers::read_description(folder_or_file);
  try {
    return std::make_shared<const Tokenizer>(std::make_unique<tokenizers::Pipeline>(description));
  } catch (const Error& error) {
    throw error.within(description.file.string());
  }
}

Tokenizer::Tokenizer(std::unique_ptr<const tokenizers::Pipeline> pipeline)
    : pipeline_(std::move(pipeline)) {}

Tokenizer::~Tokenizer() = default;

std::vector<int32_t> Tokenizer::encode(std::string_view text, bool add_special) const {
  using tokenizers::Word;
  tokenizers::check_text_size(text.size());
  if (const size_t at = tokenizers::find_invalid_utf8(text); at != tokenizers::kNowhere) {
    fail(ErrorCode::kInvalidArgument,
         "byte {} of the text is not UTF-8; convert it to that encoding", at + 1);
  }
  std::vector<int32_t> ids;
  if (add_special) ids = pipeline_->before;
  tokenizers::WordCache words(*pipeline_->model);
  const tokenizers::PreTokenizer::Sink encode_word = [&](Word word) {
    words.encode(word.text, ids);
  };
  pipeline_->added.extract(text, ids,
                           [&](Word part) { pipeline_->pre_tokenizer.split(part, encode_word); });
  if (add_special) ids.insert(ids.end(), pipeline_->after.begin(), pipeline_->after.end());
  return ids;
}

std::string Tokenizer::decode(std::span<const int32_t> ids, bool skip_special) const {
  tokenizers::Decoder stream = pipeline_->decoder;
  std::string text;
  for (const int32_t id : ids) pipeline_->decode(id, skip_special, stream, text);
  stream.finish(text);
  return text;
}

std::optional<int32_t> Tokenizer::id_of(std::string_view token) const {
  const int32_t id = pipeline_->id_of(token);
  return id == tokenizers::kNoToken ? std::nullopt : std::optional(id);
}

std::optional<std::string_view> Tokenizer::token_of(int32_t id) const {
  if (const auto* entry = pipeline_->added.find(id)) return entry->token.content;
  if (!pipeline_->vocabulary.has(id)) return std::nullopt;
  return pipeline_->vocabulary[id];
}

int32_t Tokenizer::size() const {
  return std::max(pipeline_->vocabulary.size(), pipeline_->added.id_limit());
}

TokenDecoder::TokenDecoder(std::shared_ptr<const Tokenizer> tokenizer, bool skip_special)
    : tokenizer_(std::move(tokenizer)),
      decoder_(std::make_unique<tokenizers::Decoder>(tokenizer_->pipeline_->decoder)),
      skip_special_(skip_special) {}

TokenDecoder::~TokenDecoder() = default;
TokenDecoder::TokenDecoder(TokenDecoder&&) noexcept = default;
TokenDecoder& TokenDecoder::operator=(TokenDecoder&&) noexcept = default;

std::string TokenDecoder::push(int32_t id) {
  std::string text;
  tokenizer_->pipeline_->decode(id, skip_special_, *decoder_, text);
  return text;
}

std::string TokenDecoder::finish() {
  std::string text;
  decoder_->finish(text);
  *decoder_ = tokenizer_->pipeline_->decoder;
  return text;
}

}  // namespace linnet
