#include <unistd.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "audio/audio_writer.h"
#include "base/error.h"
#include "base/log.h"
#include "base/output_file.h"
#include "base/unicode.h"
#include "command.h"
#include "engine_flags.h"
#include "hub/resolve.h"
#include "print.h"
#include "tasks/speech/phonemizer.h"
#include "tasks/speech/synthesizer.h"
#include "tasks/speech/text_reader.h"

namespace linnet::cli {
namespace {

constexpr const char* kDefaultVoice = "en_US-ljspeech-medium";
constexpr double kMaxVolume = 10;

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
    const Option output =
        options.add("-o,--output", output_, "Write a WAV file, or - for standard output")
            .value_name("FILE");
    options.flag("--raw", raw_, "Stream 16-bit samples to standard output").excludes(output);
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
  void declare_delivery(Options& options) {
    options.add("--speaker", speaker_, "Which of a voice's speakers, by name or number")
        .value_name("SPEAKER");
    options.add("--speed", speech_.speed, "Larger is faster (default: 1)")
        .range(1 / VoiceConfig::kMaxStretch, VoiceConfig::kMaxStretch);
    options.add("--volume", speech_.volume, "Multiplies every sample (default: 1)")
        .range(0, kMaxVolume);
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
    const auto open = [&] {
      if (text_) return TextReader::from_text(*text_);
      return input_ == "-" ? TextReader::from_standard_input() : TextReader::from_file(input_);
    };
    TextReader reader = open();
    if (!reader.is_live() && reader.at_end()) fail_wordless(reader);
    return reader;
  }

  std::string audio_path() const {
    if (!raw_ && !output_) {
      throw UsageError("say where the audio goes: give -o FILE.wav, or --raw for standard output");
    }
    if (!raw_ && *output_ != "-" && *output_ != "/dev/stdout") return *output_;
    if (json_) throw UsageError("--json and the audio cannot share standard output; give -o FILE");
    if (isatty(STDOUT_FILENO) != 0) {
      throw UsageError(
          "standard output is a terminal; pipe the audio to a player, or give -o FILE");
    }
    return "/dev/stdout";
  }

  void print_utterances() const {
    TextReader reader = open_text();
    const Voice voice = Voice::open(resolve_voice(voice_));
    Phonemizer phonemizer(voice.config);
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
    OutputFile file(audio_path());
    const ModelOptions model_options = engine_.model_options();
    TraceReport report(engine_);
    TextReader reader = open_text();
    const Voice voice = Voice::open(resolve_voice(voice_));
    if (speaker_) speech_.speaker = voice.config.find_speaker(*speaker_);
    speech_.seed = engine_.seed;

    // In this order, the helper gets ready while the model loads.
    Phonemizer phonemizer(voice.config);
    const std::shared_ptr<const Model> model = voice.load_model(model_options);
    Synthesizer synthesizer(voice, model, speech_);
    synthesizer.set_trace(report.trace());

    const int rate = voice.config.sample_rate;
    AudioWriter writer(file, raw_ ? AudioFormat::kRaw : AudioFormat::kWav, rate);
    int64_t sentences = 0;
    for_each_utterance(reader, phonemizer, [&](const Utterance& utterance) {
      writer.write(synthesizer.speak(utterance));
      if (utterance.starts_sentence) ++sentences;
    });
    writer.finish();
    if (synthesizer.clipped() > writer.samples() / kAudibleClipping) {
      warn(fmt::format("{} of {} samples were out of range; lower --volume", synthesizer.clipped(),
                       writer.samples()));
    }

    report.write();
    file.commit();
    report.commit();
    if (!json_) return;
    print_json(Json::object({{"output", *output_},
                             {"model", voice.model.string()},
                             {"device", model->device()},
                             {"sample_rate", rate},
                             {"samples", writer.samples()},
                             {"seconds", static_cast<double>(writer.samples()) / rate},
                             {"sentences", sentences},
                             {"seed", speech_.seed}}));
  }

  std::optional<std::string> text_;
  std::string input_ = "-";
  std::string voice_ = kDefaultVoice;
  std::optional<std::string> output_;
  std::optional<std::string> speaker_;
  bool raw_ = false;
  bool print_phonemes_ = false;
  bool print_ids_ = false;
  bool json_ = false;
  SpeechOptions speech_;
  EngineFlags engine_;
};

}  // namespace

std::unique_ptr<Command> speak_command() { return std::make_unique<Speak>(); }

}  // namespace linnet::cli
