// What speaking a request takes, whatever its protocol.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/connection.h"
#include "server/request_fields.h"
#include "server/service.h"
#include "tasks/speech/speech_stream.h"

namespace linnet::server {

// Everything in this file throws a Refusal for what a client got wrong.

// OpenAI's fields "voice" and "speed".
OfferedVoice read_voice(const JsonField& object, const Service& service);
double read_speed(const JsonField& object);

int64_t count_characters(std::string_view utf8);
void check_text_length(int64_t characters, const Settings& settings, const std::string& param);

struct SpeechRequest {
  SpeechRequest(const Service& service, OfferedVoice chosen);

  // These read the fields "speaker", a name or a number, and "text_format".
  void read_speaker(const JsonField& object);
  void read_text_format(const JsonField& object);
  void set_speaker(int64_t id);

  // These go on top of the server's own. The last reads the fields "pitch" and "formant".
  void set_speed(double speed);
  void add_shape(double pitch, double formant);
  void read_shape(const JsonField& object);

  OfferedVoice voice;
  SpeechOptions speech;
  std::optional<bool> is_ssml;      // if it is not said, the text's start decides
  std::string text_param = "text";  // the field that holds the text
  bool is_whole = false;            // nobody hears the first audio before the last is made
  TimingKinds timings;
};

// One text, from the queue to its last sample. Destroying it cancels what is left.
class SpeechJob {
 public:
  SpeechJob(Service& service, Connection& connection, SpeechRequest request);
  ~SpeechJob();
  SpeechJob(const SpeechJob&) = delete;
  SpeechJob& operator=(const SpeechJob&) = delete;

  int sample_rate() const { return request_.voice.engine->voice().config.sample_rate; }
  int64_t characters() const { return characters_; }

  // In pieces of any size. SSML is spoken only once it has ended.
  void add_text(std::string_view text);
  void end_text();

  // Waits in the queue, unless it has begun. Throws ClientGone if the client leaves meanwhile.
  void begin();
  bool has_begun() const { return stream_ != nullptr; }

  // Audio, a timing, kEnd, or kNone if nothing comes within kPoll. Throws what went wrong.
  SpeechEvent next();

  // All of the above for an HTTP request. `use` gets the audio and the timings, and has not been
  // called if the text is refused.
  void speak_all(std::string_view text, const std::function<void(const SpeechEvent&)>& use);

  bool awaits_text() { return stream_->wait(Clock::now()); }  // all that can be said has been
  void step_aside() { ticket_->step_aside(); }

 private:
  void read_markup();
  void check_voices() const;
  void hand_over();

  Service& service_;
  Connection& connection_;
  SpeechRequest request_;
  std::optional<Admission::Ticket> ticket_;
  std::shared_ptr<SpeechStream> stream_;

  std::string text_;  // not yet given to the stream
  std::vector<Passage> passages_;
  int64_t characters_ = 0;
  bool has_ended_ = false;
  std::optional<Clock::time_point> awaited_since_;  // from the first text to the first audio
};

}  // namespace linnet::server
