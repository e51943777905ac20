// Wyoming, the protocol of Home Assistant's voice services.
#include <algorithm>

#include "audio/pcm.h"
#include "base/json.h"
#include "server/protocols.h"
#include "server/refusal.h"
#include "server/speech_job.h"

namespace linnet::server {
namespace {

using Arrival = Connection::Arrival;

constexpr std::string_view kRoute = "wyoming";
constexpr size_t kChunkSamples = 1024;  // as Piper's Wyoming server sends

// A language model may think for long between two pieces of a text.
constexpr int kTimeoutsBetweenPieces = 5;
constexpr std::chrono::milliseconds kStall(250);
// Older clients ignore an error, and wait for audio until the connection closes.
constexpr std::chrono::seconds kSilenceAfterError(5);

struct Event {
  std::string type;
  JsonField in_line;  // the data in the header
  JsonField apart;    // the data after it, which wins

  const JsonField& holder_of(const std::string& name) const {
    return apart[name].present() ? apart : in_line;
  }
};

// After this it is not known where the next event starts.
struct LostFraming : Refusal {
  using Refusal::Refusal;
};

// Takes events from what has arrived.
class EventReader {
 public:
  EventReader(Connection& connection, uint64_t max_bytes)
      : connection_(connection), max_bytes_(max_bytes) {}

  bool is_inside_event() const { return header_ || !connection_.input().empty(); }

  // Nothing if more must arrive first. An event that it throws for has been consumed.
  std::optional<Event> next() {
    while (!header_) {
      const std::string_view input = connection_.input();
      const size_t end = input.find('\n', searched_);
      check_size(std::min(end, input.size()));
      searched_ = end == std::string_view::npos ? input.size() : 0;
      if (end == std::string_view::npos) return std::nullopt;
      connection_.consume(end + 1);
      read_header(input.substr(0, end));
    }
    if (connection_.input().size() < data_bytes_ + payload_bytes_) return std::nullopt;
    const std::string_view data = connection_.input().substr(0, data_bytes_);
    connection_.consume(data_bytes_ + payload_bytes_);
    const JsonField header = *std::exchange(header_, std::nullopt);
    if (header["data"].present() && !header["data"].is_object()) {
      throw Refusal(400, "invalid_value", "data must be an object");
    }
    return Event{required_text_field(header, "type"), header["data"].called(""),
                 parse_object(data.empty() ? "{}" : data)};
  }

 private:
  void check_size(uint64_t bytes) const {
    if (bytes <= max_bytes_) return;
    throw LostFraming(
        413, "request_too_large",
        fmt::format("the event is over this server's limit of {} bytes (--max-body)", max_bytes_));
  }

  void read_header(std::string_view line) {
    if (line.empty() || line == "\r") return;
    // A web page can have a browser send events as the body of a request.
    if (line.ends_with(" HTTP/1.1\r") || line.ends_with(" HTTP/1.0\r")) {
      throw LostFraming(400, "invalid_json", "this port speaks Wyoming, not HTTP");
    }
    const JsonField header = parse_object(line);
    try {
      data_bytes_ = header["data_length"].integer(0, INT64_MAX, 0);
      payload_bytes_ = header["payload_length"].integer(0, INT64_MAX, 0);
    } catch (const Error& error) {
      throw LostFraming(400, "invalid_value", error.what());
    }
    check_size(data_bytes_ + payload_bytes_);
    header_ = header;
  }

  Connection& connection_;
  uint64_t max_bytes_;
  size_t searched_ = 0;  // for the end of the header
  std::optional<JsonField> header_;
  uint64_t data_bytes_ = 0;
  uint64_t payload_bytes_ = 0;
};

std::string encoded(std::string_view type, const Json::Members& members = {},
                    std::string_view payload = {}) {
  const std::string data = members.empty() ? "" : Json::object(members).text();
  Json::Members header = {{"type", type}};
  if (!data.empty()) header.emplace_back("data_length", data.size());
  if (!payload.empty()) header.emplace_back("payload_length", payload.size());
  return (Json::object(header).text() + '\n' + data).append(payload);
}

Json::Members description(std::string_view name, std::string_view text, const Json& version) {
  return {{"name", name},
          {"attribution", Json::object({{"name", "Linnet"}, {"url", ""}})},
          {"installed", true},
          {"description", text},
          {"version", version}};
}

Json::Members info(const OfferedVoices& offered) {
  std::vector<Json> voices;
  for (const OfferedVoice& voice : offered.all()) {
    Json::Members members = description(voice.name, voice.name, Json());
    members.emplace_back("languages", std::vector{voice.language.empty() ? "und" : voice.language});
    std::vector<Json> speakers;
    for (const std::string& name : voice.speakers()) {
      speakers.push_back(Json::object({{"name", name}}));
    }
    members.emplace_back("speakers", speakers.empty() ? Json() : speakers);
    voices.push_back(Json::object(members));
  }
  Json::Members program = description("linnet", "Text to speech on this device", LINNET_VERSION);
  program.emplace_back("voices", voices);
  program.emplace_back("supports_synthesize_streaming", true);
  return {{"tts", std::vector{Json::object(program)}}};
}

SpeechRequest read_request(const Event& event, const Service& service) {
  const JsonField voice = event.holder_of("voice")["voice"];
  if (voice.present() && !voice.is_object()) {
    throw Refusal(400, "invalid_value", "voice must be an object");
  }
  const std::string name = text_field(voice, "name").value_or("");
  const std::string language = text_field(voice, "language").value_or("");
  SpeechRequest request(service, name.empty() && !language.empty()
                                     ? service.voices.find_by_language(language)
                                     : service.voices.find(name));
  if (request.voice.has_speakers()) request.read_speaker(voice);
  request.read_text_format(event.holder_of("text_format"));
  return request;
}

// One connection. It speaks one text at a time, and reads on while that text is open.
class Session {
 public:
  Session(Connection& connection, Service& service)
      : connection_(connection),
        service_(service),
        reader_(connection, service.settings.max_body) {}

  void run() {
    try {
      while (step_or_report()) {
      }
    } catch (const ClientGone&) {
      if (job_) end_job(ClientGone::kStatus);
    }
  }

 private:
  // These two tell whether to go on.
  bool step_or_report() {
    try {
      return step();
    } catch (const ClientGone&) {
      throw;
    } catch (const LostFraming& refusal) {
      report(refusal);
      return false;
    } catch (...) {
      report(current_refusal());
      return !connection_.is_surplus();
    }
  }

  bool step() {
    if (job_ && !is_open_) {
      send_audio();
      return true;
    }
    if (const std::optional<Event> event = reader_.next()) {
      heard_at_ = Clock::now();
      has_failed_ = false;
      handle(*event);
      return !connection_.is_surplus();
    }
    if (is_open_ || reader_.is_inside_event()) {
      await_rest();
      return true;
    }
    const Clock::duration patience =
        connection_.is_surplus() ? connection_.timeout() : kSilenceAfterError;
    const bool has_limit = connection_.is_surplus() || has_failed_;
    const bool has_more =
        connection_.await_request(has_limit ? Clock::now() + patience : Clock::time_point::max());
    heard_at_ = Clock::now();
    return has_more;
  }

  // Of an event or of a text. Reading comes before speaking, as a client may write all its text
  // before it reads anything.
  void await_rest() {
    const Clock::time_point now = Clock::now();
    const Clock::time_point limit =
        heard_at_ + connection_.timeout() * (is_open_ ? kTimeoutsBetweenPieces : 1);
    if (now >= limit) throw LostFraming(408, "timeout", "the rest took too long to arrive");
    const bool is_speaking = job_ && job_->has_begun();
    const Arrival arrival = connection_.receive(is_speaking ? now : limit);
    if (arrival == Arrival::kTimeout && is_speaking) send_audio();
    if (arrival != Arrival::kEnd) return;
    if (reader_.is_inside_event()) throw LostFraming(400, "invalid_json", "the event is cut off");
    throw ClientGone();
  }

  // Events of other types are ignored, as the protocol asks.
  void handle(const Event& event) {
    const auto text = [&] { return required_text_field(event.holder_of("text"), "text"); };
    if (event.type == "describe") {
      connection_.send(encoded("info", info(service_.voices)));
    } else if (event.type == "ping") {
      const std::optional<std::string> echo = text_field(event.holder_of("text"), "text");
      connection_.send(encoded("pong", {{"text", echo ? Json(*echo) : Json()}}));
    } else if (event.type == "synthesize") {
      if (is_streaming_) return;  // it repeats the pieces, for servers that do not stream
      begin_job(event);
      job_->add_text(text());
      end_text();
    } else if (event.type == "synthesize-start") {
      if (job_) throw Refusal(400, "unexpected_event", "synthesize-start came inside a text");
      is_streaming_ = is_open_ = true;
      begin_job(event);
    } else if (event.type == "synthesize-chunk" || event.type == "synthesize-stop") {
      if (!is_streaming_) {
        throw Refusal(400, "unexpected_event", event.type + " came before synthesize-start");
      }
      if (event.type == "synthesize-stop") return end_text();
      if (!job_) return;  // it has failed, and the client has been told
      job_->add_text(text());
      begin_audio();
    }
  }

  void begin_job(const Event& event) {
    started_at_ = Clock::now();
    if (connection_.is_surplus()) {
      throw Refusal(429, "overloaded", "the server has too many connections; try again later");
    }
    job_.emplace(service_, connection_, read_request(event, service_));
    samples_ = 0;
  }

  void end_text() {
    is_open_ = false;
    if (!job_) return end_stream();
    job_->end_text();
    begin_audio();
  }

  void end_stream() {
    if (std::exchange(is_streaming_, false)) connection_.send(encoded("synthesize-stopped"));
  }

  Json::Members audio_format() const {
    return {{"rate", job_->sample_rate()},
            {"width", sizeof(int16_t)},
            {"channels", 1},
            {"timestamp", milliseconds()}};
  }

  int64_t milliseconds() const { return samples_ * 1000 / job_->sample_rate(); }

  // A client that has only closed its own half still gets its audio. One that has gone answers
  // this first event with a reset.
  void begin_audio() {
    if (job_->has_begun()) return;
    job_->begin();
    heard_at_ = spoke_at_ = Clock::now();
    connection_.send(encoded("audio-start", audio_format()));
  }

  void send_audio() {
    const SpeechEvent event = job_->next();
    if (connection_.is_broken()) throw ClientGone();
    if (event.kind == SpeechEvent::Kind::kEnd) {
      connection_.send(encoded("audio-stop", {{"timestamp", milliseconds()}}));
      end_job(200);
      return end_stream();
    }
    if (event.samples.empty()) {
      if (is_open_ && Clock::now() > spoke_at_ + kStall && job_->awaits_text()) job_->step_aside();
      return;
    }
    std::vector<int16_t> pcm(event.samples.size());
    to_pcm16(event.samples, 1, pcm);
    std::string events;
    for (size_t at = 0; at < pcm.size(); at += kChunkSamples) {
      const size_t count = std::min(kChunkSamples, pcm.size() - at);
      events += encoded("audio-chunk", audio_format(),
                        {reinterpret_cast<const char*>(&pcm[at]), count * sizeof(int16_t)});
      samples_ += static_cast<int64_t>(count);
    }
    connection_.send(events);
    heard_at_ = spoke_at_ = Clock::now();
  }

  void end_job(int status) {
    job_.reset();
    record_request(service_, kRoute, status, started_at_);
  }

  // No audio-stop follows, since that would pass the audio off as complete.
  void report(const Refusal& refusal) {
    if (!job_) started_at_ = Clock::now();
    end_job(refusal.status);
    has_failed_ = true;
    connection_.send(encoded("error", {{"text", refusal.message}, {"code", refusal.code}}));
    if (!is_open_) end_stream();
  }

  Connection& connection_;
  Service& service_;
  EventReader reader_;
  std::optional<SpeechJob> job_;
  bool is_streaming_ = false;  // from synthesize-start to synthesize-stopped
  bool is_open_ = false;       // from synthesize-start to synthesize-stop
  bool has_failed_ = false;    // the last event did
  int64_t samples_ = 0;        // sent, of this text
  Clock::time_point started_at_;
  Clock::time_point heard_at_;  // since when the client has owed more
  Clock::time_point spoke_at_;
};

}  // namespace

void serve_wyoming(Connection& connection, Service& service) {
  Session(connection, service).run();
  connection.finish();
}

}  // namespace linnet::server
