#include "tasks/speech/text_queue.h"

#include <utility>

#include "base/error.h"

namespace linnet {
namespace {

size_t weight_of(const std::optional<Passage>& passage) {
  constexpr size_t kOverhead = 16;
  return kOverhead + (passage ? passage->text.size() : 0);
}

std::u32string decode_text(std::string_view text) {
  TextDecoder decoder;
  const std::u32string characters = decoder.decode(text);
  return characters + decoder.finish();
}

}  // namespace

// Writing never waits for room, since the writer may be the one who reads the audio.
void TextQueue::check_room(size_t characters) const {
  if (characters_ + characters <= kMaxCharacters) return;
  fail(ErrorCode::kOutOfMemory, "at most {} characters can wait to be spoken; give the rest later",
       kMaxCharacters);
}

void TextQueue::write(std::string_view text) {
  check_room(text.size());
  // After a fault, the start of a character is forgotten too, or it would spoil every later piece.
  TextDecoder decoder = std::exchange(decoder_, {});
  splitter_.add(decoder.decode(text));
  decoder_ = std::move(decoder);
  collect();
  is_open_ = true;
  pause_at_ = Clock::now() + std::chrono::milliseconds(TextSplitter::kPauseMilliseconds);
}

void TextQueue::write_phonemes(std::string_view phonemes) {
  check_room(phonemes.size());
  write_passages(passages_of_phonemes(decode_text(phonemes)));
}

void TextQueue::write_passages(std::vector<Passage> passages) {
  size_t characters = 0;
  for (const Passage& passage : passages) characters += passage.text.size();
  check_room(characters);
  end_sentence();
  for (Passage& passage : passages) push(std::move(passage));
  is_open_ = true;
}

bool TextQueue::end_text() {
  // An open text can always be ended.
  if (!is_open_) check_room(0);
  const bool is_whole = end_sentence();
  push(std::nullopt);
  is_open_ = false;
  return is_whole;
}

bool TextQueue::end_sentence() {
  bool is_whole = true;
  try {
    splitter_.add(decoder_.finish());
  } catch (const Error&) {
    is_whole = false;
  }
  splitter_.finish();
  collect();
  decoder_ = {};
  splitter_ = TextSplitter(options_);
  pause_at_ = Clock::time_point::max();
  return is_whole;
}

void TextQueue::pause() {
  splitter_.pause();
  collect();
  pause_at_ = Clock::time_point::max();
}

void TextQueue::set_options(TextOptions options) {
  splitter_ = TextSplitter(options);
  options_ = std::move(options);
}

void TextQueue::clear() { *this = TextQueue(options_); }

void TextQueue::collect() {
  while (splitter_.has_next()) push(splitter_.next());
}

void TextQueue::push(std::optional<Passage> passage) {
  characters_ += weight_of(passage);
  entries_.push_back({std::move(passage), Clock::now()});
}

TextQueue::Entry TextQueue::take() {
  Entry entry = std::move(entries_.front());
  entries_.pop_front();
  characters_ -= weight_of(entry.passage);
  return entry;
}

}  // namespace linnet
