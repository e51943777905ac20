#include "server/speech_job.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "audio/voice_shape.h"
#include "base/log.h"
#include "server/model_job.h"
#include "server/refusal.h"
#include "tasks/speech/ssml.h"
#include "tasks/speech/text_options.h"

namespace linnet::server {
namespace {

using Kind = SpeechEvent::Kind;

// Each holds an engine and its working memory until the text ends.
constexpr size_t kMaxVoicesInText = 16;

// Nothing if the rest of the text has yet to decide that.
std::optional<bool> starts_as_ssml(std::string_view text, bool is_whole) {
  constexpr std::string_view kDoctype = "<!DOCTYPE speak";
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  const bool may_be_markup = text.empty() || text.starts_with('<');
  if (!is_whole && may_be_markup && text.size() < kDoctype.size()) return std::nullopt;
  const std::string_view opening = text.substr(0, text.find_first_of(" \t\r\n/>"));
  return opening == "<speak" || opening == "<?xml" || text.starts_with(kDoctype);
}

}  // namespace

OfferedVoice read_voice(const JsonField& object, const Service& service) {
  return service.voices.find(from_client("voice", [&] {
    const JsonField field = object["voice"];
    return field.is_object() ? field["id"].text() : field.present() ? field.text() : "";
  }));
}

double read_speed(const JsonField& object) {
  constexpr double kMinSpeed = 0.25;
  constexpr double kMaxSpeed = 4;
  return number_field(object, "speed", kMinSpeed, kMaxSpeed).value_or(1);
}

int64_t count_characters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; });
}

void check_text_length(int64_t characters, const Settings& settings, const std::string& param) {
  if (std::cmp_less_equal(characters, settings.max_text)) return;
  throw Refusal(400, "text_too_long",
                fmt::format("the text is over this server's limit of {} characters (--max-text)",
                            settings.max_text),
                param);
}

SpeechRequest::SpeechRequest(const Service& service, OfferedVoice chosen)
    : voice(std::move(chosen)), speech(service.speech) {
  if (voice.speaker) speech.choose_speaker(*voice.engine->extensions(), *voice.speaker);
}

void SpeechRequest::read_speaker(const JsonField& object) {
  const JsonField field = object["speaker"];
  const VoiceConfig& config = voice.engine->voice().config;
  if (!field.present() || (field.is_text() && field.text().empty())) return;
  from_client("speaker", [&] {
    if (field.is_number()) return set_speaker(field.integer(0, config.speakers - 1));
    const SpeechEngine::Extensions extended = voice.engine->extensions();
    const std::string speaker = field.text();
    speech.choose_speaker(*extended, extended->has_speaker(speaker) ? speaker : excerpt(speaker));
  });
}

void SpeechRequest::set_speaker(int64_t id) {
  speech.speaker = id;
  speech.speaker_name.clear();
}

void SpeechRequest::read_text_format(const JsonField& object) {
  const std::optional<std::string> format = text_field(object, "text_format");
  if (!format) return;
  if (format != "text" && format != "ssml") {
    throw Refusal(400, "invalid_value", "text_format must be text or ssml", "text_format");
  }
  is_ssml = format == "ssml";
}

void SpeechRequest::set_speed(double speed) {
  if (speed != 1 && !voice.engine->voice().config.has_speed) {
    throw Refusal(400, "invalid_value", fmt::format("{} has only one speed", voice.name), "speed");
  }
  speech.speed =
      std::clamp(speech.speed * speed, 1 / VoiceConfig::kMaxStretch, VoiceConfig::kMaxStretch);
}

void SpeechRequest::add_shape(double pitch, double formant) {
  speech.pitch = std::clamp(speech.pitch + pitch, -VoiceShape::kMaxPitch, VoiceShape::kMaxPitch);
  speech.formant =
      std::clamp(speech.formant + formant, -VoiceShape::kMaxFormant, VoiceShape::kMaxFormant);
}

void SpeechRequest::read_shape(const JsonField& object) {
  const auto read = [&](const char* name, double most) {
    return number_field(object, name, -most, most).value_or(0);
  };
  add_shape(read("pitch", VoiceShape::kMaxPitch), read("formant", VoiceShape::kMaxFormant));
}

SpeechJob::SpeechJob(Service& service, Connection& connection, SpeechRequest request)
    : service_(service), connection_(connection), request_(std::move(request)) {
  connection_.begin_work();
}

SpeechJob::~SpeechJob() {
  connection_.on_stall({});
  if (stream_) stream_->close();
}

void SpeechJob::add_text(std::string_view text) {
  if (text.empty()) return;
  if (characters_ == 0) awaited_since_ = Clock::now();
  characters_ += count_characters(text);
  check_text_length(characters_, service_.settings, request_.text_param);
  // The stream would take a text with NUL near its start for UTF-16.
  std::ranges::replace_copy(text, std::back_inserter(text_), '\0', ' ');
  if (!request_.is_ssml) request_.is_ssml = starts_as_ssml(text_, /*is_whole=*/false);
  hand_over();
}

void SpeechJob::end_text() {
  if (!request_.is_ssml) request_.is_ssml = starts_as_ssml(text_, /*is_whole=*/true);
  if (request_.is_ssml == true) read_markup();
  has_ended_ = true;
  hand_over();
}

void SpeechJob::read_markup() {
  const SpeechEngine& engine = *request_.voice.engine;
  Ssml ssml;
  try {
    ssml = read_ssml(std::exchange(text_, {}),
                     text_options_for(engine, request_.speech, service_.lexicon));
  } catch (const Error& error) {
    throw Refusal(400, "invalid_ssml", error.what(), request_.text_param);
  }
  passages_ = std::move(ssml.passages);
  check_voices();
  if (!ssml.warnings.empty()) warn("in a request's SSML: " + excerpt(ssml.warnings.front()));
}

// Now, while the client can still be told.
void SpeechJob::check_voices() const {
  const auto refusal = [&](const std::string& message) {
    return Refusal(400, "invalid_ssml", message, request_.text_param);
  };
  const SpeechEngine::Extensions own = request_.voice.engine->extensions();
  std::map<std::string, OfferedVoice> guests;
  for (const Passage& passage : passages_) {
    const std::string& name = passage.delivery.voice;
    const bool is_guest = !name.empty() && !own->has_speaker(name);
    if (is_guest && !guests.contains(name)) guests[name] = service_.voices.find(name);
    if (guests.size() > kMaxVoicesInText) {
      throw refusal(fmt::format("a text may name at most {} voices", kMaxVoicesInText));
    }
    const OfferedVoice& voice = is_guest ? guests[name] : request_.voice;
    const bool changes_speed = passage.delivery.speed != 1 || request_.speech.speed != 1;
    if (changes_speed && !voice.engine->voice().config.has_speed) {
      throw refusal(voice.name + " has only one speed");
    }
    if (is_guest && request_.timings.any() && !voice.has_timestamps()) {
      throw refusal(voice.name + " gives no timestamps");
    }
  }
}

void SpeechJob::hand_over() {
  if (!stream_) return;
  if (request_.is_ssml == false) stream_->write(std::exchange(text_, {}));
  if (!has_ended_) return;
  if (!passages_.empty()) stream_->write_passages(std::move(passages_));
  service_.metrics.characters += characters_;
  stream_->flush();
}

void SpeechJob::begin() {
  if (stream_) return;
  wait_in_queue(ticket_.emplace(service_.admission), service_, connection_);
  connection_.on_stall([this] { step_aside(); });

  SpeechStream::Options options = {.speech = request_.speech};
  if (request_.is_whole) options.chunking.first = options.chunking.longest;
  options.timings = request_.timings;
  options.voices = [&voices = service_.voices](const std::string& name) {
    return voices.find(name).engine;
  };
  options.lexicon = service_.lexicon;
  stream_ = SpeechStream::open(request_.voice.engine, options, nullptr);
  hand_over();
}

SpeechEvent SpeechJob::next() {
  SpeechEvent event = stream_->read(Clock::now() + kPoll);
  if (event.kind == Kind::kFailed) std::rethrow_exception(event.failure);
  if (event.kind != Kind::kAudio) return event;
  service_.metrics.audio_seconds += static_cast<double>(event.samples.size()) / sample_rate();
  if (const auto since = std::exchange(awaited_since_, std::nullopt)) {
    service_.metrics.first_audio_seconds.add(seconds_since(*since));
  }
  return event;
}

void SpeechJob::speak_all(std::string_view text,
                          const std::function<void(const SpeechEvent&)>& use) {
  add_text(text);
  end_text();
  begin();
  std::vector<SpeechEvent> held;  // marks may come even if no audio does
  bool has_audio = false;
  for (SpeechEvent event = next(); event.kind != Kind::kEnd; event = next()) {
    if (connection_.has_ended()) throw ClientGone();
    if (event.kind == Kind::kNone) continue;
    has_audio = has_audio || event.kind == Kind::kAudio;
    held.push_back(std::move(event));
    if (!has_audio) continue;
    for (const SpeechEvent& ready : std::exchange(held, {})) use(ready);
  }
  // The rest of the reply needs no working memory, though it may wait long for the client.
  std::exchange(stream_, nullptr)->close();
  if (!has_audio) {
    throw Refusal(400, "nothing_to_speak", std::string(kNothingToSpeak), request_.text_param);
  }
}

}  // namespace linnet::server
