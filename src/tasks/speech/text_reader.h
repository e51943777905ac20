#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "tasks/speech/text_decoder.h"
#include "tasks/speech/text_splitter.h"

namespace linnet {

// The passages of a text, read no further ahead than needed. Errors name the source.
class TextReader {
 public:
  // `cuts_clauses` is TextSplitter's.
  static TextReader from_text(std::string_view text, bool cuts_clauses = false);
  static TextReader from_file(const std::filesystem::path& path, bool cuts_clauses = false);
  static TextReader from_standard_input(bool cuts_clauses = false);

  // Waits for the next passage; nothing at the end. When a pipe or a terminal falls silent after a
  // line or a sentence, that is taken as complete.
  std::optional<Passage> next();
  bool at_end();  // waits likewise

  // A pipe or a terminal, for which next() may wait long.
  bool is_live() const { return live_; }
  const std::string& name() const { return name_; }

 private:
  TextReader(std::string name, bool cuts_clauses)
      : name_(std::move(name)), splitter_(cuts_clauses) {}
  void attach(int descriptor);
  void read_more();
  void add(std::string_view bytes, bool is_last);

  std::string name_;
  Descriptor input_;  // empty once all is read
  bool live_ = false;
  bool paused_ = true;
  TextDecoder decoder_;
  TextSplitter splitter_;
};

}  // namespace linnet
