#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>

#include "base/cpu_count.h"
#include "base/error.h"
#include "base/log.h"
#include "command.h"
#include "language_flags.h"
#include "print.h"
#include "runtime/scheduler.h"
#include "server/server.h"
#include "server/service.h"
#include "speech_flags.h"
#include "tasks/language/generation.h"
#include "tasks/speech/narrator.h"
#include "text_input.h"

namespace linnet::cli {
namespace {

constexpr int kMaxPort = 65'535;
constexpr int kMaxCount = 100'000;
constexpr double kMaxSeconds = 86'400;

// An empty key is an error, since it would leave the server open by accident.
std::string checked_key(std::string key, std::string_view source) {
  if (key.starts_with("\xEF\xBB\xBF")) key.erase(0, 3);
  key.erase(key.find_last_not_of(" \t\r\n") + 1);
  key.erase(0, key.find_first_not_of(" \t\r\n"));
  if (key.empty() || !std::ranges::all_of(key, [](char c) { return c >= ' ' && c <= '~'; })) {
    fail(ErrorCode::kInvalidArgument, "{} must hold an API key: one line of printable ASCII",
         source);
  }
  return key;
}

std::string read_key_file(const std::string& path) {
  constexpr std::streamsize kMaxBytes = 4096;
  std::ifstream file(path);
  std::string key(kMaxBytes + 1, '\0');
  if (!file || file.read(key.data(), kMaxBytes + 1).bad()) {
    fail(ErrorCode::kIo, "cannot read the API key in {}: {}", path, system_message(errno));
  }
  if (file.gcount() > kMaxBytes) {
    fail(ErrorCode::kInvalidArgument, "{} is too long to hold an API key", path);
  }
  key.resize(file.gcount());
  return checked_key(key, path);
}

// An address copied from a browser ends in a slash, which an origin lacks.
std::string checked_origin(std::string origin) {
  if (origin.ends_with('/')) origin.pop_back();
  const size_t scheme = origin.find("://");
  const bool is_site =
      scheme != std::string::npos && origin.find_first_of("/*, ", scheme + 3) == std::string::npos;
  if (is_site || origin == "*" || origin == "null") return origin;
  throw UsageError(
      fmt::format("--allow-origin takes one site, as https://example.com, and not '{}'", origin));
}

// A name is allowed on any port.
std::string checked_host(const std::string& host) {
  if (host == "*" || (!host.empty() && host.find_first_of("/*, ") == std::string::npos)) {
    return host.substr(0, host.find(':'));
  }
  throw UsageError(
      fmt::format("--allow-host takes one name, as tts.example.com, and not '{}'", host));
}

// Enough that a few long texts keep nobody waiting. A voice that cannot compute a sentence in
// chunks takes hundreds of megabytes for each request that has begun, and so may any other model.
void choose_limits(server::Settings& settings, const server::OfferedVoices& voices, bool has_models,
                   int threads) {
  const auto streams = [](const server::OfferedVoice& voice) {
    return voice.engine->voice().config.family->traits().streams;
  };
  const bool are_light = !has_models && std::ranges::all_of(voices.all(), streams);
  if (settings.max_active == 0) {
    settings.max_active = are_light ? std::max(8, 2 * threads) : std::clamp(threads, 4, 8);
  }
  if (settings.max_stalled < 0) {
    settings.max_stalled = are_light ? settings.max_queue : settings.max_active;
  }
}

// Says a few words with each model, so that a broken voice is found now and no client meets a cold
// one.
void warm_up(const server::Service& service, Trace* trace) {
  std::set<const Model*> models;
  for (const server::OfferedVoice& voice : service.voices.all()) {
    if (!models.insert(voice.engine->model().get()).second) continue;
    const VoiceConfig& config = voice.engine->voice().config;
    if (config.phoneme_type != PhonemeType::kEspeak) continue;  // no text suits every alphabet
    Narrator narrator(voice.engine, {.speech = service.speech, .chunking = Chunking()});
    narrator.set_trace(trace);
    const Narrator::Listener nobody = {.audio = [](std::span<const float> /*samples*/) {}};
    narrator.speak({.text = U"1, 2."}, nobody);
    narrator.end_text(nobody);
  }
  for (const server::OfferedModel& offered : service.models.all()) {
    if (!offered.language) continue;
    const LanguageModel& model = *offered.language->model;
    const std::unique_ptr<Context> context = model.open();
    context->set_trace(trace);
    Sampler greedy({}, 0);
    const int32_t token = 0;  // no text suits every tokenizer
    generate(*context, {&token, 1}, greedy, {.max_new = 2}, [](std::string_view /*text*/) {});
  }
}

class Serve : public Command {
 public:
  void declare(Options& options) override {
    options
        .add("--voice", voices_,
             fmt::format(
                 "A voice to offer; repeat it for more (default: {}, unless there is a --model)",
                 kDefaultVoice))
        .value_name("VOICE");
    options
        .add("--model", models_,
             "A language, Whisper or embedding model to offer; repeat it for more")
        .value_name("MODEL");
    options.add("--weights", language_.weights, "Quantise those models' weights as they load")
        .choices({"int8", "int4"});
    options.add("--host", settings_.host, "The address to listen on (default: 127.0.0.1)")
        .value_name("HOST");
    options.add("--port", settings_.port, "The port for HTTP; 0 for any (default: 5000)")
        .range(0, kMaxPort);
    options.add("--wyoming-port", wyoming_port_, "Also speak Wyoming here; 10200 is usual")
        .range(0, kMaxPort);
    declare_access(options);
    declare_limits(options);
    declare_speech(options, choice_, quality_, speech_);
    declare_lexicons(options, lexicons_);
    language_.extensions.declare(options);
    language_.extensions.declare_plugins(options);
    options.flag("--log-requests", settings_.logs_requests, "Log each request, without its text");
    options.flag("--json", json_, "Print the addresses as JSON");
    language_.engine.declare(options);
  }

  void run() override {
    if (models_.empty() && language_.weights) throw UsageError("--weights is for --model");
    if (voices_.empty() && models_.empty()) voices_ = {kDefaultVoice};
    EngineFlags engine = language_.engine;
    // With a --model, --precision is for its weights, and the voices stay as they are.
    if (!models_.empty() || engine.precision.empty()) engine.precision = "f32";
    if (wyoming_port_ >= 0) settings_.wyoming_port = wyoming_port_;
    const int threads = engine.threads > 0 ? engine.threads : usable_cpu_count();
    settings_.api_key = api_key();
    for (std::string& origin : settings_.allowed_origins) origin = checked_origin(origin);
    for (std::string& host : settings_.allowed_hosts) host = checked_host(host);
    speech_.seed = engine.seed;
    SpeechEngine::Options options = {engine.model_options(), quality_named(quality_)};
    // All voices and models take turns on one set of threads.
    options.model.scheduler = std::make_shared<Scheduler>(threads);
    TraceReport report(engine);
    const std::shared_ptr<const Lexicon> lexicon = text_options({}, lexicons_).lexicon;
    server::Listeners listeners(settings_);

    server::OfferedExtensions extensions(language_.extensions.requests(),
                                         language_.extensions.plugins());
    server::OfferedVoices voices(voices_, choice_, options, extensions);
    LanguageOptions loading = language_.options();
    loading.engine.scheduler = options.model.scheduler;
    server::OfferedModels models(models_, loading, settings_.kept_contexts, extensions);
    extensions.check_all_taken();
    choose_limits(settings_, voices, !models_.empty(), threads);
    server::Service service = {settings_, std::move(voices), std::move(models), speech_, lexicon};
    warm_up(service, report.trace());
    report.write();
    report.commit();
    warn_of_exposure(listeners);
    const std::string announcement = announcement_of(listeners, service);
    server::serve(std::move(listeners), service, [&] { print_line(announcement); });
  }

 private:
  void declare_access(Options& options) {
    const Option key =
        options.add("--api-key", key_, "Require this key over HTTP (default: $LINNET_API_KEY)")
            .value_name("KEY");
    options.add("--api-key-file", key_file_, "The same, from a file")
        .value_name("FILE")
        .excludes(key);
    options.add("--allow-host", settings_.allowed_hosts, "A name that a proxy passes on, or *")
        .value_name("NAME");
    options
        .add("--allow-origin", settings_.allowed_origins,
             "A site whose pages may use the server, as https://example.com, or *")
        .value_name("ORIGIN");
  }

  void declare_limits(Options& options) {
    options
        .add("--max-active", settings_.max_active,
             "Requests computed at once (default: by the cores and the models)")
        .range(1, kMaxCount);
    options
        .add("--max-stalled", settings_.max_stalled,
             "Slow clients that may be served besides those (default: by the models)")
        .range(0, kMaxCount);
    options.add("--max-queue", settings_.max_queue, "Requests that may wait (default: 64)")
        .range(0, kMaxCount);
    options.add("--max-connections", settings_.max_connections, "Open connections (default: 256)")
        .range(1, kMaxCount);
    options.add("--max-body", settings_.max_body, "Bytes in a request (default: 1048576)")
        .range(1, 1 << 30);
    options.add("--max-text", settings_.max_text, "Characters in a text (default: 50000)")
        .range(1, 1'000'000);
    options
        .add("--max-upload", settings_.max_upload,
             "Bytes in a request with a file (default: 26214400)")
        .range(1, server::HeldBytes::kMaxInAll);
    options.add("--max-audio", settings_.max_audio, "Seconds of audio in a request (default: 7200)")
        .range(0.1, kMaxSeconds);
    options
        .add("--kept-contexts", settings_.kept_contexts,
             "Conversations that each language model remembers having read (default: 4)")
        .range(0, 1024);
    options.flag("--truncate", settings_.truncates,
                 "Cut a text that is too long to embed, in place of refusing it");
    options.add("--timeout", settings_.timeout, "Seconds to wait for a client (default: 60)")
        .range(0.1, kMaxSeconds);
    options
        .add("--drain-timeout", settings_.drain_timeout,
             "Seconds that requests get to finish after SIGTERM (default: 30)")
        .range(0, kMaxSeconds);
  }

  std::string api_key() const {
    if (key_) return checked_key(*key_, "--api-key");
    if (key_file_) return read_key_file(*key_file_);
    const char* variable = std::getenv("LINNET_API_KEY");
    return variable == nullptr ? "" : checked_key(variable, "LINNET_API_KEY");
  }

  void warn_of_exposure(const server::Listeners& listeners) const {
    if (listeners.http.is_loopback) return;
    if (settings_.api_key.empty()) {
      warn(fmt::format("anyone who can reach {} can use this server; see --api-key-file",
                       listeners.http.address));
    } else if (listeners.wyoming) {
      warn(fmt::format("Wyoming has no API keys, so anyone who can reach {} can use it",
                       listeners.wyoming->address));
    }
  }

  std::string announcement_of(const server::Listeners& listeners,
                              const server::Service& service) const {
    const std::string url = "http://" + listeners.http.address;
    const std::string wyoming = listeners.wyoming ? "tcp://" + listeners.wyoming->address : "";
    std::vector<std::string> names;
    for (const server::OfferedVoice& voice : service.voices.all()) names.push_back(voice.name);
    std::vector<std::string> models;
    for (const server::OfferedModel& model : service.models.all()) models.push_back(model.name);
    if (json_) {
      return Json::object({{"url", url},
                           {"wyoming", wyoming.empty() ? Json() : wyoming},
                           {"voices", names},
                           {"models", models}})
          .text();
    }
    names.insert(names.end(), models.begin(), models.end());
    return fmt::format("Serving {} at {}{}", join(names, ", "), url,
                       wyoming.empty() ? "" : " and, for Wyoming, at " + wyoming);
  }

  std::vector<std::string> voices_;
  std::vector<std::string> models_;
  VoiceChoice choice_;
  std::vector<std::string> lexicons_;
  std::string quality_ = "balanced";
  SpeechOptions speech_;
  server::Settings settings_;
  int wyoming_port_ = -1;
  std::optional<std::string> key_;
  std::optional<std::string> key_file_;
  bool json_ = false;
  LanguageFlags language_;  // without its model
};

}  // namespace

std::unique_ptr<Command> serve_command() { return std::make_unique<Serve>(); }

}  // namespace linnet::cli
