

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/log.h"

#include "base/unicode.h"
#include "command.h"
#include "engine_flags.h"
#include "print.h"
#include "sound_output.h"
#include "tasks/speech/narrator.h"
#include "tasks/speech/phonemizer.h"
#include "tasks/speech/text_reader.h"

namespace linnet::cli {
namespace {

// Clipping is not heard below about one sample in this many.
constexpr int64_t kAudibleClipping = 1000;

[[noreturn]] void fail_wordless(const TextReader& reader) {
  fail(ErrorCode::kInvalidArgument, "there is nothing to speak: {} has no words for this voice",
       reader.name());
}

void for_each_utterance(TextReader& reader, Phonemizer& phonemizer,
                        const std::function<void(const Utterance&)>& use) {
  bool any = false;
  while (const std::optional<Passage> passage = reader.next()) {
    for (const Utterance& utterance : phonemizer.add(*passage)) {
      use(utterance);
      any = true;
    }
  }
  if (!any) fail_wordless(reader);
}

std::string joined(const std::vector<int64_t>& ids) {
  std::string line;
  for (const int64_t id : ids) line += (line.empty() ? "" : " ") + std::to_string(id);
  return line;
}

class Speak : public Command {
 public:
  void declare(Options& options) override {
    const Option text = options.add("TEXT", text_, "What to say (default: standard input)");
    options.add("-i,--input", input_, "Read the text from a file, or - for standard input")
        .value_name("FILE")
        .excludes(text);
    options
        .add("--voice", voice_,
             fmt::format("A name from `linnet voices`, or a model (default: {})", kDefaultVoice))
        .value_name("VOICE");
    output_.declare(options);
    declare_delivery(options);
    options.flag("--print-phonemes", print_phonemes_,
                 "Print each sentence's phonemes; do not speak");
    options.flag("--print-ids", print_ids_, "Print each sentence's phoneme ids; do not speak");
    options.flag("--json", json_, "Print the result as JSON");
    engine_.declare(options);
  }

  void run() override {
    if (print_phonemes_ || print_ids_) {
      print_utterances();
    } else {
      speak();
    }
  }

 private:
  Quality quality() const {
    if (quality_ == "balanced") return Quality::kBalanced;
    return quality_ == "fast" ? Quality::kFast : Quality::kHigh;
  }

  void declare_delivery(Options& options) {
    options.add("--quality", quality_, "fast starts sooner, high rounds less (default: balanced)")
        .choices({"fast", "balanced", "high"});
    options.add("--speaker", speaker_, "Which of a voice's speakers, by name or number")
        .value_name("SPEAKER");
    options.add("--speed", speech_.speed, "Larger is faster (default: 1)")
        .range(1 / VoiceConfig::kMaxStretch, VoiceConfig::kMaxStretch);
    options.add("--volume", speech_.volume, "Multiplies every sample (default: 1)")
        .range(0, SpeechOptions::kMaxVolume);
    options
        .add("--sentence-silence", speech_.sentence_silence,
             "Seconds between sentences (default: 0.2)")
        .range(0, VoiceConfig::kMaxSilenceSeconds);
    options
        .add("--noise-scale", speech_.noise_scale, "Variation in the sound (default: the voice's)")
        .range(0, VoiceConfig::kMaxNoise);
    options.add("--noise-w", speech_.noise_w, "Variation in the rhythm (default: the voice's)")
        .range(0, VoiceConfig::kMaxNoise);
  }

  // Unless it means waiting, finds out now if there is nothing to say, before any download.
  TextReader open_text() const {
    const bool cuts_clauses = quality() == Quality::kFast;
    const auto open = [&] {
      if (text_) return TextReader::from_text(*text_, {.cuts_clauses = cuts_clauses});
      return input_ == "-" ? TextReader::from_standard_input({.cuts_clauses = cuts_clauses})
                           : TextReader::from_file(input_, {.cuts_clauses = cuts_clauses});
    };
    TextReader reader = open();
    if (!reader.is_live() && reader.at_end()) fail_wordless(reader);
    return reader;
  }

  void print_utterances() const {
    TextReader reader = open_text();
    const Voice voice = Voice::named(voice_, {.speaker = speaker_});
    Phonemizer phonemizer(voice.config, std::make_shared<PhonemeHelper>(voice.config), quality());
    std::vector<Json> all;
    for_each_utterance(reader, phonemizer, [&](const Utterance& utterance) {
      const std::string phonemes = to_utf8(utterance.phonemes);
      if (json_) {
        all.push_back(Json::object({{"phonemes", phonemes}, {"ids", utterance.ids}}));
        return;
      }
      if (print_phonemes_) print_line(phonemes);
      if (print_ids_) print_line(joined(utterance.ids));
    });
    if (json_) print_json(all);
  }

  void speak() {
    SoundOutput output(output_, json_);
    const ModelOptions model_options = engine_.model_options();
    TraceReport report(engine_);
    TextReader reader = open_text();
    Voice voice = Voice::named(voice_, {.speaker = speaker_});
    if (speaker_) speech_.speaker = voice.config.find_speaker(*speaker_);
    speech_.seed = engine_.seed;
    const int rate = voice.config.sample_rate;
    output.open(rate);

    const auto engine = std::make_shared<SpeechEngine>(
        std::move(voice), SpeechEngine::Options{model_options, quality()});
    Narrator narrator(engine, {speech_, Chunking()});
    narrator.set_trace(report.trace());
    const Narrator::Listener listener = {
        [&](std::span<const float> samples) { output.write(samples); }};
    while (const std::optional<Passage> passage = reader.next()) narrator.speak(*passage, listener);
    narrator.end_text(listener);
    if (narrator.sentences() == 0) fail_wordless(reader);
    output.finish();
    if (narrator.clipped() > output.samples() / kAudibleClipping) {
      warn(fmt::format("{} of {} samples were out of range; lower --volume", narrator.clipped(),
                       output.samples()));
    }

    report.write();
    output.commit();
    report.commit();
    if (!json_) return;
    const SpeechStatistics statistics = narrator.meter().total();
    print_json(Json::object(
        {{"output", output_.file ? Json(*output_.file) : Json()},
         {"model", engine->voice().model.string()},
         {"device", engine->model()->device()},
         {"quality", quality_},
         {"sample_rate", rate},
         {"samples", output.samples()},
         {"seconds", static_cast<double>(output.samples()) / rate},
         {"sentences", narrator.sentences()},
         {"seed", speech_.seed},
         {"first_audio_ms", 1000 * statistics.first_audio_seconds},
         {"real_time_factor", statistics.compute_seconds / statistics.audio_seconds}}));
  }

  std::optional<std::string> text_;
  std::string input_ = "-";
  std::string voice_ = kDefaultVoice;
  std::string quality_ = "balanced";
  std::optional<std::string> speaker_;

  bool print_phonemes_ = false;
  bool print_ids_ = false;
  bool json_ = false;
  SoundFlags output_;
  SpeechOptions speech_;
  EngineFlags engine_;
};

}  // namespace

std::unique_ptr<Command> speak_command() { return std::make_unique<Speak>(); }

}  // namespace linnet::cli
