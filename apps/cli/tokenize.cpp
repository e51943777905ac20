#include <algorithm>
#include <charconv>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/json_field.h"
#include "command.h"
#include "formats/packed_folder.h"
#include "hub/model_folder.h"
#include "lef_summary.h"
#include "print.h"
#include "text/tokenizer.h"
#include "text_input.h"

namespace linnet::cli {
namespace {

using Ids = std::vector<int32_t>;

constexpr size_t kMaxInputBytes = size_t{1} << 30;
constexpr size_t kMaxQuotedBytes = 20;

std::string read_all(InputFile& input) {
  std::string bytes;
  for (std::string part = input.read_some(); !part.empty(); part = input.read_some()) {
    bytes += part;
    if (bytes.size() > kMaxInputBytes) {
      fail(ErrorCode::kInvalidArgument, "{} is over 1 GiB; give it in parts", input.name());
    }
  }
  return bytes;
}

// As this command prints them, with or without --json.
Ids parse_ids(std::string_view text) {
  constexpr std::string_view kSeparators = " \t\r\n,[]";
  Ids ids;
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(kSeparators), text.size()));
    if (text.empty()) return ids;
    const std::string_view word = text.substr(0, text.find_first_of(kSeparators));
    int32_t id = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), id);
    if (error != std::errc() || end != word.data() + word.size()) {
      fail(ErrorCode::kInvalidArgument, "{} is not a token's id; give whole numbers, as in '15 7'",
           Json(word.substr(0, kMaxQuotedBytes)).text());
    }
    ids.push_back(id);
    text.remove_prefix(word.size());
  }
}

class Tokenize : public Command {
 public:
  void declare(Options& options) override {
    options.add("MODEL", model_, "A tokenizer's file or folder, or owner/name on the hub")
        .required();
    const Option text = options.add("TEXT", text_, "Taken as it is (default: standard input)");
    options.add("-i,--input", input_, "Read the text from a file, or - for standard input")
        .value_name("FILE")
        .excludes(text);
    options.flag("--decode", decodes_, "The text is ids; print what they say");
    options.flag("--no-special", omits_special_,
                 "Add no special tokens; with --decode, print none");
    options.flag("--pieces", shows_pieces_,
                 "Show each id's token; with --decode, the text that it adds");
    options.flag("--batch", is_batch_, "Read a JSON value on each line, and print one for each")
        .excludes(text);
    options.flag("--json", json_, "Print the result as JSON");
  }

  void run() override {
    const std::filesystem::path path = resolve_tokenizer(model_);
    check_if_packed(path);
    tokenizer_ = Tokenizer::load(open_if_packed(path));
    if (text_) return answer(*text_);
    InputFile input(input_);
    if (is_batch_) return run_batch(input);
    const std::string text = read_all(input);
    try {
      answer(text);
    } catch (const Error& error) {
      throw error.within(input.name());
    }
  }

 private:
  void run_batch(InputFile& input) {
    json_ = true;
    int64_t number = 0;
    while (const std::optional<std::string> line = input.read_line()) {
      ++number;
      if (line->find_first_not_of(" \t\r\n") == std::string::npos) continue;
      try {
        if (line->size() > InputFile::kMaxLineBytes) {
          fail(ErrorCode::kInvalidArgument, "it is over 16 MiB; give it without --batch");
        }
        answer(decodes_ ? *line : JsonField::parse_strict(*line).called("it").text());
      } catch (const Error& error) {
        throw error.within(fmt::format("{}, line {}", input.name(), number));
      }
    }
  }

  void answer(std::string_view text) const {
    if (decodes_) return print_decoded(parse_ids(text));
    const Ids ids = tokenizer_->encode(text, !omits_special_);
    if (shows_pieces_) {
      std::vector<std::string> tokens;
      for (const int32_t id : ids) tokens.emplace_back(tokenizer_->token_of(id).value_or(""));
      return print_pieces(ids, tokens, "token");
    }
    if (json_) return print_json(ids);
    std::string line;
    for (const int32_t id : ids) line.append(line.empty() ? "" : " ").append(std::to_string(id));
    print_line(line);
  }

  void print_decoded(const Ids& ids) const {
    for (const int32_t id : ids) {
      if (id >= 0 && id < tokenizer_->size()) continue;
      fail(ErrorCode::kInvalidArgument, "there is no token {}; the ids of {} are from 0 to {}", id,
           model_, tokenizer_->size() - 1);
    }
    if (!shows_pieces_) {
      const std::string text = tokenizer_->decode(ids, omits_special_);
      return json_ ? print_json(text) : print_line(text);
    }
    TokenDecoder stream(tokenizer_, omits_special_);
    std::vector<std::string> texts;
    for (const int32_t id : ids) texts.push_back(stream.push(id));
    if (!texts.empty()) texts.back() += stream.finish();
    print_pieces(ids, texts, "text");
  }

  // Quoted even for people, since spaces and line breaks matter here.
  void print_pieces(const Ids& ids, const std::vector<std::string>& pieces, const char* key) const {
    std::vector<Json> entries;
    std::string lines;
    for (size_t i = 0; i < ids.size(); ++i) {
      if (json_) {
        entries.push_back(Json::object({{"id", ids[i]}, {key, pieces[i]}}));
      } else {
        lines += fmt::format("{}\t{}\n", ids[i], Json(pieces[i]).text());
      }
    }
    json_ ? print_json(entries) : print(lines);
  }

  std::string model_;
  std::optional<std::string> text_;
  std::string input_ = "-";
  bool decodes_ = false;
  bool omits_special_ = false;
  bool shows_pieces_ = false;
  bool is_batch_ = false;
  bool json_ = false;
  std::shared_ptr<const Tokenizer> tokenizer_;
};

}  // namespace

std::unique_ptr<Command> tokenize_command() { return std::make_unique<Tokenize>(); }

}  // namespace linnet::cli
