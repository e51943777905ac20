#include "audio/audio_reader.h"
#include "base/log.h"
#include "batch.h"
#include "command.h"
#include "engine/shared_threads.h"
#include "image_flags.h"
#include "print.h"
#include "tasks/transcription/speller.h"
#include "tasks/vision/line_reader.h"
#include "tasks/vision/results_json.h"

namespace linnet::cli {
namespace {

class CtcCommand : public Command {
 public:
  void declare(Options& options) override {
    vision_.declare(options);
    options.add("FILE", files_, "Pictures of one line of text each, or recordings")
        .any_number()
        .required();
    options.add("--beam", beam_width_, "Search this many texts at once (default: 1, greedy)")
        .range(1, kMaxBeamWidth);
    options.add("--alphabet,--labels", alphabet_, "The characters that the classes stand for")
        .value_name("FILE");
    options.flag("--json", json_, "Print the text, the ids and the confidence for each file");
  }

  void run() override {
    vision::VisionOptions options = vision_.options();
    TraceReport report(vision_.engine);
    ModelBundle model = vision_.open();
    Batch batch(files_, json_);
    model.require_task(CheckpointTask::kSpellsSpeech);
    options.engine.scheduler = scheduler_for(options.engine);
    model.loaded = Model::load(model.source, options.engine);
    if (reads_waveform(*model.loaded)) {
      Speller speller(SpellingModel::load(model, options.engine, alphabet_));
      speller.runner().set_trace(report.trace());
      listen(speller, batch);
    } else {
      look(vision::LineReader(model, options, alphabet_), batch, report.trace());
    }
    report.write();
    report.commit();
    batch.finish();
  }

 private:
  static void check(const Alphabet& alphabet) {
    if (alphabet.is_empty()) warn("the model has no alphabet, so this gives ids; see --alphabet");
  }

  static void add(const CtcText& read, Batch& batch) {
    std::vector<int32_t> ids;
    for (const CtcToken& token : read.tokens) ids.push_back(token.id);
    batch.add(Json::object({{"text", read.text},
                            {"ids", ids},
                            {"confidence", vision::score_json(read.confidence)}}),
              on_one_line(read.text) + '\n');
  }

  void listen(Speller& speller, Batch& batch) const {
    check(speller.model().alphabet);
    for (const std::string& file : files_) {
      Sound sound;
      try {
        sound = read_audio(file == "-" ? "/dev/stdin" : file,
                           {.sample_rate = speller.model().sample_rate, .mono = true});
      } catch (const Error& error) {
        batch.add_failure(error);
        continue;
      }
      batch.attempt([&] { add(speller.spell(sound.samples, beam_width_), batch); });
    }
  }

  void look(const vision::LineReader& reader, Batch& batch, Trace* trace) const {
    check(reader.alphabet());
    Runner runner(reader.network().model());
    runner.set_trace(trace);
    batch.for_each_picture(reader.network(), runner, [&](const auto&, const auto& prepared) {
      add(reader.read(runner, prepared, beam_width_), batch);
    });
  }

  VisionFlags vision_;
  std::vector<std::string> files_;
  int beam_width_ = 1;
  std::optional<std::string> alphabet_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> ctc_command() { return std::make_unique<CtcCommand>(); }

}  // namespace linnet::cli
