// Finds a tokenizer's files, and reads those that came before tokenizer.json.
#include "text/tokenizers/description.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/text_decoder.h"
#include "base/unicode.h"
#include "text/tokenizers/byte_level.h"
#include "text/tokenizers/components.h"
#include "text/tokenizers/families.h"

namespace linnet::tokenizers {
namespace {

constexpr size_t kMaxFileBytes = size_t{256} << 20;
constexpr std::string_view kByteOrderMark = "\uFEFF";

// Gives `read` each line without its end. Errors name the file and the line.
template <typename Read>
void read_lines(const ModelPath& file, const Read& read) {
  const FileContent content = file.read();
  int64_t number = 0;
  try {
    std::string storage;
    std::string_view text = content.text().empty() ? "" : file_text(content.text(), storage);
    const char line_end = text.find('\n') == kNowhere ? '\r' : '\n';
    while (!text.empty()) {
      ++number;
      std::string_view line = text.substr(0, text.find(line_end));
      text.remove_prefix(std::min(line.size() + 1, text.size()));
      if (find_invalid_utf8(line) != kNowhere) {
        fail(ErrorCode::kModel, "this is not UTF-8; save the file in that encoding");
      }
      // Other kinds of space can be tokens.
      line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
      read(line, number);
    }
  } catch (const Error& error) {
    throw error.within(file.string() + (number > 0 ? fmt::format(", line {}", number) : ""));
  }
}

MergeList read_merges_txt(const ModelPath& file) {
  MergeList merges;
  read_lines(file, [&](std::string_view line, int64_t number) {
    if (!line.empty() && !(number == 1 && line.starts_with("#version"))) merges.add(line);
  });
  return merges;
}

std::vector<std::string_view> split_vocab_bin(std::string_view bytes) {
  const auto take = [&](size_t size) {
    if (size > bytes.size()) {
      fail(ErrorCode::kModel, "the file is cut off, or is no vocabulary; export it again");
    }
    bytes.remove_prefix(size);
    return std::string_view(bytes.data() - size, size);
  };
  const auto take_number = [&] {
    uint32_t number = 0;
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
    return number;
  };
  const uint32_t count = take_number();
  if (count > kMaxTokenId + 1U) {
    fail(ErrorCode::kModel, "it claims {} tokens; the limit is {}", count, kMaxTokenId + 1);
  }
  std::vector<std::string_view> tokens;
  while (tokens.size() < count) tokens.push_back(take(take_number()));
  return tokens;
}

// In the printable spelling, whether the file has that or literal bytes.
Vocabulary read_vocab_bin(const ModelPath& file) {
  const FileContent content = file.read();
  try {
    check_download(content.text());
    const std::vector<std::string_view> tokens = split_vocab_bin(content.text());
    const bool is_literal = std::ranges::find(tokens, " ") != tokens.end();
    Vocabulary vocabulary;
    for (int64_t id = 0; id < std::ssize(tokens); ++id) {
      if (tokens[id].empty()) continue;
      std::string bytes;
      if (!is_literal) append_literal(tokens[id], bytes);
      std::string spelling;
      append_printable(is_literal ? tokens[id] : bytes, spelling);
      vocabulary.add(spelling, id);
    }
    return vocabulary;
  } catch (const Error& error) {
    throw error.within(file.string());
  }
}

Description read_blueprint(const ModelPath& file) {
  Description description{.file = file, .vocabulary = read_vocab_bin(file)};
  const ModelPath merges = file.parent() / "merges.txt";
  if (merges.exists()) description.merges = read_merges_txt(merges);
  if (description.merges.size() == 0) description.kind = ModelKind::kLongestMatch;
  describe_blueprint(description);
  return description;
}

Description read_byte_level_files(const ModelPath& file) {
  Description description{.file = file, .vocabulary = read_vocab_json(file)};
  description.merges = read_merges_txt(file.parent() / "merges.txt");
  describe_family(description);
  return description;
}

Description read_vocab_txt(const ModelPath& file) {
  Description description{.file = file, .kind = ModelKind::kWordPiece};
  read_lines(file, [&](std::string_view line, int64_t) { description.vocabulary.add(line); });
  describe_family(description);
  return description;
}

[[noreturn]] void fail_sentencepiece(const ModelPath& file) {
  fail(ErrorCode::kNotImplemented,
       "{} is in SentencePiece's format; convert it to tokenizer.json with transformers' "
       "save_pretrained",
       file.string());
}

Description read_folder(const ModelPath& folder) {
  for (const char* name : {"tokenizer.json", "vocab.json", "vocab.txt", "vocab.bin"}) {
    const ModelPath file = folder / name;
    if (file.exists() && !file.is_folder()) return read_description(file);
  }
  for (const char* name : {"tokenizer.model", "spiece.model", "sentencepiece.bpe.model"}) {
    if ((folder / name).exists()) fail_sentencepiece(folder / name);
  }
  fail(ErrorCode::kModel,
       "{} holds no tokenizer; add its tokenizer.json, vocab.json and merges.txt, vocab.txt or "
       "vocab.bin",
       folder.string());
}

}  // namespace

void MergeList::add(std::string_view left, std::string_view right) {
  for (const std::string_view token : {left, right}) {
    bytes_ += token;
    bounds_.push_back(static_cast<uint32_t>(bytes_.size()));
  }
}

void MergeList::add(std::string_view line) {
  const size_t space = line.find(' ');
  if (space == kNowhere || space != line.rfind(' ')) {
    fail(ErrorCode::kModel, "merge {} must be two tokens with one space between them", size() + 1);
  }
  add(line.substr(0, space), line.substr(space + 1));
}

AddedToken AddedToken::read(const JsonField& field) {
  const bool is_special = flag(field["special"], false);
  return {.content = field["content"].text(),
          .is_special = is_special,
          .is_normalized = flag(field["normalized"], !is_special),
          .is_single_word = flag(field["single_word"], false),
          .strips_left = flag(field["lstrip"], false),
          .strips_right = flag(field["rstrip"], false)};
}

void check_download(std::string_view bytes) {
  const auto refuse = [](std::string_view problem) {
    fail(ErrorCode::kModel, "the file {}; download it again", problem);
  };
  if (bytes.empty()) refuse("is empty");
  if (bytes.starts_with("version https://git-lfs")) refuse("is a Git LFS pointer");
  for (const char* start : {"<!DOCTYPE", "<!doctype", "<html"}) {
    if (bytes.starts_with(start)) refuse("is a web page");
  }
  if (bytes.size() > kMaxFileBytes) {
    fail(ErrorCode::kModel, "the file is over 256 MiB, the limit for a tokenizer");
  }
}

std::string_view file_text(std::string_view bytes, std::string& storage) {
  check_download(bytes);
  const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF") ||
                        bytes.substr(0, 2).find('\0') != kNowhere;
  if (is_utf16) {
    TextDecoder decoder;
    storage = to_utf8(decoder.decode(bytes));
    storage += to_utf8(decoder.finish());
    bytes = storage;
  }
  return bytes.substr(bytes.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

Description read_description(const ModelPath& folder_or_file) {
  const ModelPath& path = folder_or_file;
  if (path.is_folder()) return read_folder(path);
  const std::string name = path.filename();
  const bool is_companion = name == "merges.txt" || name == "config.json" ||
                            name == "tokenizer_config.json" || name.ends_with(".safetensors") ||
                            name.ends_with(".onnx") || name.ends_with(".gguf");
  if (is_companion && path.exists()) {
    return read_folder(path.parent().string().empty() ? std::filesystem::path(".") : path.parent());
  }
  if (name.ends_with(".model") && path.exists()) fail_sentencepiece(path);
  if (name.ends_with("vocab.json")) return read_byte_level_files(path);
  if (name.ends_with("vocab.bin")) return read_blueprint(path);
  return name.ends_with(".txt") ? read_vocab_txt(path) : read_tokenizer_json(path);
}

}  // namespace linnet::tokenizers
