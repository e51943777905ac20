#include "tasks/embedding/text_preparer.h"

#include <algorithm>
#include <limits>

#include "base/json_field.h"
#include "base/unicode.h"

namespace linnet {
namespace {

template <typename Read>
void read_if_there(const ModelPath& file, const Read& read) {
  if (file.exists()) read_json_file(file, read);
}

}  // namespace

TextPreparer::TextPreparer(const ModelPath& folder, int64_t context,
                           const std::optional<std::string>& prompt)
    : tokenizer_(Tokenizer::load(folder)), longest_(context) {
  const auto read_limit = [&](const JsonField& field) {
    if (!field.present()) return;
    const double limit = field.number(1, std::numeric_limits<double>::max());  // 1e30 means none
    longest_ = static_cast<int64_t>(std::min(limit, static_cast<double>(context)));
  };
  read_if_there(folder / "tokenizer_config.json", [&](const JsonField& config) {
    read_limit(config["model_max_length"]);
    cuts_start_ = config["truncation_side"].present() && config["truncation_side"].text() == "left";
  });
  read_if_there(folder / "sentence_bert_config.json", [&](const JsonField& config) {
    read_limit(config["max_seq_length"]);
    lowers_case_ = config["do_lower_case"].present() && config["do_lower_case"].boolean();
  });
  read_if_there(folder / "config_sentence_transformers.json", [&](const JsonField& config) {
    const JsonField name = config["default_prompt_name"];
    if (name.present()) prompt_ = config["prompts"][name.text()].text();
  });
  if (prompt) prompt_ = *prompt;

  const std::vector<int32_t> whole = tokenizer_->encode("a");
  const std::vector<int32_t> bare = tokenizer_->encode("a", false);
  opening_ = std::ranges::search(whole, bare).begin() - whole.begin();
  closing_ = std::ssize(whole) - std::ssize(bare) - opening_;
  if (longest_ <= opening_ + closing_) {
    fail(ErrorCode::kModel, "{}: a limit of {} tokens leaves no room for a text", folder.string(),
         longest_);
  }
  frame_ = encode("");
}

std::vector<int32_t> TextPreparer::encode(std::string_view text) const {
  const std::string whole = prompt_ + std::string(text);
  if (!lowers_case_ || !is_utf8(whole)) return tokenizer_->encode(whole);
  std::u32string characters = from_utf8(whole);
  for (char32_t& character : characters) character = to_lower_case(character);
  return tokenizer_->encode(to_utf8(characters));
}

std::vector<int32_t> TextPreparer::complete(std::span<const int32_t> tokens) const {
  const std::span<const int32_t> frame = frame_;
  if (std::ssize(tokens) >= opening_ &&
      std::ranges::equal(tokens.first(opening_), frame.first(opening_))) {
    tokens = tokens.subspan(opening_);
  }
  if (std::ssize(tokens) >= closing_ &&
      std::ranges::equal(tokens.last(closing_), frame.last(closing_))) {
    tokens = tokens.first(tokens.size() - closing_);
  }
  std::vector<int32_t> whole = frame_;
  whole.insert(whole.end() - closing_, tokens.begin(), tokens.end());
  return whole;
}

bool TextPreparer::shorten(std::vector<int32_t>& tokens) const {
  const int64_t surplus = std::ssize(tokens) - longest_;
  if (surplus <= 0) return false;
  const auto first = cuts_start_ ? tokens.begin() + opening_ : tokens.end() - closing_ - surplus;
  tokens.erase(first, first + surplus);
  tokens.shrink_to_fit();
  return true;
}

}  // namespace linnet
