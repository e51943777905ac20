// tokenizer.json and vocab.json. simdjson walks their long lists, with no tree; the few settings
// around those are left to JsonField, for its messages.
#include <simdjson.h>

#include <array>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "text/tokenizers/components.h"
#include "text/tokenizers/description.h"

namespace linnet::tokenizers {
namespace {

namespace json = simdjson::ondemand;

constexpr size_t kMaxDiagnosedBytes = size_t{16} << 20;  // JsonField's limit

// `tokenizers` rounds a number's digits to a double, and then divides by a power of ten. That can
// be one bit off, and the bit decides between splits that would otherwise tie, as in "aaa".
double read_score(json::value value) {
  const std::string_view text = value.raw_json_token();
  const double nearest = value.get_double();
  uint64_t digits = 0;
  double scale = 1;
  bool is_fraction = false;
  for (const char c : text) {
    if (c >= '0' && c <= '9') {
      if (digits > (UINT64_MAX - 9) / 10) return nearest;
      digits = digits * 10 + (c - '0');
      if (is_fraction) scale *= 10;
    } else if (c == '.') {
      is_fraction = true;
    } else if (c == 'e' || c == 'E') {
      return nearest;
    }
  }
  return std::copysign(static_cast<double>(digits) / scale, nearest);
}

void read_ids(json::object tokens, Vocabulary& vocabulary) {
  for (json::field entry : tokens) {
    const std::string_view token = entry.unescaped_key();
    int64_t id = 0;
    if (entry.value().get(id) != simdjson::SUCCESS) {
      fail(ErrorCode::kModel, "the id of '{}' must be a whole number", token);
    }
    vocabulary.add(token, id);
  }
}

// Gives `read` the two elements of a list, and their positions.
template <typename Read>
void read_pair(json::array pair, std::string_view wanted, const Read& read) {
  int size = 0;
  for (json::value element : pair) {
    if (size < 2) read(element, size);
    ++size;
  }
  if (size != 2) fail(ErrorCode::kModel, "each entry of {}", wanted);
}

void read_scores(json::array entries, Description& description) {
  for (json::value entry : entries) {
    read_pair(entry, "model.vocab must be a token and its score", [&](json::value value, int at) {
      if (at == 0) return description.vocabulary.add(value.get_string());
      description.scores.push_back(read_score(value));
    });
  }
}

void read_merges(json::array entries, MergeList& merges) {
  for (json::value entry : entries) {
    if (entry.type() == json::json_type::string) {
      merges.add(entry.get_string());
      continue;
    }
    std::array<std::string_view, 2> pair;
    read_pair(entry, "model.merges must be two tokens",
              [&](json::value value, int at) { pair[at] = value.get_string(); });
    merges.add(pair[0], pair[1]);
  }
}

// A copy of an object, in which `read` gives the JSON that stands for each member.
template <typename Read>
std::string copy_object(json::object object, const Read& read) {
  std::string copy = "{";
  for (json::field member : object) {
    const std::string_view key = member.unescaped_key();
    if (copy.size() > 1) copy += ',';
    copy += Json(key).text() + ':' + read(key, member.value());
  }
  return copy + '}';
}

std::string copy_value(json::value value) {
  return std::string(simdjson::to_json_string(value).value());
}

// Moves the long lists into `description`, leaving empty ones.
std::string read_model(json::object model, Description& description) {
  return copy_object(model, [&](std::string_view key, json::value value) -> std::string {
    if (key == "vocab" && value.type() == json::json_type::object) {
      read_ids(value, description.vocabulary);
      return "{}";
    }
    if (key == "vocab") {
      read_scores(value, description);
    } else if (key == "merges") {
      read_merges(value, description.merges);
    } else {
      return copy_value(value);
    }
    return "[]";
  });
}

ModelKind kind_of(const JsonField& model) {
  if (!model.present()) fail(ErrorCode::kModel, "there is no model in it, so it is no tokenizer");
  const bool has_scores = model["vocab"].is_list();
  // Early files name no type.
  const std::string type = text_or(model["type"], has_scores                  ? "Unigram"
                                                  : model["merges"].present() ? "BPE"
                                                                              : "WordPiece");
  if (type == "Unigram") {
    if (!has_scores) model["vocab"].reject("a list of tokens with their scores");
    return ModelKind::kUnigram;
  }
  if (type != "BPE" && type != "WordPiece") fail_unknown("model", type);
  if (!model["vocab"].is_object()) model["vocab"].reject("an object that gives each token's id");
  if (type == "WordPiece") return ModelKind::kWordPiece;
  if (!model["merges"].present()) model["merges"].reject("a list");
  return ModelKind::kBpe;
}

// Gives `read` the file's root. simdjson tells little of what is wrong, so after a fault the whole
// file goes to JsonField, which finds the line of any mistake in the syntax.
template <typename Read>
void parse_file(const ModelPath& file, const Read& read) {
  const FileContent content = file.read();
  try {
    std::string storage;
    const simdjson::padded_string text(file_text(content.text(), storage));
    content.release_pages();
    const auto check_syntax = [&] {
      if (content.text().size() <= kMaxDiagnosedBytes) JsonField::parse(content.text());
    };
    try {
      json::parser parser;
      json::document document = parser.iterate(text);
      read(document.get_object());
    } catch (const simdjson::simdjson_error&) {
      check_syntax();
      fail(ErrorCode::kModel,
           "the JSON is damaged, or has a comment or a value of the wrong kind; mend it or "
           "download it again");
    } catch (const Error&) {
      check_syntax();
      throw;
    }
  } catch (const Error& error) {
    throw error.within(file.string());
  }
}

}  // namespace

Description read_tokenizer_json(const ModelPath& file) {
  Description description{.file = file};
  parse_file(file, [&](json::object root) {
    const std::string settings = copy_object(root, [&](std::string_view key, json::value value) {
      return key == "model" ? read_model(value, description) : copy_value(value);
    });
    description.settings = JsonField::parse(settings);
    description.kind = kind_of(description.settings["model"]);
    for (const JsonField& token : description.settings["added_tokens"].elements()) {
      description.added_tokens.push_back(AddedToken::read(token));
    }
  });
  return description;
}

Vocabulary read_vocab_json(const ModelPath& file) {
  Vocabulary vocabulary;
  parse_file(file, [&](json::object root) { read_ids(root, vocabulary); });
  return vocabulary;
}

}  // namespace linnet::tokenizers
