// The routes of Piper's HTTP server, in all its versions.
#include <algorithm>
#include <charconv>

#include "audio/audio_writer.h"
#include "audio/voice_shape.h"
#include "base/json.h"
#include "base/text_decoder.h"
#include "base/unicode.h"
#include "server/http.h"
#include "server/protocols.h"
#include "server/refusal.h"
#include "server/speech_job.h"

namespace linnet::server {
namespace {

// A reply is held whole, since its header states its size.
constexpr int64_t kMaxMinutes = 60;

// A WAV file in memory, which counts towards the limit for them all.
class HeldReply {
 public:
  HeldReply(Service& service, int sample_rate)
      : held_(service),
        sample_rate_(sample_rate),
        writer_(ByteSink::of(bytes_), {.sample_rate = sample_rate}) {}

  void add(std::span<const float> samples) {
    writer_.write(samples);
    if (writer_.samples() > kMaxMinutes * 60 * sample_rate_) {
      throw Refusal(
          400, "text_too_long",
          fmt::format("this route gives at most {} minutes of audio; use /v1/audio/speech",
                      kMaxMinutes),
          "text");
    }
    held_.grow_to(bytes_.size());
  }

  std::string_view finish() {
    writer_.finish();
    return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()};
  }

 private:
  HeldBytes held_;
  int sample_rate_;
  std::vector<std::byte> bytes_;
  AudioWriter writer_;
};

// A body may be a file as it was saved, in UTF-16 or with a byte order mark.
std::string in_utf8(std::string_view bytes) {
  return from_client("text", [&] {
    TextDecoder decoder;
    std::u32string characters = decoder.decode(bytes);
    characters += decoder.finish();
    if (characters.starts_with(U'\uFEFF')) characters.erase(0, 1);
    return to_utf8(characters);
  });
}

bool has_text(const Exchange& exchange) { return form_field(exchange.query(), "text").has_value(); }

std::string text_of_form(std::string_view form) { return in_utf8(*form_field(form, "text")); }

// The fields of a query or a form, with `text` in place of theirs, as if they had come in JSON.
JsonField fields_of_form(std::string_view form, const std::string& text) {
  Json::Members members = {{"text", text}};
  for (const char* name : {"voice", "speaker", "speaker_id", "text_format", "length_scale",
                           "noise_scale", "noise_w_scale", "noise_w", "pitch", "formant"}) {
    // A form sends the fields that were left blank too.
    const std::string value = form_field(form, name).value_or("");
    if (!value.empty()) members.emplace_back(name, value);
  }
  return parse_object(Json::object(members).text());
}

// Piper 1.2 took plain text and later versions JSON, whatever the content type claimed.
JsonField read_fields(Exchange& exchange, const Service& service) {
  const std::string& query = exchange.query();
  if (exchange.method() != "POST") return fields_of_form(query, text_of_form(query));
  const std::string bytes = exchange.read_body(service.settings.max_body);
  const std::string type = in_lower_case(exchange.header("Content-Type"));
  if (exchange.path() != "/" || type.starts_with("application/json")) return parse_object(bytes);
  if (type.starts_with("multipart/")) {
    throw Refusal(415, "invalid_http",
                  "a multipart form is not supported; send JSON or plain text");
  }
  if (bytes.empty() && has_text(exchange)) return fields_of_form(query, text_of_form(query));
  const std::string body = in_utf8(bytes);
  const size_t first = body.find_first_not_of(" \t\r\n");
  if (first != std::string::npos && body[first] == '{') return parse_object(body);
  if (type.starts_with("application/x-www-form-urlencoded") && form_field(body, "text")) {
    return fields_of_form(body, text_of_form(body));
  }
  return fields_of_form(query, body);
}

// Piper takes a number in a string too.
template <typename Number>
std::optional<Number> number_in_text(const JsonField& field, Number low, Number high) {
  if (!field.is_text()) return std::nullopt;
  const std::string text = field.text();
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool is_number = error == std::errc() && end == text.data() + text.size();
  return is_number && value >= low && value <= high ? std::optional(value) : std::nullopt;
}

std::optional<double> read_scale(const JsonField& fields, const std::string& name, double low,
                                 double high) {
  if (const auto scale = number_in_text(fields[name], low, high)) return scale;
  return number_field(fields, name, low, high);
}

// Never a name, though some voices have numbers for names.
int64_t read_speaker_id(const JsonField& field, const VoiceConfig& config) {
  if (const auto id = number_in_text<int64_t>(field, 0, config.speakers - 1)) return *id;
  return from_client("speaker_id", [&] { return field.integer(0, config.speakers - 1); });
}

SpeechRequest read_request(const JsonField& fields, const Service& service) {
  SpeechRequest request(service, service.voices.find(text_field(fields, "voice").value_or("")));
  const VoiceConfig& config = request.voice.engine->voice().config;
  request.is_whole = true;
  request.read_text_format(fields);
  // As Piper does, since clients send these whatever the voice.
  if (config.speakers > 1 && fields["speaker_id"].present()) {
    request.set_speaker(read_speaker_id(fields["speaker_id"], config));
  } else if (request.voice.has_speakers()) {
    request.read_speaker(fields);
  }
  constexpr double kStretch = VoiceConfig::kMaxStretch;
  if (const auto scale = read_scale(fields, "length_scale", 1 / kStretch, kStretch)) {
    if (!config.has_speed) request.set_speed(config.length_scale / *scale);  // which refuses
    request.speech.length_scale = scale;
  }
  const auto read_noise = [&](const char* name, std::optional<double>& noise) {
    const std::optional<double> scale = read_scale(fields, name, 0, VoiceConfig::kMaxNoise);
    if (scale && config.family->traits().has_noise) noise = scale;
  };
  read_noise("noise_scale", request.speech.noise_scale);
  read_noise("noise_w", request.speech.noise_w);
  read_noise("noise_w_scale", request.speech.noise_w);
  const auto read_shift = [&](const char* name, double most) {
    return read_scale(fields, name, -most, most).value_or(0);
  };
  request.add_shape(read_shift("pitch", VoiceShape::kMaxPitch),
                    read_shift("formant", VoiceShape::kMaxFormant));
  return request;
}

void synthesize(Exchange& exchange, Service& service) {
  const JsonField fields = read_fields(exchange, service);
  const std::string text = required_text_field(fields, "text");
  SpeechJob job(service, exchange.connection(), read_request(fields, service));
  HeldReply wav(service, job.sample_rate());
  job.speak_all(text, [&](const SpeechEvent& event) { wav.add(event.samples); });
  exchange.reply(200, "audio/wav", wav.finish());
}

void voices(Exchange& exchange, Service& service) {
  std::string members;
  for (const OfferedVoice& voice : service.voices.all()) {
    members += (members.empty() ? "" : ", ") + Json(voice.name).text() + ": " + voice.config;
  }
  exchange.reply(200, kJsonType, "{" + members + "}");
}

// Piper's "last" shows one client's text to any other, so it stays null.
void info(Exchange& exchange, Service& service) {
  const OfferedVoice voice = service.voices.find("");
  const VoiceConfig& config = voice.engine->voice().config;
  const Json about = Json::object(
      {{"name", voice.name}, {"language", config.espeak_voice}, {"num_speakers", config.speakers}});
  exchange.reply(200, kJsonType, Json::object({{"voice", about}, {"last", Json()}}).text());
}

void refuse_download(Exchange& /*exchange*/, Service& /*service*/) {
  throw Refusal(403, "downloads_not_allowed",
                "this server downloads nothing for a client; start it with another --voice");
}

}  // namespace

std::vector<Route> piper_routes() {
  return {{"POST", "/", synthesize},
          {"POST", "/synthesize", synthesize},
          {"GET", "/", synthesize, true, has_text},
          {"GET", "/voices", voices},
          {"GET", "/info", info},
          {"GET", "/all-voices", refuse_download},
          {"POST", "/download", refuse_download}};
}

}  // namespace linnet::server
