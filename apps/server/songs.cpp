// The route that sings.
#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <climits>
#include <cmath>
#include <optional>
#include <utility>

#include "base/json.h"
#include "base/unicode.h"
#include "server/http.h"
#include "server/model_job.h"
#include "server/multipart.h"
#include "server/other_fields.h"
#include "server/protocols.h"
#include "server/refusal.h"
#include "server/speech_job.h"
#include "server/speech_reply.h"
#include "tasks/speech/song/score.h"
#include "tasks/speech/song/singer.h"

namespace linnet::server {
namespace {

// A few notes can ask for an hour. So --max-text bounds a song's length too, at about the pace of
// slow speech.
constexpr double kCharactersPerSecond = 10;

// What a song that has not begun counts as having in hand, as a stream of speech does.
constexpr std::chrono::milliseconds kStartAllowance(250);

constexpr auto kTextFields = std::to_array<std::string_view>(
    {"lyrics", "notes", "voice", "speaker", "part", "model", "response_format", "stream_format"});
constexpr auto kNumberFields =
    std::to_array<std::string_view>({"verse", "transpose", "tempo", "speed", "vibrato",
                                     "vibrato_rate", "glide", "pitch", "formant", "seed"});

struct Upload {
  JsonField fields;
  std::optional<std::string_view> file;
};

// What is no number stays text, and is refused when its field is read.
Json number_or_text(const std::string& text) {
  const char* end = text.data() + text.size();
  const auto fits = [&](auto& value) {
    const auto result = std::from_chars(text.data(), end, value);
    return result.ec == std::errc() && result.ptr == end;
  };
  if (int64_t whole = 0; fits(whole)) return whole;
  if (double real = 0; fits(real) && std::isfinite(real)) return real;
  return text;
}

// Its fields are as if they had come in JSON. The file points into the form's body.
Upload read_form(const std::vector<FormPart>& parts, const Settings& settings) {
  std::optional<std::string_view> file;
  Json::Members members;
  size_t field_bytes = 0;
  for (const FormPart& part : parts) {
    if (part.name == "file") {
      if (file) throw Refusal(400, "invalid_value", "file must be given only once", "file");
      file = part.content;
      continue;
    }
    if (part.content.empty()) continue;  // a form sends the fields that were left blank too
    field_bytes += part.content.size();
    if (field_bytes > settings.max_body) {
      throw Refusal(413, "request_too_large",
                    fmt::format("the fields are over this server's limit of {} bytes (--max-body)",
                                settings.max_body));
    }
    if (!is_utf8(part.content)) {
      const std::string name = excerpt(part.name);
      throw Refusal(400, "invalid_value", name + " must be text in UTF-8", name);
    }
    const std::string text(part.content);
    const bool is_number = std::ranges::count(kNumberFields, part.name) > 0;
    members.emplace_back(part.name, is_number ? number_or_text(text) : Json(text));
  }
  JsonField fields = parse_object(Json::object(members).text());
  if (file == "" && fields["notes"].present()) file.reset();  // none was chosen
  return {std::move(fields), file};
}

SingingStyle read_style(const JsonField& fields) {
  const SingingStyle usual;
  return {.vibrato =
              number_field(fields, "vibrato", 0, SingingStyle::kMaxVibrato).value_or(usual.vibrato),
          .vibrato_rate = number_field(fields, "vibrato_rate", SingingStyle::kMinVibratoRate,
                                       SingingStyle::kMaxVibratoRate)
                              .value_or(usual.vibrato_rate),
          .glide = number_field(fields, "glide", 0, SingingStyle::kMaxGlide).value_or(usual.glide)};
}

std::optional<std::string> read_part(const JsonField& fields) {
  if (!fields["part"].is_number()) return text_field(fields, "part");
  return std::to_string(from_client("part", [&] { return fields["part"].integer(1, INT_MAX); }));
}

ScoreOptions read_score_options(const JsonField& fields, const SpeechOptions& speech) {
  constexpr double kMost = Score::kMaxTranspose;
  ScoreOptions options;
  options.lyrics = text_field(fields, "lyrics");
  options.part = read_part(fields);
  if (const auto verse = integer_field(fields, "verse", 1, INT_MAX)) {
    options.verse = static_cast<int>(*verse);
  }
  options.transpose = speech.pitch + number_field(fields, "transpose", -kMost, kMost).value_or(0);
  options.tempo = number_field(fields, "tempo", Score::kMinTempo, Score::kMaxTempo);
  // Even a voice with only one speed follows the tempo.
  options.speed = speech.speed * read_speed(fields);
  return options;
}

// All of a request that can be checked before it waits for its turn.
struct SongRequest {
  SongRequest(const Upload& upload, const Service& service)
      : voicing(service, read_voice(upload.fields, service)),
        file(upload.file),
        notes(text_field(upload.fields, "notes")),
        style(read_style(upload.fields)),
        format(&read_reply_format(upload.fields)),
        has_events(wants_events(upload.fields)) {
    const JsonField& fields = upload.fields;
    check_other_fields(fields, {kTextFields, kNumberFields});
    if (file.has_value() == notes.has_value()) {
      throw Refusal(400, "invalid_value",
                    "give either notes, or a score's file in a multipart form", "notes");
    }
    if (notes) required_text_field(fields, "lyrics");
    if (!voicing.voice.has_timestamps()) {
      throw Refusal(400, "invalid_value",
                    voicing.voice.name + " cannot sing, as its model gives no durations", "voice");
    }
    voicing.read_speaker(fields);
    voicing.read_shape(fields);
    if (const auto seed = integer_field(fields, "seed", 0, INT64_MAX)) voicing.speech.seed = *seed;
    reading = read_score_options(fields, voicing.speech);
    check_text_length(count_characters(reading.lyrics.value_or("")), service.settings, "lyrics");
  }

  std::string score_param() const { return file ? "file" : "notes"; }

  SpeechRequest voicing;
  std::optional<std::string_view> file;
  std::optional<std::string> notes;
  SingingStyle style;
  const ReplyFormat* format;
  bool has_events;
  ScoreOptions reading;
};

Score decode(const SongRequest& request) {
  try {
    if (!request.file) return parse_notes(request.notes.value_or(""), request.reading);
    return decode_score(std::as_bytes(std::span(*request.file)), "the file", request.reading);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    throw Refusal(400, "invalid_score", error.what(), request.score_param());
  }
}

int64_t characters_of(const Score& score) {
  int64_t characters = count_characters(score.lyrics);
  for (const Note& note : score.notes) characters += count_characters(note.text);
  return characters;
}

Score read_score(const SongRequest& request, const Settings& settings) {
  const std::string param = request.score_param();
  Score score = decode(request);
  check_text_length(characters_of(score), settings, param);
  const double limit = static_cast<double>(settings.max_text) / kCharactersPerSecond;
  if (score.seconds > limit) {
    throw Refusal(400, "audio_too_long",
                  fmt::format("the song lasts {:.1f} seconds, over this server's limit of {} "
                              "(one for each {} characters of --max-text)",
                              score.seconds, limit, kCharactersPerSecond),
                  param);
  }
  return score;
}

void answer(const Upload& upload, Exchange& exchange, Service& service) {
  const Clock::time_point arrival = Clock::now();
  const SongRequest request(upload, service);
  // A small file may unpack into a large score, so even reading it waits for its turn.
  const ModelJob job(service, exchange.connection());
  const Score written = read_score(request, service.settings);
  Singer singer(
      request.voicing.voice.engine,
      {.speech = request.voicing.speech, .style = request.style, .lexicon = service.lexicon});
  SpeechReply reply(exchange, *request.format, request.has_events, singer.sample_rate());

  // Songs and speech share the cores alike: whoever is nearest to running out computes first.
  std::optional<Clock::time_point> dry_at;
  singer.set_urgency({Priority::kRealtime, Clock::now() + kStartAllowance});
  const auto send = [&](std::span<const float> samples) {
    if (!dry_at) {
      service.metrics.characters += characters_of(written);
      service.metrics.first_audio_seconds.add(seconds_since(arrival));
    }
    const double seconds = static_cast<double>(samples.size()) / singer.sample_rate();
    service.metrics.audio_seconds += seconds;
    dry_at = std::max(dry_at.value_or(arrival), Clock::now()) + in_seconds(seconds);
    singer.set_urgency({Priority::kRealtime, *dry_at});
    reply.add_audio(samples);
  };
  const auto perform = [&] { singer.sing(written, send); };
  try {
    job.run([&] { singer.cancel(); }, /*resume=*/[] {}, perform);
  } catch (const Error& error) {
    // A fault in the words names the score. Any other is the server's, and may name its files.
    if (!std::string_view(error.what()).starts_with(written.name + ':')) throw;
    throw Refusal(400, "invalid_score", error.what(), request.reading.lyrics ? "lyrics" : "file");
  }
  reply.finish(characters_of(written));
}

void sing(Exchange& exchange, Service& service) {
  const Settings& settings = service.settings;
  const std::string_view type = exchange.header("Content-Type");
  if (!in_lower_case(type).starts_with("multipart/")) {
    return answer({parse_object(exchange.read_body(settings.max_body))}, exchange, service);
  }
  const std::string boundary = multipart_boundary(type);
  const uint64_t expected = exchange.body_length().value_or(settings.max_upload);
  const HeldBytes held(service, expected <= settings.max_upload ? expected : 0);
  const std::string body = exchange.read_body(settings.max_upload, "--max-upload");
  answer(read_form(parse_multipart(body, boundary), settings), exchange, service);
}

}  // namespace

std::vector<Route> song_routes() { return {{"POST", "/v1/audio/song", sing}}; }

}  // namespace linnet::server
