#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text_decoder.h"
#include "runtime/scheduler.h"
#include "tasks/speech/text_splitter.h"

namespace linnet {

inline constexpr std::string_view kNothingToSpeak =
    "there is nothing to speak: the text has no words for this voice";

inline constexpr std::string_view kCutCharacter = "the text ends inside a UTF-8 character";

// What has been written to a stream and not yet spoken. A call that throws adds nothing.
class TextQueue {
 public:
  // About four times the length of War and Peace. Each passage or end counts for a few more.
  static constexpr size_t kMaxCharacters = size_t{12} << 20;

  struct Entry {
    std::optional<Passage> passage;  // none for the end of a text
    Clock::time_point ready;
  };

  explicit TextQueue(TextOptions options) : options_(std::move(options)), splitter_(options_) {}

  // UTF-8, cut anywhere.
  void write(std::string_view text);
  // Whole sentences. Ends the sentence of any text before them.
  void write_phonemes(std::string_view phonemes);
  void write_passages(std::vector<Passage> passages);  // likewise
  // False if the text stopped inside a character, which is then left out.
  bool end_text();
  void clear();

  const TextOptions& options() const { return options_; }
  void set_options(TextOptions options);  // only between texts

  // Whether anything has been written since the last end.
  bool is_open() const { return is_open_; }
  bool empty() const { return entries_.empty(); }
  Entry take();

  // When to call pause(), which takes a finished line or sentence as complete. It may be never.
  Clock::time_point pause_at() const { return pause_at_; }
  void pause();

 private:
  void check_room(size_t characters) const;
  bool end_sentence();
  void collect();
  void push(std::optional<Passage> passage);

  TextOptions options_;
  TextDecoder decoder_;
  TextSplitter splitter_;
  std::deque<Entry> entries_;
  size_t characters_ = 0;
  bool is_open_ = false;
  Clock::time_point pause_at_ = Clock::time_point::max();
};

}  // namespace linnet
