// The command line of both Piper programs: the old one in C++, and the new one in Python.
// docs/piper.md says which is followed where they differ.

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "audio/pcm.h"
#include "base/error.h"
#include "base/json_field.h"
#include "base/log.h"
#include "base/mapped_file.h"
#include "base/unicode.h"
#include "command.h"
#include "hub/resolve.h"
#include "print.h"
#include "sound_output.h"
#include "tasks/speech/narrator.h"
#include "text_input.h"

namespace linnet::cli {
namespace {

namespace fs = std::filesystem;

constexpr double kOldSentenceSilence = 0.2;
constexpr std::string_view kSpaces = " \t\r\n";

// How a text is spoken.
struct PiperStyle {
  SpeechOptions speech;
  double volume = 1;
  bool keeps_level = false;  // or else each sentence is scaled to full peak
  bool ends_with_silence = false;
};

// Scales the samples as Piper does, writes them and forgets them.
void write_scaled(std::vector<float>& samples, const PiperStyle& style, SoundOutput& output) {
  constexpr float kSilentPeak = 1e-8F;
  float peak = 1;
  if (!style.keeps_level) {
    peak = kSilentPeak;
    for (const float sample : samples) peak = std::max(peak, std::abs(sample));
  }
  for (float& sample : samples) sample = sample / peak * static_cast<float>(style.volume);
  saturate(samples);
  output.write(samples);
  samples.clear();
}

SpeechStatistics speak_as_piper(const std::shared_ptr<SpeechEngine>& engine,
                                const PiperStyle& style, TextReader& text, SoundOutput& output) {
  constexpr int64_t kMaxHeldSeconds = 30;  // a longer sentence is scaled in parts
  if (text.at_end()) return {};
  Narrator narrator(engine,
                    {.speech = style.speech,
                     .chunking = style.keeps_level ? std::optional(Chunking()) : std::nullopt,
                     .is_raw = true});
  const int rate = narrator.sample_rate();
  const std::vector<float> gap(std::llround(style.speech.sentence_silence * rate));
  if (output.samples() > 0 && !style.ends_with_silence) output.write(gap);

  std::vector<float> held;
  const auto release = [&] { write_scaled(held, style, output); };
  const auto hold = [&](std::span<const float> samples) {
    held.insert(held.end(), samples.begin(), samples.end());
    if (style.keeps_level || std::ssize(held) > kMaxHeldSeconds * rate) release();
  };
  const Narrator::Listener listener = {.audio = hold, .sentence_end = release};
  while (const std::optional<Passage> passage = text.next()) narrator.speak(*passage, listener);
  narrator.end_text(listener);
  release();
  if (style.ends_with_silence) output.write(gap);
  return narrator.meter().total();
}

// Raw audio has no end marks, so callers of the old program wait for a log line that starts so.
void log_completion(const SpeechStatistics& spent) {
  const double factor = spent.audio_seconds > 0 ? spent.compute_seconds / spent.audio_seconds : 0;
  log_message(LogLevel::kInfo,
              fmt::format("Real-time factor: {:.4f} (infer={:.3f} sec, audio={:.3f} sec)", factor,
                          spent.compute_seconds, spent.audio_seconds));
}

// A line of input.
struct Request {
  std::string text;
  std::optional<int64_t> speaker;
  std::optional<std::string> output_file;
};

std::string trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kSpaces) + 1));
}

// Without what some file system forbids. It may be empty.
std::string file_stem_of(std::string_view text) {
  constexpr size_t kMaxStemBytes = 251;
  std::string stem;
  for (const char c : text) {
    const bool is_control = static_cast<unsigned char>(c) < ' ' || c == '\x7F';
    if (!is_control && std::string_view("\"*/:<>?\\|").find(c) == std::string::npos) stem += c;
  }
  stem = to_utf8(from_utf8(trimmed(stem).substr(0, kMaxStemBytes)));
  return stem.substr(0, stem.find_last_not_of(". ") + 1);
}

bool stdout_is_pipe() {
  struct stat status = {};
  return fstat(STDOUT_FILENO, &status) == 0 &&
         (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

// A voice of one speaker takes any, as in Piper.
std::optional<int64_t> speaker_of(const VoiceConfig& config, const std::string& speaker) {
  if (config.speakers == 1) return std::nullopt;
  int64_t id = -1;  // a number is an id, though some voices have numbers for names
  const char* last = speaker.data() + speaker.size();
  if (std::from_chars(speaker.data(), last, id).ptr != last) return config.find_speaker(speaker);
  if (id >= 0 && id < config.speakers) return id;
  fail(ErrorCode::kInvalidArgument, "the voice has no speaker '{}'; give a number from 0 to {}",
       speaker, config.speakers - 1);
}

Request parse_request(const std::string& line, const VoiceConfig& config) {
  std::optional<JsonField> root;
  try {
    root = JsonField::parse(line);
  } catch (const Error&) {
    root.reset();  // its message is about a voice's config
  }
  if (!root || !root->is_object()) fail(ErrorCode::kInvalidArgument, "it is not a JSON object");
  Request request = {.text = (*root)["text"].text()};
  if (const JsonField file = (*root)["output_file"]; file.present()) {
    request.output_file = file.text();
    if (file.text().find('\0') != std::string::npos) file.reject("a file's name");
  }
  if (const JsonField id = (*root)["speaker_id"]; id.present()) {
    request.speaker = speaker_of(config, std::to_string(id.integer(0, INT32_MAX)));
  } else if (const JsonField name = (*root)["speaker"]; name.present()) {
    if (const auto named = config.speaker_ids.find(name.text());
        named != config.speaker_ids.end()) {
      request.speaker = named->second;
    } else {
      warn(fmt::format("the voice has no speaker named '{}'", on_one_line(name.text())));
    }
  }
  return request;
}

class Piper : public Command {
 public:
  void declare(Options& options) override {
    options.let_last_value_win();
    options.add("TEXT", words_, "What to say (default: each line of standard input)").any_number();
    options.add("-m,--model", model_, "A voice's model, or its name").value_name("MODEL");
    options.add("-c,--config", config_, "Its config (default: MODEL.json)").value_name("FILE");
    options.add("--data-dir,--data_dir", data_dirs_, "Where else to look for NAME.onnx")
        .value_name("DIR");
    options.add("-i,--input-file,--input_file", inputs_, "Read a file; may be repeated")
        .value_name("FILE");
    options.flag("--json-input,--json_input", json_input_, "Each line is a JSON object");
    declare_outputs(options);
    declare_delivery(options);
    declare_lexicons(options, lexicons_);
    options.add("--threads", threads_, "Threads to use (default: one for each usable core)")
        .range(0, kMaxThreads);
    options.add("--seed", style_.speech.seed, "Seed of all random numbers (default: 0)");
    options.flag("--cuda,--use-cuda,--use_cuda", cuda_, "Use the GPU, if this build can");
    options.flag("--debug", debug_, "Log more on stderr");
    options.flag("-q,--quiet", quiet_, "Log only errors");
    options.flag("--version", version_, "Print the version");
    options.add("--download-dir,--download_dir", download_dirs_, "").hidden();
    options.flag("--update-voices,--update_voices", unused_flag_, "").hidden();
    for (const char* names : {"--espeak_data,--espeak-data", "--tashkeel_model,--tashkeel-model",
                              "--g2pw_dir,--g2pw-dir"}) {
      options.add(names, unused_path_, "").hidden();
    }
  }

  void run() override {
    if (version_) return print_line("linnet " LINNET_VERSION);
    if (!model_) throw UsageError("--model is required");
    set_log_threshold(debug_ ? LogLevel::kDebug : LogLevel::kInfo);
    if (quiet_) set_log_threshold(LogLevel::kError);
    if (!inputs_.empty()) words_.clear();
    if (inputs_.empty() && words_.empty()) inputs_ = {"-"};
    load();
    choose_output();

    if (output_file_ && !json_input_) return speak_all_as_one();
    if (raw_ || !writes_files()) open_shared_output();
    if (!words_.empty()) speak_line(join(words_, " "), "the text");
    for (const std::string& path : inputs_) {
      InputFile input(path);
      for (int64_t number = 1; const std::optional<std::string> line = input.read_line();
           ++number) {
        speak_line(*line, fmt::format("line {} of {}", number, input.name()));
      }
    }
    if (shared_output_) finish(*shared_output_);
    if (bad_lines_ > 0) {
      fail(ErrorCode::kInvalidArgument, "{} of the lines could not be spoken", bad_lines_);
    }
  }

 private:
  void declare_outputs(Options& options) {
    options.add("-f,--output-file,--output_file", output_file_, "Write one WAV; - is stdout")
        .value_name("FILE");
    options.add("-d,--output-dir,--output_dir", output_dir_, "Write a WAV for each line")
        .value_name("DIR");
    options.add("--output-dir-naming,--output_dir_naming", naming_, "What those are named after")
        .choices({"timestamp", "text"});
    options.flag("--output-raw,--output_raw", raw_, "Stream 16-bit samples to standard output");
  }

  void declare_delivery(Options& options) {
    SpeechOptions& speech = style_.speech;
    options.add("-s,--speaker", speaker_, "Which of a voice's speakers").value_name("ID");
    options.add("--length-scale,--length_scale", speech.length_scale, "Larger is slower")
        .range(1 / VoiceConfig::kMaxStretch, VoiceConfig::kMaxStretch);
    options.add("--noise-scale,--noise_scale", speech.noise_scale, "Variation in the sound")
        .range(0, VoiceConfig::kMaxNoise);
    options
        .add("--noise-w,--noise_w,--noise-w-scale,--noise_w_scale", speech.noise_w,
             "Variation in the rhythm")
        .range(0, VoiceConfig::kMaxNoise);
    options
        .add("--sentence-silence,--sentence_silence", sentence_silence_,
             "Seconds between sentences (default: 0, or 0.2 with --json-input)")
        .range(0, VoiceConfig::kMaxSilenceSeconds);
    options.add("--phoneme-silence,--phoneme_silence", phoneme_silences_, "Pause after a phoneme")
        .pairs()
        .value_name("PHONEME SECONDS");
    options.add("--volume", style_.volume, "Multiplies every sample (default: 1)")
        .range(0, SpeechOptions::kMaxVolume);
    options.flag("--no-normalize,--no_normalize", style_.keeps_level,
                 "Do not scale each sentence to full peak");
  }

  // Leaves at most one of raw_, output_dir_ and output_file_. With none, it plays.
  void choose_output() {
    if (raw_) output_dir_.reset();
    if (raw_ || output_dir_) output_file_.reset();
    const bool has_output = raw_ || output_dir_ || output_file_;
    // Those who drive the old program read a path for each line that they write.
    const bool awaits_paths =
        json_input_ || (inputs_ == std::vector<std::string>{"-"} && stdout_is_pipe());
    if (!has_output && awaits_paths) output_dir_ = fs::current_path().string();
    if (!output_dir_) return;
    OutputSet folder;
    folder.create_folder(*output_dir_);
    folder.keep();
  }

  bool writes_files() const {
    return output_dir_ || (output_file_ && !is_standard_output(*output_file_));
  }

  std::string find_model() const {
    std::error_code absent;
    if (fs::is_regular_file(*model_, absent)) return *model_;
    std::vector<std::string> folders = {"."};
    folders.insert(folders.end(), data_dirs_.begin(), data_dirs_.end());
    folders.insert(folders.end(), download_dirs_.begin(), download_dirs_.end());
    for (const std::string& folder : folders) {
      for (const char* extension : {".onnx", ".lef"}) {
        const fs::path file = fs::path(folder) / (*model_ + extension);
        if (fs::exists(file, absent)) return file.string();
      }
    }
    return *model_;
  }

  Voice open_voice() const {
    if (!config_) return Voice::named(find_model(), {.speaker = speaker_});
    const MappedFile config(*config_);
    const fs::path model = resolve_model(find_model());
    try {
      return {model, VoiceConfig::parse(config.text())};
    } catch (const Error& error) {
      throw error.within("cannot read " + *config_);
    }
  }

  std::map<std::u32string, double> phoneme_silences() const {
    std::map<std::u32string, double> silences;
    for (size_t index = 0; index < phoneme_silences_.size(); index += 2) {
      const std::u32string phoneme = from_utf8(phoneme_silences_[index]);
      const std::string& text = phoneme_silences_.at(index + 1);
      const char* last = text.data() + text.size();
      double seconds = -1;
      if (phoneme.size() != 1 || std::from_chars(text.data(), last, seconds).ptr != last ||
          !(seconds >= 0 && seconds <= VoiceConfig::kMaxSilenceSeconds)) {
        throw UsageError("--phoneme-silence takes one character, and then 0 to 60 seconds");
      }
      silences[phoneme] = seconds;
    }
    return silences;
  }

  void load() {
    const std::map<std::u32string, double> silences = phoneme_silences();
    Voice voice = open_voice();
    for (const auto& [phoneme, seconds] : silences) voice.config.silence_after[phoneme] = seconds;
    if (speaker_) style_.speech.speaker = speaker_of(voice.config, *speaker_);
    style_.speech.sentence_silence =
        sentence_silence_.value_or(json_input_ ? kOldSentenceSilence : 0);
    style_.ends_with_silence = json_input_;
    text_options_ = text_options(voice.config.language(), lexicons_);
    const ModelOptions model = {.device = cuda_ ? "cuda" : "cpu", .threads = threads_};
    engine_ = std::make_shared<SpeechEngine>(std::move(voice), SpeechEngine::Options{model});
  }

  std::unique_ptr<SoundOutput> open_output(SoundFlags flags) const {
    flags.states_length = true;
    auto output = std::make_unique<SoundOutput>(std::move(flags), /*prints_json=*/false);
    output->open(engine_->voice().config.sample_rate);
    return output;
  }

  void open_shared_output() {
    try {
      shared_output_ = open_output({.file = output_file_, .raw = raw_});
    } catch (const Error&) {
      if (raw_ || output_file_) throw;
      warn("there is no sound device to play on, so the audio goes to output.wav");
      shared_output_ = open_output({.file = "output.wav"});
    }
  }

  // The path tells a caller that the file is complete.
  void finish(SoundOutput& output) const {
    output.finish();
    output.commit();
    const bool audio_has_stdout = raw_ || (output_file_ && is_standard_output(*output_file_));
    const std::optional<std::string>& file = output.file();
    if (file && !is_standard_output(*file) && !audio_has_stdout) print_line(*file);
  }

  // The front end tells wrapped lines from those that stand alone.
  void speak_all_as_one() {
    const std::unique_ptr<SoundOutput> output = open_output({.file = output_file_});
    const auto say = [&](TextReader text) { speak_as_piper(engine_, style_, text, *output); };
    if (!words_.empty()) say(TextReader::from_text(join(words_, " "), text_options_));
    for (const std::string& path : inputs_) say(open_text(path, text_options_));
    if (output->samples() == 0) {
      fail(ErrorCode::kInvalidArgument, "there is nothing to speak: the text has no words");
    }
    finish(*output);
  }

  void speak_line(const std::string& line, const std::string& place) {
    if (line.find_first_not_of(kSpaces) == std::string::npos) return;
    PiperStyle style = style_;
    std::optional<TextReader> text;
    std::unique_ptr<SoundOutput> own_output;
    try {
      if (line.size() > InputFile::kMaxLineBytes) {
        fail(ErrorCode::kInvalidArgument, "it is over {} MiB", InputFile::kMaxLineBytes >> 20);
      }
      const Request request =
          json_input_ ? parse_request(line, engine_->voice().config) : Request{trimmed(line)};
      if (request.speaker) style.speech.speaker = request.speaker;
      text.emplace(TextReader::from_text(request.text, text_options_));
      if (request.output_file || !shared_output_)
        own_output = open_output({.file = path_for(request)});
    } catch (const Error& error) {
      log_message(LogLevel::kError, on_one_line(error.within(place).what()));
      ++bad_lines_;
      return;
    }
    if (text->at_end()) warn(place + " has no words");
    const SpeechStatistics spent =
        speak_as_piper(engine_, style, *text, own_output ? *own_output : *shared_output_);
    if (own_output) finish(*own_output);
    log_completion(spent);
  }

  std::string path_for(const Request& request) {
    if (request.output_file) return *request.output_file;
    if (output_file_) return *output_file_;
    std::string stem = naming_ == "text" ? file_stem_of(request.text) : "";
    if (stem.empty()) {
      const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
      last_timestamp_ = std::max<int64_t>(last_timestamp_ + 1, now.count());
      stem = std::to_string(last_timestamp_);
    }
    return (fs::absolute(*output_dir_) / (stem + ".wav")).string();
  }

  std::vector<std::string> words_;
  std::vector<std::string> inputs_;
  bool json_input_ = false;
  std::optional<std::string> model_;
  std::optional<std::string> config_;
  std::vector<std::string> data_dirs_;
  std::vector<std::string> download_dirs_;
  std::optional<std::string> output_file_;
  std::optional<std::string> output_dir_;
  std::string naming_ = "timestamp";
  bool raw_ = false;
  std::optional<std::string> speaker_;
  std::optional<double> sentence_silence_;
  std::vector<std::string> phoneme_silences_;  // a phoneme and then seconds, in turn
  std::vector<std::string> lexicons_;
  PiperStyle style_;
  int threads_ = 0;
  bool cuda_ = false;
  bool debug_ = false;
  bool quiet_ = false;
  bool version_ = false;
  bool unused_flag_ = false;
  std::string unused_path_;

  TextOptions text_options_;
  std::shared_ptr<SpeechEngine> engine_;
  std::unique_ptr<SoundOutput> shared_output_;  // null if each line has a file of its own
  int64_t last_timestamp_ = 0;
  int64_t bad_lines_ = 0;
};

}  // namespace

std::unique_ptr<Command> piper_command() { return std::make_unique<Piper>(); }

}  // namespace linnet::cli
