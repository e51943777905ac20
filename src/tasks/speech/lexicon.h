#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace linnet {

namespace text {
struct Token;
}

// The user's own pronunciations of words and phrases. docs/text.md describes the formats.
class Lexicon {
 public:
  static constexpr size_t kMaxBytes = size_t{16} << 20;
  static constexpr size_t kMaxWords = 8;   // in a phrase
  static constexpr size_t kMaxSaid = 500;  // characters

  // Errors name the file, or `name`, and the line.
  static Lexicon load(const std::filesystem::path& path);
  static Lexicon parse(std::string_view bytes, std::string_view name = "the lexicon");

  // Adds the entries of another, which win over those here.
  void merge(const Lexicon& other);

  // The rest is for the front end.

  // Says the tokens that have entries. A phrase becomes one token.
  void apply(std::vector<text::Token>& tokens) const;
  // Whether an entry starts with this word and the dot after it.
  bool abbreviates(const text::Token& token) const;
  bool has(const text::Token& token) const;  // at the start of an entry
  bool starts_phrase(const text::Token& token) const;

 private:
  struct Entry {
    std::vector<std::string> words;  // each with the punctuation after it
    std::string said;                // empty to say nothing
    bool is_phonemes = false;
  };

  void add_line(std::string_view line);
  void add_json(const std::string& document);
  void add(std::string_view written, std::string_view said);
  void insert(const std::string& key, Entry entry);
  std::span<const Entry> starting_with(std::string_view word) const;
  const Entry* find(std::span<const text::Token> tokens) const;
  void split_compounds(std::vector<text::Token>& tokens) const;

  // By the first word in lower case. Those that should win come first.
  std::unordered_map<std::string, std::vector<Entry>> entries_;
};

}  // namespace linnet
