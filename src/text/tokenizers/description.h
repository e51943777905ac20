// A tokenizer as its files give it, whatever their format.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/model_path.h"
#include "text/tokenizers/vocabulary.h"

namespace linnet::tokenizers {

// Pairs of tokens, in order of rank.
class MergeList {
 public:
  void add(std::string_view left, std::string_view right);
  void add(std::string_view line);  // the two, with a space between them

  size_t size() const { return bounds_.size() / 2; }
  std::pair<std::string_view, std::string_view> operator[](size_t rank) const {
    return {part(2 * rank), part(2 * rank + 1)};
  }

 private:
  std::string_view part(size_t i) const {
    return {bytes_.data() + bounds_[i], bounds_[i + 1] - bounds_[i]};
  }

  std::string bytes_;
  std::vector<uint32_t> bounds_ = {0};
};

struct AddedToken {
  std::string content;
  bool is_special = false;
  bool is_normalized = false;  // looked for after the normalizer has run, not before
  bool is_single_word = false;
  bool strips_left = false;
  bool strips_right = false;

  static AddedToken read(const JsonField& field);
};

enum class ModelKind : uint8_t { kBpe, kWordPiece, kUnigram, kLongestMatch };

struct Description {
  ModelPath file;  // for messages
  ModelKind kind = ModelKind::kBpe;
  JsonField settings = JsonField::parse("{}");  // laid out as tokenizer.json, without its lists
  Vocabulary vocabulary;
  MergeList merges;
  std::vector<double> scores;  // by id, for Unigram
  std::vector<AddedToken> added_tokens;
};

// Errors name the file.
Description read_description(const ModelPath& folder_or_file);
Description read_tokenizer_json(const ModelPath& file);
Vocabulary read_vocab_json(const ModelPath& file);

// Throws if a file is too large, empty or a failed download.
void check_download(std::string_view bytes);

// A file in UTF-8 or UTF-16, as UTF-8 with no byte order mark: part of `bytes`, or of `storage`.
// It is not checked.
std::string_view file_text(std::string_view bytes, std::string& storage);

}  // namespace linnet::tokenizers
