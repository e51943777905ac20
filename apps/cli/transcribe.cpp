#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <utility>

#include "audio/audio_reader.h"
#include "audio/sound_stream.h"
#include "base/error.h"
#include "base/log.h"
#include "base/memory_limit.h"
#include "base/unicode.h"
#include "command.h"
#include "language_flags.h"
#include "print.h"
#include "tasks/transcription/transcript_formats.h"
#include "tasks/transcription/utterance_splitter.h"
#include "text_input.h"

namespace linnet::cli {
namespace {

std::atomic<bool> is_interrupted = false;

// A second signal ends the process at once.
void on_interrupt(int number) {
  is_interrupted = true;
  std::signal(number, SIG_DFL);
}

std::vector<float> read_samples(const std::string& path, int sample_rate) {
  const ReadOptions options = {.sample_rate = sample_rate, .mono = true};
  if (path != "-") return read_audio(path, options).samples;
  InputFile input(path);
  std::string bytes;
  for (std::string block = input.read_some(); !block.empty(); block = input.read_some()) {
    if (bytes.size() + block.size() > bytes.capacity()) check_memory_for(2 * bytes.size());
    bytes += block;
  }
  return decode_audio(std::as_bytes(std::span(bytes)), input.name(), options).samples;
}

std::string clock_time(double seconds) {
  const int64_t hundredths = std::llround(seconds * 100);
  return fmt::format("{:02}:{:02}.{:02}", hundredths / 6000, hundredths / 100 % 60,
                     hundredths % 100);
}

Json transcript_json(const Transcript& transcript, double offset, double elapsed) {
  const auto time = [&](double seconds) { return std::round((offset + seconds) * 1000) / 1000; };
  std::vector<Json> segments;
  for (const TranscriptSegment& segment : transcript.segments) {
    segments.push_back(Json::object({{"start", time(segment.start)},
                                     {"end", time(segment.end)},
                                     {"text", without_outer_spaces(segment.text)},
                                     {"tokens", segment.tokens},
                                     {"avg_logprob", segment.average_log_probability},
                                     {"no_speech_prob", segment.no_speech_probability}}));
  }
  return Json::object({{"text", transcript.text},
                       {"language", transcript.language.empty() ? Json() : transcript.language},
                       {"duration", transcript.seconds},
                       {"elapsed", elapsed},
                       {"segments", segments}});
}

class TranscribeCommand : public Command {
 public:
  void declare(Options& options) override {
    language_.declare(options);
    const Option audio = options.add(
        "AUDIO", audio_, "A WAV, FLAC, MP3, Ogg or AIFF file (default: standard input)");
    options.flag("--mic", mic_, "Listen to the microphone until Ctrl-C").excludes(audio);
    options.add("--mic-device", device_, "Which one; see `linnet devices`").value_name("ID");
    options.add("--seconds", seconds_, "Stop listening after this long").range(0, 1e9);
    options.add("-l,--language", settings_.language, "Such as fr or French (default: detect it)")
        .value_name("NAME");
    options.flag("--translate", settings_.translate, "Write English, whatever is spoken");
    options.add("--prompt", settings_.prompt, "Text that might have come before, such as names");
    options.add("--temperature", settings_.temperature, "Draw tokens at random (default: 0)")
        .range(0, 100);
    options.flag("--timestamps", timestamps_, "Cut the text into segments, with their times");
    const Option srt = options.flag("--srt", srt_, "Print SubRip subtitles");
    const Option vtt = options.flag("--vtt", vtt_, "Print WebVTT subtitles").excludes(srt);
    options.flag("--json", json_, "Print the text, the language and the segments as JSON")
        .excludes(srt)
        .excludes(vtt);
  }

  void run() override {
    if (!mic_ && (seconds_ || !device_.empty()))
      throw UsageError("--seconds and --mic-device are for --mic");
    if (!mic_ && !audio_ && isatty(STDIN_FILENO) != 0)
      throw UsageError("give an audio file, or --mic");
    if (!is_utf8(settings_.prompt)) throw UsageError("--prompt must be in UTF-8");
    if (settings_.language == "auto") settings_.language.clear();
    if (srt_ || vtt_) subtitles_.emplace(vtt_ ? Subtitles::Format::kVtt : Subtitles::Format::kSrt);
    settings_.timestamps = timestamps_ || subtitles_;
    settings_.seed = language_.engine.seed;

    TraceReport report(language_.engine);
    const LanguageOptions options = language_.options();
    const std::optional<ModelPath> extended = language_.extensions.extended(language_.model);
    Transcriber transcriber(
        extended
            ? TranscriptionModel::load(*extended, language_.model, options.engine, options.storage)
            : TranscriptionModel::load(language_.model, options.engine, options.storage));
    transcriber.check(settings_);
    transcriber.set_trace(report.trace());
    mic_ ? listen(transcriber) : read_file(transcriber);
    report.write();
    report.commit();
  }

 private:
  void read_file(Transcriber& transcriber) {
    const std::vector<float> samples =
        read_samples(audio_.value_or("-"), transcriber.model().sample_rate());
    if (subtitles_) print(subtitles_->header());
    if (!transcribe(transcriber, samples, 0)) warn("no speech was heard");
  }

  void listen(Transcriber& transcriber) {
    constexpr double kBufferSeconds = 300;  // what is said while the model works
    const TranscriptionModel& model = transcriber.model();
    const int rate = model.sample_rate();
    Recorder recorder({.sample_rate = rate, .device = device_, .buffer = kBufferSeconds});
    UtteranceSplitter splitter(rate,
                               static_cast<double>(model.window_frames) * model.frame_seconds());
    std::signal(SIGINT, on_interrupt);
    std::signal(SIGTERM, on_interrupt);
    std::fputs("Listening; Ctrl-C ends it.\n", stderr);
    if (subtitles_) print(subtitles_->header());

    std::vector<float> block(rate / 20);
    int64_t overruns = 0;
    for (double heard = 0; !seconds_ || heard < *seconds_;) {
      if (is_interrupted) recorder.stop();  // what it holds is still read
      const size_t count = recorder.read(block);
      if (count == 0) break;
      heard += static_cast<double>(count) / rate;
      if (std::exchange(overruns, recorder.overruns()) == 0 && overruns > 0)
        warn("some sound was lost; a smaller model, or --weights int8, keeps up better");
      for (const UtteranceSplitter::Part& part : splitter.push(std::span(block).first(count)))
        transcribe(transcriber, part.samples, part.start);
    }
    recorder.stop();
    if (const auto part = splitter.finish()) transcribe(transcriber, part->samples, part->start);
  }

  // Prints segments as they come, with `offset` added to their times. False if there is none.
  bool transcribe(Transcriber& transcriber, std::span<const float> samples, double offset) {
    bool is_line_open = false;
    const auto print_segment = [&](TranscriptSegment segment) {
      segment.start += offset;
      segment.end += offset;
      const std::string line = on_one_line(segment.text);
      if (subtitles_) {
        print(cue_for(segment, *subtitles_));
      } else if (timestamps_) {
        print_line(fmt::format("[{} --> {}] {}", clock_time(segment.start), clock_time(segment.end),
                               without_outer_spaces(line)));
      } else {
        print(std::exchange(is_line_open, true) ? line : without_outer_spaces(line));
      }
      return true;
    };
    const auto start = std::chrono::steady_clock::now();
    const Transcript transcript = transcriber.transcribe(
        samples, settings_, json_ ? Transcriber::SegmentSink() : print_segment);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (is_line_open) print("\n");
    if (json_ && !(mic_ && transcript.segments.empty()))
      print_json(transcript_json(transcript, offset, elapsed.count()));
    return !transcript.segments.empty();
  }

  LanguageFlags language_;
  std::optional<std::string> audio_;
  bool mic_ = false;
  std::string device_;
  std::optional<double> seconds_;
  TranscriptionOptions settings_;
  bool timestamps_ = false;
  bool srt_ = false;
  bool vtt_ = false;
  bool json_ = false;
  std::optional<Subtitles> subtitles_;
};

}  // namespace

std::unique_ptr<Command> transcribe_command() { return std::make_unique<TranscribeCommand>(); }

}  // namespace linnet::cli
