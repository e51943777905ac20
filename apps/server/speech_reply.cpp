#include "server/speech_reply.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "server/refusal.h"
#include "server/replies.h"
#include "server/request_fields.h"

namespace linnet::server {
namespace {

constexpr int kPcmRate = 24'000;  // with no header, clients must assume it

constexpr std::array kFormats = {
    ReplyFormat{"mp3", AudioFormat::kMp3, "audio/mpeg"},
    ReplyFormat{"opus", AudioFormat::kOpus, "audio/opus"},
    ReplyFormat{"flac", AudioFormat::kFlac, "audio/flac"},
    ReplyFormat{"wav", AudioFormat::kWav, "audio/wav"},
    ReplyFormat{"pcm", AudioFormat::kRaw, "audio/pcm"},
};

}  // namespace

const ReplyFormat& read_reply_format(const JsonField& body) {
  const std::string name = text_field(body, "response_format").value_or("mp3");
  const auto* found = std::ranges::find(kFormats, name, &ReplyFormat::name);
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

SpeechReply::SpeechReply(Exchange& exchange, const ReplyFormat& format, bool has_events,
                         int sample_rate)
    : exchange_(exchange),
      has_events_(has_events),
      content_type_(format.content_type),
      sample_rate_(sample_rate),
      sent_rate_(format.format == AudioFormat::kRaw ? kPcmRate : sample_rate),
      resampler_(sample_rate, sent_rate_),
      writer_({.append = std::bind_front(&SpeechReply::collect, this)},
              {.format = format.format, .sample_rate = sent_rate_}) {}

void SpeechReply::add_audio(std::span<const float> samples) {
  std::vector<float> resampled;
  resampler_.process(samples, resampled);
  writer_.write(resampled);
  send_audio();
}

void SpeechReply::add_timing(const Timing& timing) {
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

void SpeechReply::finish(int64_t characters) {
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

void SpeechReply::collect(std::span<const std::byte> bytes) {
  encoded_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

void SpeechReply::send_event(const Json::Members& members) {
  server::send_event(exchange_, Json::object(members).text());
}

void SpeechReply::send_audio() {
  // Some clients read lines of up to 64 KiB.
  constexpr size_t kEventBytes = 36'000;
  const std::string bytes = std::exchange(encoded_, {});
  if (!has_events_) {
    if (!exchange_.has_begun()) exchange_.begin_stream(content_type_);
    return exchange_.write(bytes);
  }
  for (size_t at = 0; at < bytes.size(); at += kEventBytes) {
    send_event({{"type", "speech.audio.delta"},
                {"audio", base64(std::string_view(bytes).substr(at, kEventBytes))}});
  }
}

}  // namespace linnet::server
