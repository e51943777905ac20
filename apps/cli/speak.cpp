#include <unistd.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "command.h"
#include "engine_flags.h"
#include "extension_flags.h"
#include "hub/kokoro.h"
#include "print.h"
#include "sound_output.h"
#include "speech_flags.h"
#include "speech_printing.h"
#include "speech_progress.h"
#include "tasks/speech/narrator.h"
#include "tasks/speech/voice_names.h"
#include "text_input.h"

namespace linnet::cli {
namespace {

// That of a published voice, or of a file called like one of Kokoro's.
std::optional<std::string> language_of_name(const std::string& name) {
  const std::filesystem::path first = name.substr(0, name.find_first_of("+(@"));
  if (is_kokoro_voice_file(first.string()) && is_kokoro_name(first.stem().string())) {
    return language_of_voice_name(first.stem().string());
  }
  std::error_code absent;
  return std::filesystem::exists(name, absent) ? std::nullopt : language_of_voice_name(name);
}

// Documents that were written for other engines name voices that are not ours.
VoiceResolver voices_for_markup(const std::shared_ptr<SpeechEngine>& engine,
                                const VoiceChoice& choice) {
  return [resolve = voices_by_name(engine, choice.model)](const std::string& name) {
    try {
      return resolve(name);
    } catch (const Error& error) {
      warn(on_one_line(fmt::format("SSML: <voice> is ignored: {}", error.what())));
      return std::shared_ptr<SpeechEngine>();
    }
  };
}

class Speak : public Command {
 public:
  void declare(Options& options) override {
    text_.declare(options);
    options
        .add("--voice", voice_name_,
             fmt::format("A name from `linnet voices`, or a model (default: {})", kDefaultVoice))
        .value_name("VOICE");
    declare_speech(options, choice_, quality_, speech_);
    extension_flags_.declare(options);
    extension_flags_.declare_plugins(options);
    output_.declare(options);
    declare_reports(options);
    engine_.declare(options);
  }

  void run() override {
    requests_ = extension_flags_.requests();
    if (print_text_) {
      TextInput input = open_input();
      print_sentences(input, json_);
    } else if (print_phonemes_ || print_ids_) {
      TextInput input = open_input();
      print_utterances(input, *extensions(), speech_, quality(),
                       {print_phonemes_, print_ids_, json_});
    } else {
      speak();
    }
  }

 private:
  Quality quality() const { return quality_named(quality_); }

  void declare_reports(Options& options) {
    const Option text = options.flag("--print-text", print_text_,
                                     "Print each sentence as it would be said; do not speak");
    options
        .flag("--print-phonemes", print_phonemes_, "Print each sentence's phonemes; do not speak")
        .excludes(text);
    options.flag("--print-ids", print_ids_, "Print each sentence's phoneme ids; do not speak")
        .excludes(text);
    options.flag("--json", json_, "Print the result as JSON");
    const Option progress =
        options.flag("--progress", progress_, "Show progress on stderr, even if it is no terminal");
    options.flag("--no-progress", no_progress_, "Show none").excludes(progress);
  }

  const Voice& voice() {
    if (!voice_) voice_ = base_voice(voice_name_, choice_, requests_);
    return *voice_;
  }

  // This also chooses the speaker, whom an extension may add.
  const SpeechEngine::Extensions& extensions() {
    if (extensions_ != nullptr) return extensions_;
    extensions_ = VoiceExtensions::none(voice())->with(requests_, extension_flags_.plugins());
    if (choice_.speaker) speech_.choose_speaker(*extensions_, *choice_.speaker);
    return extensions_;
  }

  // Before any download, if the voice's name tells its language.
  TextInput open_input() {
    const std::optional<std::string> language = language_of_name(voice_name_);
    TextOptions options =
        text_options(language ? *language : voice().config.language(), text_.lexicons);
    options.cuts_clauses = quality() == Quality::kFast;
    if (!requests_.empty()) {
      const VoiceExtensions& extended = *extensions();
      options = extended.text_options(std::move(options), speech_.occasion());
    }
    return {text_, std::move(options)};
  }

  // A bar would get in the way of one who types the text, or who listens as a program writes it.
  bool shows_progress(const TextInput& input) const {
    if (progress_ || no_progress_) return progress_;
    return input.share_read() || (output_.file && isatty(STDIN_FILENO) == 0);
  }

  void check_inputs_are_spared() const {
    std::error_code absent;
    if (!output_.timestamps || !std::filesystem::is_regular_file(*output_.timestamps, absent))
      return;
    std::vector<std::string> inputs = text_.lexicons;
    inputs.push_back(text_.input);
    for (const std::string& input : inputs) {
      if (!std::filesystem::equivalent(input, *output_.timestamps, absent)) continue;
      throw UsageError(
          fmt::format("--timestamps would replace the input {}; name another file", input));
    }
  }

  void speak() {
    check_inputs_are_spared();
    SoundOutput output(output_, json_);
    const ModelOptions model_options = engine_.model_options();
    TraceReport report(engine_);
    TextInput input = open_input();
    // Markup may name one of Kokoro's voices.
    if (!choice_.model.empty() && !text_.ssml && voice().config.family->traits().name != "kokoro") {
      warn(fmt::format("--voice-model is ignored, as {} is not one of Kokoro's voices",
                       voice_name_));
    }
    const SpeechEngine::Extensions& attached = extensions();
    speech_.seed = engine_.seed;
    output.open(voice().config.sample_rate);

    const auto engine =
        std::make_shared<SpeechEngine>(voice(), SpeechEngine::Options{model_options, quality()});
    engine->change_extensions([&](const VoiceExtensions& /*none*/) { return attached; });
    Narrator narrator(engine, {.speech = speech_,
                               .chunking = Chunking(),
                               .timings = output.timing_kinds(),
                               .voices = voices_for_markup(engine, choice_)});
    narrator.set_trace(report.trace());
    narrate(input, narrator, output);
    warn_of_clipping(narrator.clipped(), output.samples());

    report.write();
    output.commit();
    report.commit();
    if (json_) print_summary(*engine, narrator);
  }

  void narrate(TextInput& input, Narrator& narrator, SoundOutput& output) const {
    std::optional<SpeechProgress> progress;
    if (shows_progress(input)) progress.emplace(/*is_forced=*/progress_);
    const Narrator::Listener listener = {
        .audio = [&](std::span<const float> samples) { output.write(samples); },
        .timing = [&](const Timing& timing) { output.add(timing); }};
    while (const std::optional<Passage> passage = input.next()) {
      narrator.speak(*passage, listener);
      const std::optional<double> share = input.share_read();
      if (share) output.check_room(*share);
      if (progress) progress->update(share, seconds_spoken(narrator));
    }
    narrator.end_text(listener);
    if (output.samples() == 0) input.fail_wordless();
    output.finish();
    if (progress) progress->finish(seconds_spoken(narrator));
  }

  static double seconds_spoken(const Narrator& narrator) {
    return static_cast<double>(narrator.samples()) / narrator.sample_rate();
  }

  void print_summary(const SpeechEngine& engine, Narrator& narrator) const {
    const SpeechStatistics statistics = narrator.meter().total();
    print_json(Json::object(
        {{"output", output_.file ? Json(*output_.file) : Json()},
         {"model", engine.voice().model.string()},
         {"device", engine.model()->device()},
         {"quality", quality_},
         {"sample_rate", narrator.sample_rate()},
         {"samples", narrator.samples()},
         {"seconds", seconds_spoken(narrator)},
         {"sentences", narrator.sentences()},
         {"seed", speech_.seed},
         {"first_audio_ms", 1000 * statistics.first_audio_seconds},
         {"real_time_factor", statistics.compute_seconds / statistics.audio_seconds}}));
  }

  TextFlags text_;
  std::string voice_name_ = kDefaultVoice;
  VoiceChoice choice_;
  std::string quality_ = "balanced";
  bool print_text_ = false;
  bool print_phonemes_ = false;
  bool print_ids_ = false;
  bool json_ = false;
  bool progress_ = false;
  bool no_progress_ = false;
  SoundFlags output_;
  SpeechOptions speech_;
  EngineFlags engine_;
  ExtensionFlags extension_flags_;
  std::vector<lefx::Request> requests_;
  std::optional<Voice> voice_;
  SpeechEngine::Extensions extensions_;
};

}  // namespace

std::unique_ptr<Command> speak_command() { return std::make_unique<Speak>(); }

}  // namespace linnet::cli
