#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/text_decoder.h"
#include "tasks/speech/text_splitter.h"

namespace linnet {

// The passages of a text, read no further ahead than needed. Errors name the source.
class TextReader {
 public:
  static TextReader from_text(std::string_view text, const TextOptions& options = {});
  static TextReader from_file(const std::filesystem::path& path, const TextOptions& options = {});
  static TextReader from_standard_input(const TextOptions& options = {});

  // Waits for the next passage; nothing at the end. When a pipe or a terminal falls silent after a
  // line or a sentence, that is taken as complete.
  std::optional<Passage> next();
  bool at_end();  // waits likewise

  // A pipe or a terminal, for which next() may wait long.
  bool is_live() const { return live_; }
  // A file's or a text's size, about as TextPosition::bytes counts it.
  std::optional<int64_t> size() const {
    if (!file_bytes_) return std::nullopt;
    return decoder_.is_utf16() ? *file_bytes_ / 2 : *file_bytes_;
  }
  const std::string& name() const { return name_; }

 private:
  TextReader(std::string name, const TextOptions& options)
      : name_(std::move(name)), splitter_(options) {}
  void attach(int descriptor);
  void read_more();
  void add(std::string_view bytes, bool is_last);

  std::string name_;
  Descriptor input_;  // empty once all is read
  std::optional<int64_t> file_bytes_;
  bool live_ = false;
  bool paused_ = true;
  TextDecoder decoder_;
  TextSplitter splitter_;
};

}  // namespace linnet
