// OpenAI's transcriptions and translations.
#include <zlib.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "audio/audio_reader.h"
#include "base/json.h"
#include "base/library_function.h"
#include "base/unicode.h"
#include "server/http.h"
#include "server/model_job.h"
#include "server/multipart.h"
#include "server/other_fields.h"
#include "server/protocols.h"
#include "server/replies.h"
#include "server/request_fields.h"
#include "tasks/transcription/transcript_formats.h"

namespace linnet::server {
namespace {

constexpr size_t kMaxFieldBytes = 64 << 10;
constexpr auto kFields =
    std::to_array<std::string_view>({"model", "language", "prompt", "temperature", "seed",
                                     "response_format", "stream", "timestamp_granularities"});

enum class Format : uint8_t { kJson, kText, kSrt, kVtt, kVerboseJson };
constexpr std::array<std::string_view, 5> kFormats = {"json", "text", "srt", "vtt", "verbose_json"};

struct Request {
  std::optional<std::string_view> file;
  std::string model;
  TranscriptionOptions options;
  Format format = Format::kJson;
  bool is_streamed = false;
};

[[noreturn]] void reject(const std::string& name, std::string_view wanted) {
  throw Refusal(400, "invalid_value", fmt::format("{} must be {}", excerpt(name), wanted),
                excerpt(name));
}

template <typename Number>
Number read_number(const FormPart& part, Number low, Number high) {
  const std::string text(part.content);
  const char* end = text.data() + text.size();
  Number value = 0;
  const auto result = std::from_chars(text.data(), end, value);
  if (result.ec == std::errc() && result.ptr == end && value >= low && value <= high) return value;
  reject(part.name, fmt::format("a number from {} to {}", low, high));
}

Format read_format(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name);
  if (found != kFormats.end()) return static_cast<Format>(found - kFormats.begin());
  throw Refusal(
      400, "unsupported_format",
      fmt::format("response_format '{}' is not supported; use json, text, srt, vtt or verbose_json",
                  excerpt(name)),
      "response_format");
}

void read_field(const FormPart& part, Request& request) {
  // The name of a list's element ends in [].
  const std::string name = part.name.substr(0, part.name.find('['));
  if (part.content.size() > kMaxFieldBytes || !is_utf8(part.content)) {
    reject(name, fmt::format("text in UTF-8, of up to {} bytes", kMaxFieldBytes));
  }
  const std::string value(part.content);
  if (name == "model") {
    request.model = value;
  } else if (name == "language") {
    request.options.language = value == "auto" ? "" : value;
  } else if (name == "prompt") {
    request.options.prompt = value;
  } else if (name == "temperature") {
    request.options.temperature = read_number(part, 0.0, 1.0);
  } else if (name == "seed") {
    request.options.seed = read_number<uint64_t>(part, 0, UINT64_MAX);
  } else if (name == "response_format") {
    request.format = read_format(value);
  } else if (name == "stream") {
    request.is_streamed = in_lower_case(value) == "true";
    if (!request.is_streamed && in_lower_case(value) != "false") reject(name, "true or false");
  } else if (name == "timestamp_granularities") {
    if (value == "segment") return;
    throw Refusal(400, "unsupported_value", "this server times only segments, and not words", name);
  } else {
    check_other_form_field(name, value, kFields);
  }
}

Request read_request(const std::vector<FormPart>& parts) {
  Request request;
  for (const FormPart& part : parts) {
    if (part.name == "file") {
      if (request.file) reject("file", "given only once");
      request.file = part.content;
    } else if (!part.content.empty()) {  // a form sends the fields that were left blank too
      read_field(part, request);
    }
  }
  if (!request.file) reject("file", "given");
  request.options.timestamps = request.format != Format::kJson && request.format != Format::kText;
  if (request.is_streamed && request.options.timestamps) {
    reject("response_format", "json or text for a stream");
  }
  return request;
}

// A small file may hold days of silence.
std::vector<float> decode(std::string_view file, int sample_rate, const Settings& settings,
                          const Connection& connection) {
  const auto check = [&](double seconds) {
    if (connection.has_ended()) throw ClientGone();
    if (seconds <= settings.max_audio) return;
    throw Refusal(400, "audio_too_long",
                  fmt::format("the audio is over this server's limit of {} seconds (--max-audio)",
                              settings.max_audio),
                  "file");
  };
  try {
    return decode_audio(std::as_bytes(std::span(file)), "the file",
                        {.sample_rate = sample_rate, .mono = true, .on_progress = check})
        .samples;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    throw Refusal(400, "invalid_audio", error.what(), "file");
  }
}

struct Zlib {
  SharedLibrary library{{"libz.so.1", "libz.so"}, "zlib1g"};
  LINNET_LIBRARY_FUNCTION(compress);
  LINNET_LIBRARY_FUNCTION(compressBound);  // NOLINT(readability-identifier-naming)
};

// Whisper's measure of how much a text repeats itself.
double compression_ratio(std::string_view text) {
  static const Zlib zlib;
  uLongf size = zlib.compressBound(text.size());
  std::vector<Bytef> packed(size);
  const auto* bytes = reinterpret_cast<const Bytef*>(text.data());
  if (zlib.compress(packed.data(), &size, bytes, text.size()) != Z_OK) throw std::bad_alloc();
  return static_cast<double>(text.size()) / static_cast<double>(size);
}

Json usage_of(const Transcript& transcript) {
  return Json::object({{"type", "duration"}, {"seconds", std::ceil(transcript.seconds)}});
}

Json verbose_json(const Transcript& transcript, const TranscriptionOptions& options) {
  std::vector<Json> segments;
  for (const TranscriptSegment& segment : transcript.segments) {
    segments.push_back(Json::object({{"id", segments.size()},
                                     {"seek", std::llround(segment.start * 100)},
                                     {"start", segment.start},
                                     {"end", segment.end},
                                     {"text", segment.text},
                                     {"tokens", segment.tokens},
                                     {"temperature", options.temperature},
                                     {"avg_logprob", segment.average_log_probability},
                                     {"compression_ratio", compression_ratio(segment.text)},
                                     {"no_speech_prob", segment.no_speech_probability}}));
  }
  // For a translation, OpenAI gives the language of the text.
  const std::string language = language_name(options.translate ? "en" : transcript.language);
  return Json::object({{"task", options.translate ? "translate" : "transcribe"},
                       {"language", language},
                       {"duration", transcript.seconds},
                       {"text", transcript.text},
                       {"segments", segments},
                       {"usage", usage_of(transcript)}});
}

void reply(Exchange& exchange, const Request& request, const Transcript& transcript) {
  constexpr std::string_view kPlain = "text/plain; charset=utf-8";
  if (request.is_streamed) {
    const Json done = Json::object({{"type", "transcript.text.done"}, {"text", transcript.text}});
    send_event(exchange, done.text());
    return exchange.end_stream();
  }
  switch (request.format) {
    case Format::kJson:
      return exchange.reply(
          200, kJsonType,
          Json::object({{"text", transcript.text}, {"usage", usage_of(transcript)}}).text());
    case Format::kText:
      return exchange.reply(200, kPlain, transcript.text + '\n');
    case Format::kSrt:
      return exchange.reply(200, kPlain, subtitles_of(transcript, Subtitles::Format::kSrt));
    case Format::kVtt:
      return exchange.reply(200, "text/vtt; charset=utf-8",
                            subtitles_of(transcript, Subtitles::Format::kVtt));
    case Format::kVerboseJson:
      return exchange.reply(200, kJsonType, verbose_json(transcript, request.options).text());
  }
}

Transcript compute(const Request& request, Exchange& exchange, Service& service) {
  OfferedTranscription& offered =
      *service.models.find(request.model, ModelKind::kTranscription).transcription;
  const ModelJob job(service, exchange.connection());
  const auto transcriber = offered.workers.take();
  // One at a time, so that the error names its field.
  const TranscriptionOptions& options = request.options;
  from_client("language", [&] { transcriber->check({.language = options.language}); });
  from_client("prompt", [&] { transcriber->check({.prompt = options.prompt}); });
  from_client("model", [&] { transcriber->check(options); });

  const std::vector<float> samples = decode(request.file.value_or(""), offered.model->sample_rate(),
                                            service.settings, exchange.connection());
  const auto send = [&](const TranscriptSegment& segment) {
    if (!request.is_streamed) return true;
    const size_t start = exchange.has_begun() ? 0 : segment.text.find_first_not_of(" \t\r\n");
    const Json delta =
        Json::object({{"type", "transcript.text.delta"}, {"delta", segment.text.substr(start)}});
    send_event(exchange, delta.text());
    return true;
  };
  return job.run(transcriber->job(),
                 [&] { return transcriber->transcribe(samples, options, send); });
}

template <bool kTranslates>
void transcribe(Exchange& exchange, Service& service) {
  service.models.find("", ModelKind::kTranscription);  // with none, the upload would be in vain
  const std::string boundary = multipart_boundary(exchange.header("Content-Type"));
  const uint64_t limit = service.settings.max_upload;
  const uint64_t expected = exchange.body_length().value_or(limit);
  const HeldBytes held(service, expected <= limit ? expected : 0);
  const std::string body = exchange.read_body(limit, "--max-upload");
  Request request = read_request(parse_multipart(body, boundary));
  request.options.translate = kTranslates;
  const Transcript transcript = compute(request, exchange, service);
  service.metrics.transcribed_seconds += transcript.seconds;
  reply(exchange, request, transcript);
}

}  // namespace

std::vector<Route> transcription_routes() {
  return {{"POST", "/v1/audio/transcriptions", transcribe<false>},
          {"POST", "/v1/audio/translations", transcribe<true>}};
}

}  // namespace linnet::server
