#include "timestamp_writer.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/json.h"
#include "base/subtitles.h"
#include "base/text_table.h"
#include "base/unicode.h"

namespace linnet::cli {
namespace {

// Rounded down, so that no time lies beyond the end of the audio.
int64_t milliseconds_in(int64_t samples, int sample_rate) { return samples * 1000 / sample_rate; }

// A list of words, one on each line. Phonemes and marks go inside them, so that every element has
// the same keys.
class JsonWriter : public TimestampWriter {
 public:
  JsonWriter(OutputFile& file, int sample_rate) : file_(file), sample_rate_(sample_rate) {}

  TimingKinds kinds() const override { return {.words = true, .phonemes = true, .marks = true}; }

  void add(const Timing& timing) override {
    if (timing.kind == Timing::Kind::kMark) {
      next_marks_.push_back(Json::object({{"name", timing.text}, {"time", seconds(timing.start)}}));
    } else if (timing.kind == Timing::Kind::kPhoneme) {
      phonemes_.push_back(Json::object({{"phoneme", timing.text},
                                        {"start", seconds(timing.start)},
                                        {"end", seconds(timing.end)}}));
    } else {
      write_word();
      word_ = timing;
      marks_ = std::exchange(next_marks_, {});
    }
  }

  void finish() override {
    marks_.insert(marks_.end(), next_marks_.begin(), next_marks_.end());
    write_word();
    file_.write(is_empty_ ? "[]\n" : "\n]\n");
  }

 private:
  double seconds(int64_t samples) const {
    return static_cast<double>(milliseconds_in(samples, sample_rate_)) / 1000;
  }

  void write_word() {
    if (!word_) return;
    const Json word = Json::object({{"word", word_->text},
                                    {"start", seconds(word_->start)},
                                    {"end", seconds(word_->end)},
                                    {"text_start", word_->source.begin.characters},
                                    {"text_end", word_->source.end.characters},
                                    {"byte_start", word_->source.begin.bytes},
                                    {"byte_end", word_->source.end.bytes},
                                    {"phonemes", std::exchange(phonemes_, {})},
                                    {"marks", marks_}});
    file_.write((std::exchange(is_empty_, false) ? "[\n" : ",\n") + word.text());
  }

  OutputFile& file_;
  int sample_rate_;
  bool is_empty_ = true;
  std::optional<Timing> word_;
  std::vector<Json> phonemes_;
  std::vector<Json> marks_;
  std::vector<Json> next_marks_;
};

// Broadcasters' custom: two lines of 42 characters, shown for 7 seconds at most.
constexpr size_t kLineLength = 42;
constexpr int64_t kLongestCueMs = 7000;
constexpr int64_t kLongestGapMs = 1000;  // inside a cue
constexpr size_t kMaxHeldWords = 200;

struct CueWord {
  std::string text;
  size_t length = 0;  // in characters
  int64_t start_ms = 0;
  int64_t end_ms = 0;
  bool is_joined = false;  // no space came before it, as after a dash or in Chinese
};

using CueWords = std::span<const CueWord>;

size_t length_of(CueWords words) {
  size_t length = words.size() - 1;
  for (const CueWord& word : words) length += word.length;
  return length;
}

// How many of two or more words go before a cut: near the middle, and after a clause if one ends
// near it. A cut that leaves a side longer than `longest` is the last choice.
size_t best_cut(CueWords words, size_t longest) {
  const size_t total = length_of(words);
  size_t best = 1;
  size_t lowest_cost = std::numeric_limits<size_t>::max();
  size_t before = 0;
  for (size_t count = 1; count < words.size(); ++count) {
    const CueWord& last = words[count - 1];
    before += last.length + 1;
    const size_t longer_side = std::max(before - 1, total - before);
    const bool ends_clause = last.text.find_last_of(",;:") == last.text.size() - 1;
    const size_t cost =
        longer_side + (ends_clause ? 0 : total / 4) + (longer_side > longest ? total : 0);
    if (cost >= lowest_cost) continue;
    lowest_cost = cost;
    best = count;
  }
  return best;
}

// SRT or WebVTT: a cue for each sentence, or several for a long one.
class SubtitleWriter : public TimestampWriter {
 public:
  SubtitleWriter(OutputFile& file, int sample_rate, Subtitles::Format format)
      : file_(file), sample_rate_(sample_rate), subtitles_(format) {
    file_.write(subtitles_.header());
  }

  TimingKinds kinds() const override { return {.words = true}; }

  void add(const Timing& timing) override {
    CueWord word = {.text = on_one_line(timing.punctuated),
                    .length = from_utf8(timing.punctuated).size(),
                    .start_ms = milliseconds_in(timing.start, sample_rate_),
                    .end_ms = milliseconds_in(timing.end, sample_rate_)};
    const size_t lead = timing.punctuated.find(timing.text);
    const int64_t begin = timing.source.begin.bytes - static_cast<int64_t>(lead);
    word.is_joined = lead != std::string::npos && begin == text_end_;
    text_end_ = begin + std::ssize(timing.punctuated);
    if (!held_.empty() && word.start_ms - held_.back().end_ms > kLongestGapMs) finish();
    if (word.length > 0) held_.push_back(std::move(word));
    if (timing.ends_sentence || held_.size() == kMaxHeldWords) finish();
  }

  void finish() override {
    if (!held_.empty()) write_cues(held_);
    held_.clear();
  }

 private:
  void write_cues(CueWords words) {
    const bool is_brief = words.back().end_ms - words.front().start_ms <= kLongestCueMs;
    if (words.size() == 1 || (is_brief && length_of(words) <= kLineLength)) {
      return write_cue(words, line_of(words));
    }
    size_t cut = best_cut(words, kLineLength);
    const CueWords upper = words.first(cut);
    const CueWords lower = words.subspan(cut);
    if (is_brief && std::max(length_of(upper), length_of(lower)) <= kLineLength) {
      return write_cue(words, line_of(upper) + '\n' + line_of(lower));
    }
    cut = best_cut(words, 2 * kLineLength);
    write_cues(words.first(cut));
    write_cues(words.subspan(cut));
  }

  void write_cue(CueWords words, const std::string& lines) {
    file_.write(subtitles_.cue(words.front().start_ms, words.back().end_ms, lines));
  }

  static std::string line_of(CueWords words) {
    std::string line;
    for (const CueWord& word : words)
      line += (line.empty() || word.is_joined ? "" : " ") + word.text;
    return line;
  }

  OutputFile& file_;
  int sample_rate_;
  Subtitles subtitles_;
  std::vector<CueWord> held_;
  int64_t text_end_ = 0;  // of the last word's punctuation, in bytes
};

}  // namespace

std::unique_ptr<TimestampWriter> TimestampWriter::open(const std::filesystem::path& name,
                                                       OutputFile& file, int sample_rate) {
  std::string extension = name.extension().string();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(letter & 0xFF));
  if (extension != ".srt" && extension != ".vtt") {
    return std::make_unique<JsonWriter>(file, sample_rate);
  }
  return std::make_unique<SubtitleWriter>(
      file, sample_rate, extension == ".vtt" ? Subtitles::Format::kVtt : Subtitles::Format::kSrt);
}

}  // namespace linnet::cli
