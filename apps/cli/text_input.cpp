#include "text_input.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/unicode.h"
#include "tasks/speech/lexicon.h"
#include "tasks/speech/ssml.h"

namespace linnet::cli {
namespace {

constexpr size_t kNone = std::string::npos;
constexpr size_t kBlockBytes = 16384;
constexpr size_t kMaxPhonemeLine = size_t{1} << 16;  // a longer one is cut between words

std::string name_of(const std::string& path) { return path == "-" ? "standard input" : path; }

// What a regular file's text would take in UTF-8. That of UTF-16 is taken to be Latin.
std::optional<int64_t> size_of(const std::string& path) {
  const std::string file = path == "-" ? "/dev/stdin" : path;
  std::error_code not_regular;
  const auto size = static_cast<int64_t>(std::filesystem::file_size(file, not_regular));
  if (not_regular || size == 0) return std::nullopt;
  std::array<char, 2> start = {' ', ' '};
  std::ifstream(file).read(start.data(), start.size());
  const bool is_utf16 = std::ranges::any_of(start, [](char c) { return c == '\0' || c == '\xFF'; });
  return is_utf16 ? size / 2 : size;
}

void move_by(TextPosition& position, TextPosition distance) {
  position.characters += distance.characters;
  position.bytes += distance.bytes;
}

}  // namespace

InputFile::InputFile(const std::string& path)
    : name_(name_of(path)),
      input_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                         : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY)) {
  if (!input_) fail(ErrorCode::kIo, "cannot read {}: {}", name_, system_message(errno));
}

std::string InputFile::read_some() {
  std::string bytes = std::exchange(unread_, {});
  while (bytes.empty() && input_) {
    pollfd readable = {input_.get(), POLLIN, 0};  // an inherited pipe may be non-blocking
    poll(&readable, 1, -1);
    bytes.resize(kBlockBytes);
    const ssize_t count = read(input_.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR && errno != EAGAIN) {
      fail(ErrorCode::kIo, "cannot read {}: {}", name_, system_message(errno));
    }
    if (count == 0) input_ = Descriptor();
    bytes.resize(std::max<ssize_t>(count, 0));
  }
  return bytes;
}

std::optional<std::string> InputFile::read_line() {
  std::string line;
  for (std::string bytes = read_some(); !bytes.empty(); bytes = read_some()) {
    const size_t end = bytes.find('\n');
    if (line.size() <= kMaxLineBytes) line.append(bytes, 0, end == kNone ? kNone : end + 1);
    if (end == kNone) continue;
    unread_ = bytes.substr(end + 1);
    break;
  }
  return line.empty() ? std::nullopt : std::optional(std::move(line));
}

TextReader open_text(const std::string& path, const TextOptions& options) {
  return path == "-" ? TextReader::from_standard_input(options)
                     : TextReader::from_file(path, options);
}

TextOptions text_options(std::string language, const std::vector<std::string>& lexicons) {
  TextOptions options = {.language = std::move(language)};
  if (lexicons.empty()) return options;
  Lexicon all = Lexicon::load(lexicons.front());
  for (const std::string& path : std::span(lexicons).subspan(1)) all.merge(Lexicon::load(path));
  options.lexicon = std::make_shared<const Lexicon>(std::move(all));
  return options;
}

void declare_lexicons(Options& options, std::vector<std::string>& lexicons) {
  options.add("--lexicon", lexicons, "Your own pronunciations; may be repeated").value_name("FILE");
}

void TextFlags::declare(Options& options) {
  const Option argument = options.add("TEXT", text, "What to say (default: standard input)");
  options.add("-i,--input", input, "Read the text from a file, or - for standard input")
      .value_name("FILE")
      .excludes(argument);
  const Option markup = options.flag("--ssml", ssml, "The text is SSML");
  options.flag("--phonemes", phonemes, "The text is phonemes, as --print-phonemes writes them")
      .excludes(markup);
  declare_lexicons(options, lexicons);
}

TextInput::TextInput(const TextFlags& flags, const TextOptions& options) {
  if (!flags.text) name_ = name_of(flags.input);
  size_ = flags.text ? std::ssize(*flags.text) : size_of(flags.input);
  bool may_wait = false;
  if (flags.ssml) {
    read_document(flags, options);
  } else if (flags.phonemes && flags.text) {
    add_phonemes(*flags.text, /*is_last=*/true);
  } else if (flags.phonemes) {
    phoneme_file_.emplace(flags.input);
    may_wait = !size_;
  } else {
    reader_.emplace(flags.text ? TextReader::from_text(*flags.text, options)
                               : open_text(flags.input, options));
    may_wait = reader_->is_live();
  }
  if (!may_wait && at_end()) fail_wordless();
}

std::optional<Passage> TextInput::next() {
  if (at_end()) return std::nullopt;
  std::optional<Passage> passage = reader_ ? reader_->next() : std::move(ready_.front());
  if (!reader_) ready_.pop_front();
  if (!passage->words.empty()) reached_ = passage->words.back().source.end.bytes;
  return passage;
}

std::optional<double> TextInput::share_read() const {
  if (!size_) return std::nullopt;
  return std::min(static_cast<double>(reached_) / static_cast<double>(*size_), 1.0);
}

void TextInput::fail_wordless() const {
  fail(ErrorCode::kInvalidArgument, "there is nothing to speak: {} has no words for this voice",
       name_);
}

void TextInput::read_document(const TextFlags& flags, const TextOptions& options) {
  std::string document = flags.text.value_or("");
  if (!flags.text) {
    InputFile file(flags.input);
    for (std::string more = file.read_some(); !more.empty(); more = file.read_some()) {
      document += more;
      if (document.size() > Ssml::kMaxBytes) break;  // enough for it to be refused
    }
  }
  if (!size_) size_ = std::ssize(document);
  try {
    Ssml ssml = read_ssml(document, options);
    for (const std::string& warning : ssml.warnings) warn(warning);
    std::ranges::move(ssml.passages, std::back_inserter(ready_));
  } catch (const Error& error) {
    throw error.within("cannot read " + name_);
  }
}

void TextInput::add_phonemes(std::string_view bytes, bool is_last) {
  try {
    phonemes_ += decoder_.decode(bytes);
    if (is_last) phonemes_ += decoder_.finish();
  } catch (const Error& error) {
    throw error.within("cannot read " + name_);
  }
  size_t length = is_last ? phonemes_.size() : phonemes_.rfind('\n') + 1;
  if (length == 0 && phonemes_.size() > kMaxPhonemeLine) {
    length = std::min(phonemes_.rfind(' '), phonemes_.size() - 1) + 1;
  }
  const std::u32string_view lines = std::u32string_view(phonemes_).substr(0, length);
  for (Passage& passage : passages_of_phonemes(lines)) {
    for (Word& word : passage.words) {
      move_by(word.source.begin, phonemes_start_);
      move_by(word.source.end, phonemes_start_);
    }
    ready_.push_back(std::move(passage));
  }
  move_by(phonemes_start_, {std::ssize(lines), std::ssize(to_utf8(lines))});
  phonemes_.erase(0, length);
}

bool TextInput::at_end() {
  while (ready_.empty() && phoneme_file_) {
    const std::string bytes = phoneme_file_->read_some();
    if (bytes.empty()) phoneme_file_.reset();
    add_phonemes(bytes, /*is_last=*/bytes.empty());
  }
  return reader_ ? reader_->at_end() : ready_.empty();
}

}  // namespace linnet::cli
