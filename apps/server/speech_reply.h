// Sound as OpenAI's speech route sends it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "audio/audio_writer.h"
#include "audio/resampler.h"
#include "base/json.h"
#include "base/json_field.h"
#include "server/http.h"
#include "tasks/speech/narrator.h"

namespace linnet::server {

struct ReplyFormat {
  std::string_view name;
  AudioFormat format;
  std::string_view content_type;
};

// These read the fields "response_format" and "stream_format", or throw a Refusal.
const ReplyFormat& read_reply_format(const JsonField& body);
bool wants_events(const JsonField& body);

// Encodes sound, and sends it as it is or in server-sent events. The head of the reply waits for
// the first of it, so that an error until then has its proper status.
class SpeechReply {
 public:
  SpeechReply(Exchange& exchange, const ReplyFormat& format, bool has_events, int sample_rate);
  SpeechReply(const SpeechReply&) = delete;
  SpeechReply& operator=(const SpeechReply&) = delete;

  void add_audio(std::span<const float> samples);
  void add_timing(const Timing& timing);
  void finish(int64_t characters);

 private:
  void collect(std::span<const std::byte> bytes);
  void send_event(const Json::Members& members);
  void send_audio();

  Exchange& exchange_;
  bool has_events_;
  std::string_view content_type_;
  int sample_rate_;
  int sent_rate_;
  Resampler resampler_;
  std::string encoded_;  // and not yet sent
  AudioWriter writer_;
};

}  // namespace linnet::server
