#include "text_input.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/unicode.h"
#include "tasks/speech/lexicon.h"
#include "tasks/speech/ssml.h"

namespace linnet::cli {
namespace {

constexpr size_t kNone = std::string::npos;
constexpr std::string_view kByteOrderMark = "\uFEFF";
constexpr size_t kBlockBytes = 16384;
constexpr int64_t kMaxMeasuredBytes = int64_t{64} << 20;  // more would delay the first sound

std::string name_of(const std::string& path) { return path == "-" ? "standard input" : path; }

}  // namespace

InputFile::InputFile(const std::string& path)
    : name_(name_of(path)),
      input_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                         : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY)) {
  if (!input_) fail(ErrorCode::kIo, "cannot read {}: {}", name_, system_message(errno));
}

std::string InputFile::read_some() {
  std::string bytes;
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

// UTF-8 is not checked here, so that one bad line does not end the input.
std::string InputFile::read_utf8() {
  std::string text = std::exchange(unread_, {});
  while (text.empty() && input_) {
    text = read_some();
    const bool is_first = std::exchange(is_at_start_, false);
    if (is_first && (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")))
      utf16_.emplace();
    try {
      if (utf16_) text = to_utf8(text.empty() ? utf16_->finish() : utf16_->decode(text));
    } catch (const Error& error) {
      throw error.within("cannot read " + name_);
    }
    if (is_first && text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  }
  return text;
}

std::optional<std::string> InputFile::read_line() {
  std::string line;
  for (std::string bytes = read_utf8(); !bytes.empty(); bytes = read_utf8()) {
    const size_t end = bytes.find('\n');
    if (line.size() <= kMaxLineBytes) line.append(bytes, 0, end == kNone ? kNone : end + 1);
    if (end == kNone) continue;
    unread_ = bytes.substr(end + 1);
    break;
  }
  return line.empty() ? std::nullopt : std::optional(std::move(line));
}

int64_t InputFile::measure_text() const {
  TextDecoder decoder;
  std::string block(kBlockBytes, '\0');
  size_t size = 0;
  try {
    for (off_t offset = lseek(input_.get(), 0, SEEK_CUR);;) {
      const ssize_t count = pread(input_.get(), block.data(), block.size(), offset);
      if (count < 0) fail(ErrorCode::kIo, "{}", system_message(errno));
      if (count == 0) return static_cast<int64_t>(size + to_utf8(decoder.finish()).size());
      size += to_utf8(decoder.decode(std::string_view(block).substr(0, count))).size();
      offset += count;
    }
  } catch (const Error& error) {
    throw error.within("cannot read " + name_);
  }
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

TextInput::TextInput(const TextFlags& flags, TextOptions options) {
  if (!flags.text) name_ = name_of(flags.input);
  if (flags.ssml) {
    read_document(flags, options);
  } else {
    options.is_phonemes = flags.phonemes;
    reader_.emplace(flags.text ? TextReader::from_text(*flags.text, options)
                               : open_text(flags.input, options));
    size_ = reader_->size().value_or(0);
    // One wrong byte near the end of a book would otherwise cost hours.
    if (!flags.text && size_ > 0 && size_ <= kMaxMeasuredBytes) {
      size_ = InputFile(flags.input).measure_text();
    }
  }
  if (!(reader_ && reader_->is_live()) && at_end()) fail_wordless();
}

std::optional<Passage> TextInput::next() {
  if (at_end()) return std::nullopt;
  std::optional<Passage> passage = reader_ ? reader_->next() : std::move(ready_.front());
  if (!reader_) ready_.pop_front();
  if (!passage->words.empty()) reached_ = passage->words.back().source.end.bytes;
  return passage;
}

std::optional<double> TextInput::share_read() const {
  if (size_ == 0) return std::nullopt;
  return std::min(static_cast<double>(reached_) / static_cast<double>(size_), 1.0);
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
  try {
    Ssml ssml = read_ssml(document, options);
    for (const std::string& warning : ssml.warnings) warn(warning);
    for (Passage& passage : ssml.passages) {
      if (!passage.words.empty()) size_ = passage.words.back().source.end.bytes;
      ready_.push_back(std::move(passage));
    }
  } catch (const Error& error) {
    throw error.within("cannot read " + name_);
  }
}

bool TextInput::at_end() { return reader_ ? reader_->at_end() : ready_.empty(); }

}  // namespace linnet::cli
