// OpenAI's speech API, and its list of models.
#include <algorithm>
#include <array>
#include <cmath>

#include "audio/audio_writer.h"
#include "audio/resampler.h"
#include "base/json.h"
#include "server/http.h"
#include "server/protocols.h"
#include "server/refusal.h"
#include "server/replies.h"
#include "server/speech_job.h"

namespace linnet::server {
namespace {

constexpr int kPcmRate = 24'000;  // with no header, clients must assume it
constexpr double kMinSpeed = 0.25;
constexpr double kMaxSpeed = 4;

// Speech takes any name. Clients look for OpenAI's in the list.
constexpr std::array<std::string_view, 4> kModels = {"linnet", "tts-1", "tts-1-hd",
                                                     "gpt-4o-mini-tts"};

struct Format {
  std::string_view name;
  AudioFormat format;
  std::string_view content_type;
};

constexpr std::array kFormats = {
    Format{"mp3", AudioFormat::kMp3, "audio/mpeg"},
    Format{"opus", AudioFormat::kOpus, "audio/opus"},
    Format{"flac", AudioFormat::kFlac, "audio/flac"},
    Format{"wav", AudioFormat::kWav, "audio/wav"},
    Format{"pcm", AudioFormat::kRaw, "audio/pcm"},
};

const Format& read_format(const JsonField& body) {
  const std::string name = text_field(body, "response_format").value_or("mp3");
  const auto* found = std::ranges::find(kFormats, name, &Format::name);
  if (found != kFormats.end()) return *found;
  throw Refusal(
      400, "unsupported_format",
      fmt::format("response_format '{}' is not supported; use mp3, opus, flac, wav or pcm",
                  excerpt(name)),
      "response_format");
}

bool wants_events(const JsonField& body) {
  const std::string format = text_field(body, "stream_format").value_or("audio");
  if (format == "audio" || format == "sse") return format == "sse";
  throw Refusal(400, "invalid_value", "stream_format must be audio or sse", "stream_format");
}

TimingKinds read_timings(const JsonField& body, bool has_events) {
  const std::string param = "timestamps";
  TimingKinds kinds;
  from_client(param, [&] {
    for (const JsonField& element : body[param].elements()) {
      const std::string kind = element.is_text() ? element.text() : "";
      if (kind != "word" && kind != "phoneme" && kind != "mark") {
        element.reject("word, phoneme or mark");
      }
      (kind == "word" ? kinds.words : kind == "phoneme" ? kinds.phonemes : kinds.marks) = true;
    }
  });
  if (kinds.any() && !has_events) {
    throw Refusal(400, "invalid_value", "timestamps need the stream_format sse", param);
  }
  return kinds;
}

SpeechRequest read_request(const JsonField& body, const Service& service) {
  text_field(body, "model");
  const std::string voice = from_client("voice", [&] {
    const JsonField field = body["voice"];
    return field.is_object() ? field["id"].text() : field.present() ? field.text() : "";
  });
  SpeechRequest request(service, service.voices.find(voice));
  request.text_param = "input";
  request.set_speed(number_field(body, "speed", kMinSpeed, kMaxSpeed).value_or(1));
  request.read_speaker(body);
  request.read_text_format(body);
  request.timings = read_timings(body, wants_events(body));
  if (request.timings.any() && !request.voice.has_timestamps()) {
    throw Refusal(400, "invalid_value", fmt::format("{} gives no timestamps", request.voice.name),
                  "timestamps");
  }
  return request;
}

// Encodes speech, and sends it as it is or in server-sent events. The head of the reply waits for
// the first of it, so that an error until then has its proper status.
class SpeechReply {
 public:
  SpeechReply(Exchange& exchange, const Format& format, bool has_events, int sample_rate)
      : exchange_(exchange),
        has_events_(has_events),
        content_type_(format.content_type),
        sample_rate_(sample_rate),
        sent_rate_(format.format == AudioFormat::kRaw ? kPcmRate : sample_rate),
        resampler_(sample_rate, sent_rate_),
        writer_({.append = std::bind_front(&SpeechReply::collect, this)},
                {.format = format.format, .sample_rate = sent_rate_}) {}

  void add(const SpeechEvent& event) {
    if (event.kind == SpeechEvent::Kind::kTiming) return send_timing(event.timing);
    std::vector<float> samples;
    resampler_.process(event.samples, samples);
    writer_.write(samples);
    send_audio();
  }

  void finish(int64_t characters) {
    std::vector<float> samples;
    resampler_.finish(samples);
    writer_.write(samples);
    writer_.finish();
    send_audio();
    if (has_events_) {
      const Json usage = Json::object(
          {{"input_tokens", characters}, {"output_tokens", 0}, {"total_tokens", characters}});
      send_event({{"type", "speech.audio.done"}, {"usage", usage}});
    }
    exchange_.end_stream();
  }

 private:
  void collect(std::span<const std::byte> bytes) {
    encoded_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }

  void send(std::string_view bytes) {
    if (!exchange_.has_begun()) exchange_.begin_stream(content_type_);
    exchange_.write(bytes);
  }

  void send_event(const Json::Members& members) {
    server::send_event(exchange_, Json::object(members).text());
  }

  void send_audio() {
    // Some clients read lines of up to 64 KiB.
    constexpr size_t kEventBytes = 36'000;
    const std::string bytes = std::exchange(encoded_, {});
    if (!has_events_) return send(bytes);
    for (size_t at = 0; at < bytes.size(); at += kEventBytes) {
      send_event({{"type", "speech.audio.delta"},
                  {"audio", base64(std::string_view(bytes).substr(at, kEventBytes))}});
    }
  }

  void send_timing(const Timing& timing) {
    const auto seconds = [this](int64_t samples) {
      return std::round(1000 * static_cast<double>(samples) / sample_rate_) / 1000;
    };
    const std::string kind = timing.kind == Timing::Kind::kWord      ? "word"
                             : timing.kind == Timing::Kind::kPhoneme ? "phoneme"
                                                                     : "mark";
    send_event({{"type", "speech." + kind},
                {kind, timing.text},
                {"start", seconds(timing.start)},
                {"end", seconds(timing.end)},
                {"text_start", timing.source.begin.characters},
                {"text_end", timing.source.end.characters}});
  }

  Exchange& exchange_;
  bool has_events_;
  std::string_view content_type_;
  int sample_rate_;
  int sent_rate_;
  Resampler resampler_;
  std::string encoded_;  // and not yet sent
  AudioWriter writer_;
};

void speech(Exchange& exchange, Service& service) {
  const JsonField body = parse_object(exchange.read_body(service.settings.max_body));
  const std::string input = required_text_field(body, "input");
  const Format& format = read_format(body);
  SpeechJob job(service, exchange.connection(), read_request(body, service));
  // An encoder has memory of its own, which a request in the queue should not hold.
  std::optional<SpeechReply> reply;
  job.speak_all(input, [&](const SpeechEvent& event) {
    if (!reply) reply.emplace(exchange, format, wants_events(body), job.sample_rate());
    reply->add(event);
  });
  reply->finish(job.characters());
}

void voices(Exchange& exchange, Service& service) {
  std::vector<Json> list;
  for (const OfferedVoice& voice : service.voices.all()) {
    list.push_back(Json::object({{"id", voice.name},
                                 {"name", voice.name},
                                 {"language", voice.language.empty() ? Json() : voice.language},
                                 {"sample_rate", voice.engine->voice().config.sample_rate},
                                 {"speakers", voice.speakers()},
                                 {"timestamps", voice.has_timestamps()}}));
  }
  exchange.reply(200, kJsonType, Json::object({{"voices", list}}).text());
}

Json model_entry(std::string_view name) {
  return Json::object({{"id", name}, {"object", "model"}, {"created", 0}, {"owned_by", "linnet"}});
}

void models(Exchange& exchange, Service& service) {
  std::vector<Json> list;
  for (const OfferedModel& model : service.models.all()) list.push_back(model_entry(model.name));
  if (!service.voices.all().empty()) {
    for (const std::string_view name : kModels) list.push_back(model_entry(name));
  }
  exchange.reply(200, kJsonType, Json::object({{"object", "list"}, {"data", list}}).text());
}

void model(Exchange& exchange, Service& service) {
  const std::string name = exchange.path().substr(std::string_view("/v1/models/").size());
  const OfferedModel* offered = service.models.named(name);
  const bool speaks = !service.voices.all().empty() && std::ranges::count(kModels, name) > 0;
  if (offered == nullptr && !speaks) {
    throw Refusal(404, "model_not_found", fmt::format("there is no model '{}'", excerpt(name)));
  }
  exchange.reply(200, kJsonType, model_entry(offered != nullptr ? offered->name : name).text());
}

}  // namespace

std::vector<Route> openai_routes() {
  return {{"POST", "/v1/audio/speech", speech},
          {"GET", "/v1/audio/voices", voices},
          {"GET", "/v1/models", models},
          {"GET", "/v1/models/*", model}};
}

}  // namespace linnet::server
