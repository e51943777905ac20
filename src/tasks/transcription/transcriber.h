// Speech to text, for a recording of any length. docs/transcription.md describes the method.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tasks/transcription/transcription_model.h"
#include "tasks/transcription/window_decoder.h"

namespace linnet {

struct TranscriptionOptions {
  std::string language;    // a code or a name in English; empty to detect it
  bool translate = false;  // into English
  // Cuts the text into timed segments. A recording longer than the model's window always is.
  bool timestamps = false;
  std::string prompt;      // text that might have come before, such as the spelling of names
  double temperature = 0;  // 0 takes the likeliest token
  uint64_t seed = 0;
};

struct TranscriptSegment {
  double start = 0;  // seconds, within the recording
  double end = 0;
  std::string text;                    // with the space, if any, that parts it from the one before
  std::vector<int32_t> tokens;         // of the text
  double average_log_probability = 0;  // these two are of the window that it is from
  double no_speech_probability = 0;
};

struct Transcript {
  std::string text;      // with no space at either end
  std::string language;  // its code; empty if it was not given and nothing was said
  double seconds = 0;
  std::vector<TranscriptSegment> segments;  // none is blank
};

std::string without_outer_spaces(std::string_view text);

// For one thread at a time.
class Transcriber {
 public:
  // Gets each segment once it is final. Returning false ends the transcript there.
  using SegmentSink = std::function<bool(const TranscriptSegment&)>;

  explicit Transcriber(std::shared_ptr<const TranscriptionModel> model)
      : model_(std::move(model)), decoder_(*model_) {}

  const TranscriptionModel& model() const { return *model_; }

  // Any thread may set its urgency, or cancel it, which makes transcribe() throw Cancelled.
  Job& job() { return decoder_.job(); }
  void set_trace(Trace* trace) { decoder_.set_trace(trace); }

  // Throws what transcribe() would about the options.
  void check(const TranscriptionOptions& options) const;

  // The samples are of one channel, at the model's sample_rate().
  Transcript transcribe(std::span<const float> samples, const TranscriptionOptions& options,
                        const SegmentSink& on_segment = {});

 private:
  std::shared_ptr<const TranscriptionModel> model_;
  WindowDecoder decoder_;
};

}  // namespace linnet
