#include <algorithm>
#include <cmath>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "audio/pitch_plot.h"
#include "base/error.h"
#include "base/log.h"
#include "command.h"
#include "engine_flags.h"
#include "extension_flags.h"
#include "print.h"
#include "score_flags.h"
#include "sound_output.h"
#include "speech_flags.h"
#include "speech_progress.h"
#include "tasks/speech/song/singer.h"
#include "tasks/speech/voice_names.h"
#include "text_input.h"

namespace linnet::cli {
namespace {

// As --lyrics would have them: "glo-", "_", "ry". A syllable inside a word that was not divided
// is a hyphen alone.
std::vector<std::string> labels_of(const std::vector<Note>& notes) {
  std::vector<std::string> labels;
  size_t last = 0;
  for (const Note& note : notes) {
    if (note.role == Note::Role::kHolds) {
      labels.emplace_back("_");
      continue;
    }
    if (note.role == Note::Role::kStartsSyllable && !note.text.empty()) labels[last] += '-';
    last = labels.size();
    labels.push_back(note.text.empty() ? "-" : on_one_line(note.text));
  }
  return labels;
}

const char* name_of(Note::Role role) {
  if (role == Note::Role::kHolds) return "hold";
  return role == Note::Role::kStartsWord ? "word" : "syllable";
}

Json json_of(const std::vector<Note>& notes) {
  std::vector<Json> all;
  all.reserve(notes.size());
  for (const Note& note : notes) {
    all.push_back(Json::object({{"start", note.start},
                                {"end", note.end},
                                {"pitch", note.pitch},
                                {"text", note.text},
                                {"role", name_of(note.role)},
                                {"place", note.place}}));
  }
  return all;
}

void print_table(const std::vector<Note>& notes) {
  const std::vector<std::string> labels = labels_of(notes);
  Table rows = {{"start", "end", "pitch", "syllable", "place"}};
  for (size_t index = 0; index < notes.size(); ++index) {
    const Note& note = notes[index];
    const int64_t cents = std::llround(100 * (note.pitch - std::round(note.pitch)));
    rows.push_back({fmt::format("{:.3f}", note.start), fmt::format("{:.3f}", note.end),
                    pitch_name(note.pitch) + (cents == 0 ? "" : fmt::format("{:+}c", cents)),
                    labels[index], note.place});
  }
  print(format_table(rows));
}

std::unique_ptr<Plot> plot_of(const std::vector<Note>& notes, int sample_rate) {
  std::vector<std::string> labels = labels_of(notes);
  std::vector<PitchPlot::Bar> bars;
  for (size_t index = 0; index < notes.size(); ++index) {
    const Note& note = notes[index];
    if (note.role == Note::Role::kHolds) labels[index].clear();
    bars.push_back({note.start, note.end, note.pitch, std::move(labels[index])});
  }
  return std::make_unique<PitchPlot>(sample_rate, std::move(bars), Singer::kLeadInSeconds);
}

class Sing : public Command {
 public:
  void declare(Options& options) override {
    score_.declare(options);
    declare_style(options);
    declare_lexicons(options, lexicons_);
    options
        .add("--voice", voice_name_,
             fmt::format("A name from `linnet voices`, or a model (default: {})", kDefaultVoice))
        .value_name("VOICE");
    declare_timbre(options, choice_, quality_, singing_.speech);
    extension_flags_.declare(options);
    extension_flags_.declare_plugins(options);
    output_.declare_destination(options);
    options.add("--plot", output_.plot, "Also draw the sung pitch over the notes")
        .value_name("FILE.png");
    options.flag("--print-score", print_score_, "Print each note and its syllable; do not sing");
    options.flag("--json", json_, "Print the result as JSON");
    const Option progress =
        options.flag("--progress", progress_, "Show progress on stderr, even if it is no terminal");
    options.flag("--no-progress", no_progress_, "Show none").excludes(progress);
    engine_.declare(options);
  }

  void run() override {
    check_inputs_are_spared();
    Score score = score_.read();
    if (!print_score_) return sing(score);
    if (!score.lyrics.empty()) {
      const std::shared_ptr<SpeechEngine> engine = open_engine();
      score = Singer(engine, singing_).prepared(std::move(score));
    }
    if (!json_) return print_table(score.notes);
    print_json(Json::object({{"score_seconds", score.seconds}, {"notes", json_of(score.notes)}}));
  }

 private:
  void declare_style(Options& options) {
    SingingStyle& style = singing_.style;
    options
        .add("--vibrato", style.vibrato,
             fmt::format("Cents to either side on long notes (default: {:g})", style.vibrato))
        .range(0, SingingStyle::kMaxVibrato);
    options
        .add("--vibrato-rate", style.vibrato_rate,
             fmt::format("Its waves a second (default: {:g})", style.vibrato_rate))
        .range(SingingStyle::kMinVibratoRate, SingingStyle::kMaxVibratoRate);
    options
        .add("--glide", style.glide,
             fmt::format("Seconds from one note to the next (default: {:g})", style.glide))
        .range(0, SingingStyle::kMaxGlide);
  }

  void check_inputs_are_spared() const {
    std::error_code absent;
    for (const std::optional<std::string>& output : {output_.file, output_.plot}) {
      if (!output || !std::filesystem::is_regular_file(*output, absent)) continue;
      for (const std::optional<std::string>& input : {score_.file, score_.lyrics_file}) {
        if (!input || !std::filesystem::equivalent(*input, *output, absent)) continue;
        throw UsageError(fmt::format("the input {} would be replaced; name another file", *input));
      }
    }
  }

  // This also completes `singing_`.
  std::shared_ptr<SpeechEngine> open_engine() {
    const SpeechEngine::Options options = {engine_.model_options(), quality_named(quality_)};
    singing_.lexicon = text_options({}, lexicons_).lexicon;
    const std::vector<lefx::Request> requests = extension_flags_.requests();
    const Voice voice = base_voice(voice_name_, choice_, requests);
    if (!choice_.model.empty() && voice.config.family->traits().name != "kokoro") {
      warn(fmt::format("--voice-model is ignored, as {} is not one of Kokoro's voices",
                       voice_name_));
    }
    SpeechEngine::Extensions extensions =
        VoiceExtensions::none(voice)->with(requests, extension_flags_.plugins());
    if (choice_.speaker) singing_.speech.choose_speaker(*extensions, *choice_.speaker);
    singing_.speech.seed = engine_.seed;
    auto engine = std::make_shared<SpeechEngine>(voice, options);
    engine->change_extensions([&](const VoiceExtensions& /*none*/) { return extensions; });
    return engine;
  }

  void sing(const Score& written) {
    SoundOutput output(output_, json_);
    TraceReport report(engine_);
    const std::shared_ptr<SpeechEngine> engine = open_engine();
    Singer singer(engine, singing_);
    singer.set_trace(report.trace());
    const Score score = singer.prepared(written);
    if (output_.plot) output.draw_with(plot_of(score.notes, singer.sample_rate()));
    output.open(singer.sample_rate());
    const double seconds = perform(score, singer, output);
    warn_of_clipping(singer.clipped(), output.samples());

    report.write();
    output.commit();
    report.commit();
    if (!json_) return;
    print_json(Json::object({{"output", output_.file ? Json(*output_.file) : Json()},
                             {"model", engine->voice().model.string()},
                             {"device", engine->model()->device()},
                             {"quality", quality_},
                             {"sample_rate", singer.sample_rate()},
                             {"samples", output.samples()},
                             {"seconds", seconds},
                             {"score_seconds", score.seconds},
                             {"lead_in", Singer::kLeadInSeconds},
                             {"seed", singing_.speech.seed},
                             {"real_time_factor", singer.meter().total().compute_seconds / seconds},
                             {"notes", json_of(score.notes)}}));
  }

  // Returns the length of the sound.
  double perform(const Score& score, Singer& singer, SoundOutput& output) const {
    std::optional<SpeechProgress> progress;
    if (!no_progress_) progress.emplace(/*is_forced=*/progress_);
    const double whole = Singer::kLeadInSeconds + score.seconds + Singer::kTailSeconds;
    double seconds = 0;
    singer.sing(score, [&](std::span<const float> samples) {
      output.write(samples);
      seconds = static_cast<double>(output.samples()) / singer.sample_rate();
      if (progress) progress->update(std::min(seconds / whole, 1.0), seconds);
    });
    output.finish();
    if (progress) progress->finish(seconds);
    return seconds;
  }

  ScoreFlags score_;
  Singer::Options singing_;
  std::vector<std::string> lexicons_;
  std::string voice_name_ = kDefaultVoice;
  VoiceChoice choice_;
  std::string quality_ = "balanced";
  bool print_score_ = false;
  bool json_ = false;
  bool progress_ = false;
  bool no_progress_ = false;
  SoundFlags output_;
  EngineFlags engine_;
  ExtensionFlags extension_flags_;
};

}  // namespace

std::unique_ptr<Command> sing_command() { return std::make_unique<Sing>(); }

}  // namespace linnet::cli
