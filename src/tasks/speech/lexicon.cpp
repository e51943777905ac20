#include "tasks/speech/lexicon.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <utility>

#include "base/error.h"
#include "base/json_field.h"
#include "base/text_decoder.h"
#include "base/unicode.h"
#include "tasks/speech/text/cleaner.h"
#include "tasks/speech/text/ipa.h"
#include "tasks/speech/text/tokenizer.h"

namespace linnet {
namespace {

using text::Token;

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kPossessive = "'s";

std::string mapped(std::string_view text, char32_t (*change)(char32_t)) {
  std::u32string characters = from_utf8(text);
  std::ranges::transform(characters, characters.begin(), change);
  return to_utf8(characters);
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r") + 1);
}

// Removes `open` and `close` if the text has both.
bool unwrap(std::string_view& text, std::string_view open, std::string_view close) {
  const size_t marks = open.size() + close.size();
  if (text.size() < marks || !text.starts_with(open) || !text.ends_with(close)) return false;
  text = trimmed(text.substr(open.size(), text.size() - marks));
  return true;
}

bool is_comment(std::string_view line) {
  return line.starts_with('#') || line.starts_with("//") || line.starts_with(';');
}

// Whether the comma, semicolon or colon at `at` ends what is written. One that follows a later word
// as in prose may belong to a respelling, and the colon of "3:16" belongs to the word.
bool separates(std::string_view line, size_t at) {
  const std::string_view rest = line.substr(at + 1);
  if (line[at] == ':' && !rest.empty() && text::is_digit(rest[0])) return false;
  return line.find(' ') > at || line[at - 1] == '"' || (!rest.empty() && rest[0] != ' ');
}

size_t start_of_entries(std::string_view document) {
  size_t at = document.find_first_not_of(" \t\r\n");
  while (at != kNone && is_comment(document.substr(at))) {
    at = document.find_first_not_of(" \t\r\n", document.find_first_of("\r\n", at));
  }
  return at;
}

std::string_view without_possessive(std::string_view word) {
  return word.ends_with(kPossessive) ? word.substr(0, word.size() - kPossessive.size()) : word;
}

// A word in lower case matches in any case, and any other only as it is or in capitals.
bool is_same_word(std::string_view entry, std::string_view word) {
  return entry == word || entry == mapped(word, to_lower_case) ||
         mapped(entry, to_upper_case) == word;
}

bool matches(std::string_view entry, const Token& token, bool is_last) {
  if (!is_last) return is_same_word(entry, token.word + token.trail);
  if (entry.ends_with('.')) return token.has_dot() && is_same_word(entry, token.word + '.');
  return is_same_word(entry, token.word) || is_same_word(entry, without_possessive(token.word));
}

}  // namespace

Lexicon Lexicon::load(const std::filesystem::path& path) {
  // Read as a stream, since it may be a pipe.
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::string block(size_t{1} << 16, '\0');
  while (file && bytes.size() <= kMaxBytes) {
    file.read(block.data(), std::ssize(block));
    bytes.append(block, 0, file.gcount());
  }
  if (!file && !file.eof()) {
    fail(ErrorCode::kIo, "cannot read the lexicon {}: {}", path.string(), system_message(errno));
  }
  return parse(bytes, path.string());
}

Lexicon Lexicon::parse(std::string_view bytes, std::string_view name) {
  Lexicon lexicon;
  std::string place(name);
  try {
    if (bytes.size() > kMaxBytes) fail(ErrorCode::kInvalidArgument, "a lexicon may have 16 MiB");
    TextDecoder decoder;
    std::u32string characters = decoder.decode(bytes);
    characters += decoder.finish();
    if (characters.starts_with(U'\uFEFF')) characters.erase(0, 1);
    const std::string document = to_utf8(characters);
    const size_t start = start_of_entries(document);
    if (start != kNone && document[start] == '{') {
      // Blank lines in place of the comments keep the lines' numbers.
      const auto lines = std::count(document.begin(), document.begin() + start, '\n');
      lexicon.add_json(std::string(lines, '\n') + document.substr(start));
      return lexicon;
    }
    if (start != kNone && (document[start] == '<' || document[start] == '[')) {
      fail(ErrorCode::kInvalidArgument,
           "a lexicon has lines such as 'nginx = engine x', or is one JSON object");
    }
    size_t number = 1;
    for (size_t at = 0; at < document.size(); ++number) {
      const size_t end = std::min(document.find_first_of("\r\n", at), document.size());
      place = fmt::format("{}, line {}", name, number);
      lexicon.add_line(std::string_view(document).substr(at, end - at));
      at = end + (document.compare(end, 2, "\r\n") == 0 ? 2 : 1);
    }
  } catch (const Error& error) {
    throw Error(ErrorCode::kInvalidArgument, error.what()).within(place);
  }
  return lexicon;
}

void Lexicon::add_line(std::string_view line) {
  line = trimmed(line.substr(0, std::min(line.find(" # "), line.find("\t# "))));
  // A spreadsheet writes its empty cells too.
  if (line.find_first_not_of(",;") == kNone || is_comment(line)) return;
  for (const std::string_view separator :
       {"=>", "->", " = ", "\t", "=", "|", ": ", " /", " [[", ";", ",", ":", " "}) {
    const size_t at = line.find(separator, 1);
    if (at == kNone) continue;
    const bool is_mark = text::is_listed(separator, "; , :");
    if (is_mark && !separates(line, at)) continue;
    const bool opens_phonemes = separator == " /" || separator == " [[";
    std::string_view written = trimmed(line.substr(0, at));
    std::string_view said = trimmed(line.substr(at + (opens_phonemes ? 1 : separator.size())));
    if (separator == "\t" && said.starts_with('=')) said = trimmed(said.substr(1));
    if (separator == "\t" && said.find('\t') != kNone) {
      fail(ErrorCode::kInvalidArgument, "there are more than two columns; start a note with #");
    }
    if (separator == " " && (said.find(", ") != kNone || said.find("; ") != kNone)) {
      fail(ErrorCode::kInvalidArgument,
           "it is unclear where the pronunciation starts; put = before it");
    }
    while (is_mark && said.ends_with(separator)) said.remove_suffix(1);
    unwrap(written, "\"", "\"");
    unwrap(said, "\"", "\"");
    return add(written, said);
  }
  fail(ErrorCode::kInvalidArgument,
       "the word has no pronunciation; write 'word = respelling' or 'word = /IPA/'");
}

void Lexicon::add_json(const std::string& document) {
  const JsonField root = JsonField::parse(document);
  for (const std::string& key : root.keys()) {
    const std::string said = root[key].text();
    try {
      add(key, trimmed(said));
    } catch (const Error& error) {
      throw error.within(fmt::format("the entry '{:.40}'", key));
    }
  }
}

void Lexicon::add(std::string_view written, std::string_view said) {
  const std::vector<Token> tokens = text::tokens_of(text::tidied(from_utf8(written)));
  if (tokens.empty() || tokens.size() > kMaxWords || tokens[0].word.empty()) {
    fail(ErrorCode::kInvalidArgument, "an entry must be for 1 to {} words", kMaxWords);
  }
  Entry entry;
  for (const Token& token : tokens) entry.words.push_back(token.word + token.trail);
  entry.words.back() = tokens.back().word + (tokens.back().has_dot() ? "." : "");

  const bool is_marked = unwrap(said, "/", "/") || unwrap(said, "[[", "]]");
  if (!is_marked && (said.starts_with('/') || said.starts_with("[["))) {
    fail(ErrorCode::kInvalidArgument, "the phonemes are not closed; write /IPA/ or [[IPA]]");
  }
  std::u32string characters = text::tidied(from_utf8(said));
  if (characters.size() > kMaxSaid) {
    fail(ErrorCode::kInvalidArgument, "a pronunciation may have {} characters", kMaxSaid);
  }
  const bool is_ipa = is_marked || text::looks_like_ipa(characters);
  if (is_ipa) characters = text::plain_ipa(std::move(characters));
  entry.is_phonemes = is_ipa && !characters.empty();
  // Dictionaries for other programs put a space after every phoneme.
  const auto spaces = static_cast<size_t>(std::ranges::count(characters, U' '));
  if (entry.is_phonemes && !is_marked && tokens.size() == 1 &&
      3 * spaces + 2 >= characters.size()) {
    std::erase(characters, U' ');
  }
  entry.said = to_utf8(characters);
  insert(mapped(without_possessive(tokens[0].word), to_lower_case), std::move(entry));
}

void Lexicon::insert(const std::string& key, Entry entry) {
  // The longest phrase wins, then the entry that asks for capitals, and then the latest.
  const auto rank = [](const Entry& of) {
    return std::pair(of.words.size(), of.words[0] != mapped(of.words[0], to_lower_case));
  };
  std::vector<Entry>& entries = entries_[key];
  const auto place = std::ranges::lower_bound(entries, rank(entry), std::greater(), rank);
  entries.insert(place, std::move(entry));
}

void Lexicon::merge(const Lexicon& other) {
  for (const auto& [key, entries] : other.entries_) {
    for (size_t i = entries.size(); i > 0; --i) insert(key, entries[i - 1]);
  }
}

std::span<const Lexicon::Entry> Lexicon::starting_with(std::string_view word) const {
  const auto found = entries_.find(mapped(without_possessive(word), to_lower_case));
  return found == entries_.end() ? std::span<const Entry>() : found->second;
}

bool Lexicon::abbreviates(const Token& token) const {
  return token.has_dot() && std::ranges::any_of(starting_with(token.word), [&](const Entry& entry) {
           return is_same_word(entry.words[0], token.word + '.');
         });
}

bool Lexicon::has(const Token& token) const { return !starting_with(token.word).empty(); }

bool Lexicon::starts_phrase(const Token& token) const {
  const std::span<const Entry> entries = starting_with(token.word);
  return !entries.empty() && entries[0].words.size() > 1;
}

const Lexicon::Entry* Lexicon::find(std::span<const Token> tokens) const {
  for (const Entry& entry : starting_with(tokens[0].word)) {
    const size_t count = entry.words.size();
    size_t i = 0;
    while (i < std::min(count, tokens.size()) && !tokens[i].is_read &&
           (i == 0 || tokens[i].cues.empty()) &&
           matches(entry.words[i], tokens[i], i + 1 == count)) {
      ++i;
    }
    if (i == count) return &entry;
  }
  return nullptr;
}

// "nginx-based" becomes two tokens if one of them has an entry.
void Lexicon::split_compounds(std::vector<Token>& tokens) const {
  std::vector<Token> result;
  for (Token& token : tokens) {
    std::vector<Token> parts;
    if (!token.is_read && token.word.find('-') != kNone && !has(token)) {
      parts = text::parts_of(token);
    }
    if (std::ranges::any_of(parts,
                            [&](const Token& part) { return find({&part, 1}) != nullptr; })) {
      std::ranges::move(parts, std::back_inserter(result));
    } else {
      result.push_back(std::move(token));
    }
  }
  tokens = std::move(result);
}

void Lexicon::apply(std::vector<Token>& tokens) const {
  split_compounds(tokens);
  for (size_t i = 0; i < tokens.size(); ++i) {
    const Entry* entry = find(std::span(tokens).subspan(i));
    if (entry == nullptr) continue;
    Token& token = tokens[i];
    for (size_t more = entry->words.size() - 1; more > 0; --more) {
      token.glyphs.push_back({' ', ' ', {}});
      token.absorb(tokens[i + 1]);
      tokens.erase(tokens.begin() + i + 1);
    }
    const std::string& last = entry->words.back();
    const bool is_possessive = token.word.ends_with(kPossessive) && !last.ends_with(kPossessive);
    token.say(entry->is_phonemes ? "[[" + entry->said + "]]" : entry->said);
    if (entry->is_phonemes) token.phonemes = from_utf8(entry->said);
    if (is_possessive && !entry->said.empty()) make_possessive(token);
    if (last.ends_with('.')) token.abbreviate();
  }
}

}  // namespace linnet
