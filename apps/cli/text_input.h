// What the speech commands read.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/text_decoder.h"
#include "options.h"
#include "tasks/speech/text_reader.h"

namespace linnet::cli {

// The bytes of a file, or of standard input for "-", as they arrive.
class InputFile {
 public:
  static constexpr size_t kMaxLineBytes = size_t{16} << 20;

  explicit InputFile(const std::string& path);

  std::string read_some();  // waits; empty at the end

  // In UTF-8, with its line break. Of a line over the limit, it keeps enough to show that it is.
  std::optional<std::string> read_line();
  bool has_line() const { return unread_.find('\n') != std::string::npos; }  // without waiting

  // Of a regular file: checks the encoding of what is unread, and gives its size in UTF-8.
  int64_t measure_text() const;

  const std::string& name() const { return name_; }

 private:
  std::string read_utf8();

  std::string name_;
  Descriptor input_;
  std::string unread_;
  bool is_at_start_ = true;
  std::optional<TextDecoder> utf16_;
};

TextReader open_text(const std::string& path, const TextOptions& options);  // "-" as above

// With the entries of all these files, of which the later win.
TextOptions text_options(std::string language, const std::vector<std::string>& lexicons);
void declare_lexicons(Options& options, std::vector<std::string>& lexicons);

// The options that say what `speak` reads.
struct TextFlags {
  std::optional<std::string> text;
  std::string input = "-";
  bool ssml = false;
  bool phonemes = false;
  std::vector<std::string> lexicons;

  void declare(Options& options);
};

// The passages of plain text, SSML or phonemes.
class TextInput {
 public:
  // Unless it means waiting, finds out now if there is nothing to say.
  TextInput(const TextFlags& flags, TextOptions options);

  std::optional<Passage> next();

  // How much of the text next() has given, unless it comes from a pipe or a terminal.
  std::optional<double> share_read() const;

  [[noreturn]] void fail_wordless() const;

 private:
  void read_document(const TextFlags& flags, const TextOptions& options);
  bool at_end();

  std::string name_ = "the text";
  int64_t size_ = 0;  // these two in bytes of UTF-8; 0 if it is unknown
  int64_t reached_ = 0;
  std::optional<TextReader> reader_;
  std::deque<Passage> ready_;  // if there is no reader
};

}  // namespace linnet::cli
