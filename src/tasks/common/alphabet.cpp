#include "tasks/common/alphabet.h"

#include <algorithm>

#include "base/unicode.h"
#include "hub/companion.h"
#include "tasks/common/text_lines.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxSymbols = 1 << 20;

// The list under "character_dict:" in PaddleOCR's inference.yml. Each item is one character, so
// little of YAML can appear.
std::vector<std::string> listed_in_yaml(const ModelPath& file) {
  const std::vector<std::string> lines = lines_of_file(file);
  auto line = std::ranges::find_if(
      lines, [](const std::string& text) { return text.ends_with("character_dict:"); });
  std::vector<std::string> symbols;
  while (line != lines.end() && ++line != lines.end()) {
    const size_t dash = line->find_first_not_of(' ');
    if (dash == std::string::npos || line->compare(dash, 2, "- ") != 0) break;
    std::string item = line->substr(dash + 2);
    const char quote = item.size() > 2 && item.front() == item.back() ? item.front() : '\0';
    if (quote == '\'' || quote == '"') item = item.substr(1, item.size() - 2);
    if (quote == '\'' && item == "''") item = "'";
    if (quote == '"' && item.size() > 1 && item[0] == '\\') {
      const auto code = static_cast<char32_t>(std::strtoul(item.c_str() + 2, nullptr, 16));
      item = item.size() > 2 && is_code_point(code) ? to_utf8({&code, 1}) : item.substr(1);
    }
    symbols.push_back(item);
  }
  return symbols;
}

std::optional<ModelPath> dictionary_beside(const ModelBundle& model) {
  std::vector<fs::path> found;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(model.folder.string(), unreadable)) {
    if (is_named_as_dictionary(entry.path().filename().string())) found.push_back(entry.path());
  }
  if (found.size() > 1) {
    fail(ErrorCode::kInvalidArgument,
         "{} has {} dictionaries beside it; choose one with --alphabet", model.name, found.size());
  }
  return found.empty() ? std::nullopt : std::optional<ModelPath>(found[0]);
}

std::optional<ModelPath> alphabet_file(const ModelBundle& model) {
  constexpr std::array kNames = {"vocab.json", "labels.txt", "inference.yml", "dict.txt"};
  for (const char* name : kNames) {
    if ((model.folder / name).exists()) return model.folder / name;
  }
  if (auto dictionary = dictionary_beside(model)) return dictionary;
  for (const char* name : kNames) {
    fetch_companion(model.name, name);
    if ((model.folder / name).exists()) return model.folder / name;
  }
  return std::nullopt;
}

std::string special_token(const JsonField& config, const char* key, const char* usual) {
  const JsonField token = config[key].is_object() ? config[key]["content"] : config[key];
  return token.present() ? token.text() : usual;
}

}  // namespace

bool is_named_as_dictionary(std::string_view file_name) {
  const auto has = [&](std::string_view part) {
    return file_name.find(part) != std::string_view::npos;
  };
  return file_name.ends_with(".txt") && (has("dict") || has("keys"));
}

Alphabet Alphabet::of(const ModelBundle& model, const std::optional<std::string>& file) {
  Alphabet alphabet;
  if (const auto stated = file ? std::nullopt : model.metadata("character")) {
    alphabet.origin_ = model.name + "'s own list";
    alphabet.symbols_ = lines_in(*stated);
    return alphabet;
  }
  const std::optional<ModelPath> path = file ? ModelPath(fs::path(*file)) : alphabet_file(model);
  if (!path) return alphabet;
  if (path->filename().ends_with(".json")) return of_vocabulary(*path, model);
  alphabet.origin_ = path->string();
  alphabet.symbols_ =
      alphabet.origin_.ends_with(".yml") ? listed_in_yaml(*path) : lines_of_file(*path);
  if (alphabet.is_empty()) fail(ErrorCode::kModel, "{} lists no characters", alphabet.origin_);
  return alphabet;
}

Alphabet Alphabet::of_vocabulary(const ModelPath& file, const ModelBundle& model) {
  const JsonField config = model.json("tokenizer_config.json");
  const std::string blank = special_token(config, "pad_token", "<pad>");
  const std::string gap = special_token(config, "word_delimiter_token", "|");
  const bool lowers = config["do_lower_case"].present() && config["do_lower_case"].boolean();
  Alphabet alphabet;
  alphabet.origin_ = file.string();
  alphabet.is_complete_ = true;
  alphabet.blank_ =
      static_cast<int32_t>(model.json("config.json")["pad_token_id"].integer(0, kMaxSymbols, 0));
  read_json_file(file, [&](const JsonField& ids) {
    if (ids.keys().empty()) ids.reject("an object with the id of each symbol");
    for (const std::string& token : ids.keys()) {
      const auto id = static_cast<size_t>(ids[token].integer(0, kMaxSymbols));
      std::u32string letters = from_utf8(token == gap ? " " : token);
      if (lowers) std::ranges::transform(letters, letters.begin(), to_lower_case);
      alphabet.symbols_.resize(std::max(alphabet.symbols_.size(), id + 1));
      alphabet.symbols_[id] = to_utf8(letters);
      if (token == blank) alphabet.blank_ = static_cast<int32_t>(id);
    }
  });
  return alphabet;
}

void Alphabet::check(int64_t classes) const {
  // Tokenizers add a few special tokens after their vocabulary.
  const int64_t missing = classes - std::ssize(symbols_);
  if (blank_ < classes && (is_empty() || (missing >= 0 && missing <= (is_complete_ ? 8 : 2))))
    return;
  fail(ErrorCode::kInvalidArgument,
       "{} has {} symbols, but the model has {} classes; name its own with --alphabet", origin_,
       symbols_.size(), classes);
}

std::string Alphabet::symbol(int32_t id, int64_t classes) const {
  if (is_empty()) return fmt::format(" {}", id);
  const size_t index = is_complete_ || classes == std::ssize(symbols_) ? id : id - 1;
  if (index < symbols_.size()) return symbols_[index];
  return is_complete_ ? "" : " ";
}

std::optional<int32_t> Alphabet::id_of(std::string_view symbol, int64_t classes) const {
  const int64_t missing = is_complete_ ? 0 : classes - std::ssize(symbols_);
  if (missing == 2 && symbol == " ") return static_cast<int32_t>(classes - 1);
  const auto found = std::ranges::find(symbols_, symbol);
  if (found == symbols_.end()) return std::nullopt;
  return static_cast<int32_t>(found - symbols_.begin() + (missing > 0 ? 1 : 0));
}

}  // namespace linnet
