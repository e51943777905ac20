// OpenAI's speech API, and its list of models.
#include <algorithm>
#include <array>

#include "base/json.h"
#include "server/http.h"
#include "server/protocols.h"
#include "server/refusal.h"
#include "server/speech_job.h"
#include "server/speech_reply.h"

namespace linnet::server {
namespace {

// Speech takes any name. Clients look for OpenAI's in the list.
constexpr std::array<std::string_view, 4> kModels = {"linnet", "tts-1", "tts-1-hd",
                                                     "gpt-4o-mini-tts"};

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
  SpeechRequest request(service, read_voice(body, service));
  request.text_param = "input";
  request.set_speed(read_speed(body));
  request.read_shape(body);
  request.read_speaker(body);
  request.read_text_format(body);
  request.timings = read_timings(body, wants_events(body));
  if (request.timings.any() && !request.voice.has_timestamps()) {
    throw Refusal(400, "invalid_value", fmt::format("{} gives no timestamps", request.voice.name),
                  "timestamps");
  }
  return request;
}

void speech(Exchange& exchange, Service& service) {
  const JsonField body = parse_object(exchange.read_body(service.settings.max_body));
  const std::string input = required_text_field(body, "input");
  const ReplyFormat& format = read_reply_format(body);
  SpeechJob job(service, exchange.connection(), read_request(body, service));
  // An encoder has memory of its own, which a request in the queue should not hold.
  std::optional<SpeechReply> reply;
  job.speak_all(input, [&](const SpeechEvent& event) {
    if (!reply) reply.emplace(exchange, format, wants_events(body), job.sample_rate());
    if (event.kind == SpeechEvent::Kind::kTiming) return reply->add_timing(event.timing);
    reply->add_audio(event.samples);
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
