#include "tasks/transcription/transcriber.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "audio/pcm.h"
#include "base/error.h"
#include "base/log.h"
#include "tasks/transcription/token_rules.h"
#include "tasks/transcription/voicing.h"

namespace linnet {
namespace {

constexpr int64_t kFramesPerTimestamp = 2;

// Whisper's authors take a window for empty if it passes both of these. So may one short word.
constexpr double kNoSpeechProbability = 0.6;
constexpr double kUnsureLogProbability = -1;
// On noise it may also repeat itself without end, and is then sure of each token.
constexpr double kDoubtedSpeechProbability = 0.3;

// These are in frames of 10 ms.
constexpr int64_t kLongPause = 400;
constexpr int64_t kKeptPause = 100;
constexpr int64_t kTimestampError = 200;
constexpr int64_t kSlowTokenFrames = 33;
constexpr int64_t kMissedSpeech = 150;

// What the options come to for one model.
struct Request {
  Request(const TranscriptionModel& model, const TranscriptionOptions& options) {
    const ControlTokens& controls = model.controls;
    check_between("the temperature", options.temperature, 0, 100);
    language = controls.is_multilingual() ? controls.usual_language : "en";
    if (!options.language.empty()) language = controls.language_code(options.language);
    if (options.translate && !controls.is_multilingual())
      fail(ErrorCode::kInvalidArgument, "the model knows only English, and so cannot translate");
    const bool translates = options.translate || controls.usually_translates;
    task = translates ? controls.translate : controls.transcribe;

    const std::string text = without_outer_spaces(options.prompt);
    if (text.empty()) return;
    prompt = model.tokenizer->encode(' ' + text, false);
    if (std::ranges::any_of(prompt, [&](int32_t token) { return token >= controls.end; }))
      fail(ErrorCode::kInvalidArgument, "the prompt holds one of Whisper's control tokens");
    // Half of the context is left for the transcript.
    const int64_t kept = std::min(std::ssize(prompt), (model.sizes.context - 1) / 2);
    prompt.erase(prompt.begin(), prompt.end() - kept);
    prompt.insert(prompt.begin(), controls.earlier_text);
  }

  std::string language;  // empty until it is detected
  int32_t task = 0;
  std::vector<int32_t> prompt;
};

// What the decoder wrote for a window.
struct Draft {
  bool is_doubtful() const {
    if (is_cut_off && no_speech_probability > kDoubtedSpeechProbability) return true;
    return no_speech_probability > kNoSpeechProbability &&
           average_log_probability < kUnsureLogProbability;
  }

  std::vector<int32_t> tokens;  // without the end token
  std::string language;
  double average_log_probability = 0;
  double no_speech_probability = 0;
  bool is_cut_off = false;
};

// One recording, a window at a time.
class Transcription {
 public:
  Transcription(const TranscriptionModel& model, WindowDecoder& decoder,
                std::span<const float> samples, const TranscriptionOptions& options,
                const Transcriber::SegmentSink& on_segment)
      : model_(model),
        controls_(model.controls),
        decoder_(decoder),
        on_segment_(on_segment),
        samples_(samples),
        request_(model, options),
        features_(model, samples),
        is_long_(features_.frames() > model.window_frames),
        has_timestamps_(is_long_ || options.timestamps || controls_.usually_has_timestamps),
        chooser_(controls_, options.temperature, options.seed),
        result_{.language = request_.language,
                .seconds = static_cast<double>(samples.size()) / model.sample_rate()} {}

  Transcript run() && {
    for (int64_t first = 0; first < features_.frames() && !has_stopped_;) {
      const Range window = {first, std::min(first + model_.window_frames, features_.frames())};
      first = features_.is_steady(window) ? window.end : add_window(window);
    }
    result_.text = without_outer_spaces(result_.text);
    return std::move(result_);
  }

 private:
  // Gives where the next one starts.
  int64_t add_window(Range window) {
    decoder_.listen(features_, {window.begin, window.begin + model_.window_frames});
    const Draft draft = write_all(window);
    if (draft.is_doubtful() && !has_pitch(samples_of(window), model_.sample_rate()))
      return window.end;
    // Whisper's first time must come early, so after a long pause it may have to make words up.
    const int64_t sound = after_pause(window);
    const auto first_end = std::ranges::find_if(draft.tokens | std::views::drop(1),
                                                [&](int32_t token) { return is_time(token); });
    if (sound > window.begin && first_end != draft.tokens.end() &&
        frame_of(*first_end, window) <= sound) {
      return sound;
    }
    return add_segments(draft, window);
  }

  std::span<const float> samples_of(Range frames) const {
    const int64_t hop = model_.mel.stft().hop();
    return samples_.subspan(frames.begin * hop, frames.size() * hop);
  }

  // Shortly before the first sound, if a long pause comes first in a long recording.
  int64_t after_pause(Range frames) const {
    int64_t first = frames.begin;
    if (!is_long_ || frames.size() < kLongPause ||
        !features_.is_steady({first, first + kLongPause})) {
      return first;
    }
    while (first + kKeptPause < frames.end &&
           features_.is_steady({first, first + 2 * kKeptPause})) {
      first += kKeptPause;
    }
    return first;
  }

  bool is_time(int32_t token) const { return token >= controls_.first_timestamp(); }

  int64_t frame_of(int32_t time, Range window) const {
    return window.begin + (time - controls_.first_timestamp()) * kFramesPerTimestamp;
  }

  double no_speech_probability(std::span<const float> first_logits) const {
    return std::exp(first_logits[controls_.no_speech()] - log_sum_exp(first_logits));
  }

  // Music is lively too, so the model listens to these frames alone.
  bool holds_speech(Range frames) {
    if (features_.lively_frames(frames) <= kMissedSpeech) return false;
    decoder_.listen(features_, frames);
    return no_speech_probability(decoder_.read({&controls_.start, 1})) < kDoubtedSpeechProbability;
  }

  std::string likeliest_language(std::span<const float> logits) const {
    const auto logit_of = [&](const auto& language) { return logits[language.second]; };
    return std::ranges::max_element(controls_.languages, {}, logit_of)->first;
  }

  // Reads all that comes before the text, and gives the logits of its first token.
  std::span<float> start(Draft& draft, bool has_timestamps) {
    decoder_.forget_tokens();
    const std::span<float> logits = decoder_.read({&controls_.start, 1});
    draft.no_speech_probability = no_speech_probability(logits);
    draft.language = result_.language.empty() ? likeliest_language(logits) : result_.language;

    std::vector<int32_t> tokens = request_.prompt;
    if (!tokens.empty()) {
      decoder_.forget_tokens();
      tokens.push_back(controls_.start);
    }
    if (controls_.is_multilingual())
      tokens.insert(tokens.end(), {controls_.languages.at(draft.language), request_.task});
    if (!has_timestamps) tokens.push_back(controls_.no_timestamps);
    return tokens.empty() ? logits : decoder_.read(tokens);
  }

  Draft write(bool has_timestamps) {
    Draft draft;
    double sum = 0;
    int count = 0;
    for (std::span<float> logits = start(draft, has_timestamps);;
         logits = decoder_.read({&draft.tokens.back(), 1})) {
      const auto [token, log_probability] = chooser_.choose(logits, draft.tokens, has_timestamps);
      sum += log_probability;
      ++count;
      if (token == controls_.end) break;
      draft.tokens.push_back(token);
      draft.is_cut_off = decoder_.room() <= 1;
      if (draft.is_cut_off) break;
    }
    draft.average_log_probability = sum / count;
    return draft;
  }

  int64_t text_length(const Draft& draft) const {
    return std::ranges::count_if(draft.tokens,
                                 [&](int32_t token) { return token < controls_.end; });
  }

  // Without timestamps, Whisper may stop at a pause. If its text seems short for the sound, it
  // tries with them, and that stands if it is sure of much more.
  Draft write_all(Range window) {
    Draft draft = write(has_timestamps_);
    if (has_timestamps_ || window.size() < kLongPause ||
        text_length(draft) * kSlowTokenFrames >= features_.lively_frames(window)) {
      return draft;
    }
    Draft timed = write(true);
    const bool is_better = !timed.is_cut_off &&
                           timed.average_log_probability > kUnsureLogProbability &&
                           text_length(timed) > text_length(draft) * 5 / 4 + 2;
    return is_better ? std::move(timed) : std::move(draft);
  }

  // Two times in a row end one segment and start the next. What follows the last pair is
  // unfinished, unless a time ends it, and the next window takes it up. Gives where that starts.
  int64_t add_segments(const Draft& draft, Range window) {
    const auto both_times = [&](int32_t a, int32_t b) { return is_time(a) && is_time(b); };
    std::span<const int32_t> rest = draft.tokens;
    int64_t reached = window.begin;
    for (auto last = std::ranges::adjacent_find(rest, both_times); last != rest.end();
         last = std::ranges::adjacent_find(rest, both_times)) {
      const int64_t begin = is_time(rest[0]) ? frame_of(rest[0], window) : reached;
      reached = frame_of(*last, window);
      add_segment(draft, {rest.begin(), last}, {begin, reached}, window);
      rest = {last + 1, rest.end()};
    }
    const bool is_closed = rest.size() > 1 && is_time(rest.back());
    if (!is_closed && reached > window.begin) return reached;

    if (draft.is_cut_off) {
      warn(
          fmt::format("the text from {:.1f} s on filled the model's context, so some may be "
                      "repeated or missing",
                      seconds_at(reached)));
    }
    const int64_t begin = !rest.empty() && is_time(rest[0]) ? frame_of(rest[0], window) : reached;
    const int64_t end = is_closed ? frame_of(rest.back(), window) : window.end;
    add_segment(draft, rest, {begin, end}, window);
    // That time says that nothing more was spoken, which is not always so.
    const bool has_missed =
        window.end < features_.frames() && end > window.begin && holds_speech({end, window.end});
    return has_missed ? end : window.end;
  }

  double seconds_at(int64_t frame) const {
    const double milliseconds =
        std::round(static_cast<double>(frame) * model_.frame_seconds() * 1000);
    return std::min(milliseconds, std::floor(result_.seconds * 1000)) / 1000;
  }

  void add_segment(const Draft& draft, std::span<const int32_t> tokens, Range frames,
                   Range window) {
    if (has_stopped_ || features_.is_steady({frames.begin - kTimestampError, window.end})) return;
    TranscriptSegment segment = {.start = seconds_at(after_pause(frames)),
                                 .end = seconds_at(std::max(frames.begin, frames.end)),
                                 .average_log_probability = draft.average_log_probability,
                                 .no_speech_probability = draft.no_speech_probability};
    std::ranges::copy_if(tokens, std::back_inserter(segment.tokens),
                         [&](int32_t token) { return token < controls_.end; });
    segment.text = model_.tokenizer->decode(segment.tokens);
    if (without_outer_spaces(segment.text).empty()) return;
    result_.language = draft.language;
    result_.text += segment.text;
    result_.segments.push_back(std::move(segment));
    has_stopped_ = on_segment_ && !on_segment_(result_.segments.back());
  }

  const TranscriptionModel& model_;
  const ControlTokens& controls_;
  WindowDecoder& decoder_;
  const Transcriber::SegmentSink& on_segment_;
  std::span<const float> samples_;
  Request request_;
  Features features_;
  bool is_long_;
  bool has_timestamps_;
  TokenChooser chooser_;
  Transcript result_;
  bool has_stopped_ = false;
};

}  // namespace

std::string without_outer_spaces(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kSpaces) + 1));
}

void Transcriber::check(const TranscriptionOptions& options) const {
  const Request request(*model_, options);
}

Transcript Transcriber::transcribe(std::span<const float> samples,
                                   const TranscriptionOptions& options,
                                   const SegmentSink& on_segment) {
  return Transcription(*model_, decoder_, samples, options, on_segment).run();
}

}  // namespace linnet
