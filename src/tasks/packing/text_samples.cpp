#include "tasks/packing/text_samples.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "audio/audio_reader.h"
#include "base/convert.h"
#include "tasks/speech/phonemizer.h"
#include "tasks/speech/text_reader.h"
#include "tasks/speech/voice_config.h"
#include "tasks/transcription/features.h"
#include "tasks/transcription/transcriber.h"
#include "text/tokenizer.h"

namespace linnet::packing {
namespace {

using Task = Manifest::Task;
using Tokens = std::vector<int64_t>;

constexpr int64_t kMaxTokens = 128;  // each has a row of logits that is kept

Samples speech_samples(const Package& package, const Model& model,
                       std::span<const std::string> texts) {
  const VoiceConfig config = Voice::of(package.folder()).config;
  Phonemizer phonemizer(config, std::make_shared<PhonemeHelper>(config), Quality::kBalanced);
  Samples samples;
  const auto add = [&](const std::vector<Utterance>& utterances) {
    for (const Utterance& utterance : utterances) {
      const VoiceControls controls = {.speaker = std::ssize(samples) % config.speakers};
      Sample& sample = samples.emplace_back();
      for (ModelInput& input : config.family->inputs(config, model, utterance, controls)) {
        sample.add(std::move(input.name), std::move(input.value));
      }
    }
  };
  for (const std::string& text : texts) {
    TextReader reader = TextReader::from_text(text, {.language = config.language()});
    while (const std::optional<Passage> passage = reader.next()) add(phonemizer.add(*passage));
    add(phonemizer.flush());
  }
  return samples;
}

// Turns texts into tokens that a model takes.
class Tokenizing {
 public:
  explicit Tokenizing(const ModelPath& folder) {
    for (const char* name : {"tokenizer.json", "vocab.json", "vocab.txt", "vocab.bin"}) {
      if (tokenizer_ == nullptr && (folder / name).exists()) tokenizer_ = Tokenizer::load(folder);
    }
    if (!(folder / "config.json").exists()) return;
    read_json_file(folder / "config.json", [&](const JsonField& config) {
      vocabulary_ = config["vocab_size"].integer(1, INT32_MAX, INT32_MAX);
      for (const char* key :
           {"max_position_embeddings", "n_positions", "max_seq_len", "max_target_positions"}) {
        // RoBERTa leaves two unused.
        longest_ = std::min(longest_, config[key].integer(1, INT32_MAX, INT32_MAX) - 2);
      }
      longest_ = std::max<int64_t>(longest_, 1);
    });
  }

  // Without a tokenizer, each byte stands for a token.
  Tokens operator()(std::string_view text) const {
    Tokens tokens;
    if (tokenizer_ != nullptr) {
      for (const int32_t token : tokenizer_->encode(text)) tokens.push_back(token % vocabulary_);
    } else {
      for (const char byte : text) tokens.push_back(static_cast<uint8_t>(byte) % vocabulary_);
    }
    tokens.resize(std::clamp<int64_t>(std::ssize(tokens), 1, longest_));
    return tokens;
  }

 private:
  std::shared_ptr<const Tokenizer> tokenizer_;
  int64_t vocabulary_ = INT32_MAX;
  int64_t longest_ = kMaxTokens;
};

// By the names that transformers, blueprints and the step of an ONNX decoder give their ports.
Tensor input_for(const Port& port, const Tokens& tokens) {
  const DeclaredShape declared = DeclaredShape::parse(port.shape);
  Shape shape;
  for (const DeclaredSize& size : declared.sizes) {
    const bool is_time = size.name == "capacity" || shape.rank() + 1 == declared.sizes.size();
    const int64_t open = size.name == "past" ? 0 : is_time ? std::ssize(tokens) : 1;
    shape.push_back(size.fixed.value_or(open));
  }
  if (!declared.has_rank) shape = {1, std::ssize(tokens)};

  Tokens values(shape.checked_elements(), port.name == "attention_mask" ? 1 : 0);
  const bool counts = port.name == "positions" || port.name == "position_ids";
  if (counts) std::iota(values.begin(), values.end(), 0);
  if (port.name.ends_with("input_ids") || port.name.ends_with("tokens")) {
    for (size_t index = 0; index < values.size(); ++index) {
      values[index] = tokens[index % tokens.size()];
    }
  }
  Tensor tensor(port.dtype, shape);
  convert(DType::kI64, values.data(), 1, port.dtype, tensor.data, tensor.elements());
  return tensor;
}

// Syllables of a buzz whose pitch and resonance glide, since no recording is at hand.
std::vector<float> made_up_speech(int sample_rate) {
  constexpr double kTurn = 2 * std::numbers::pi;
  constexpr int kHarmonics = 24;
  std::vector<float> samples(size_t{4} * sample_rate);
  double phase = 0;
  for (size_t index = 0; index < samples.size(); ++index) {
    const double time = static_cast<double>(index) / sample_rate;
    const double pitch = 130 + 25 * std::sin(kTurn * 0.7 * time);
    const double resonance = 1300 + 800 * std::sin(kTurn * 1.9 * time);
    phase += kTurn * pitch / sample_rate;
    double sum = 0;
    for (int harmonic = 1; harmonic <= kHarmonics; ++harmonic) {
      const double distance = (harmonic * pitch - resonance) / 200;
      sum += std::sin(harmonic * phase) * (1.0 / harmonic + 1 / (1 + distance * distance));
    }
    samples[index] = static_cast<float>(0.05 * sum * std::pow(std::sin(kTurn * 2 * time), 2));
  }
  return samples;
}

std::shared_ptr<const TranscriptionModel> load_listener(const Package& package) {
  return TranscriptionModel::load(package.folder(), package.name, {}, "");
}

Sample heard_sample(const TranscriptionModel& model, std::span<const float> audio,
                    const std::string& language, std::span<const int32_t> text) {
  const Features features(model, audio);
  Tensor window(DType::kF32, {1, model.mel.bands(), model.window_frames});
  features.copy_window({0, std::min(features.frames(), model.window_frames)}, window.span<float>());

  const ControlTokens& controls = model.controls;
  Tokens tokens = {controls.start};
  if (const auto found = controls.languages.find(language); found != controls.languages.end()) {
    tokens.insert(tokens.end(), {found->second, controls.transcribe});
  }
  tokens.push_back(controls.no_timestamps);
  tokens.insert(tokens.end(), text.begin(), text.end());
  tokens.resize(std::min({std::ssize(tokens), kMaxTokens, model.sizes.context}));

  Sample sample;
  sample.add("input_features", window);
  sample.add("decoder_input_ids", Tensor::integers({1, std::ssize(tokens)}, tokens));
  return sample;
}

}  // namespace

std::vector<std::string> usual_texts() {
  return {
      "The harbour was quiet that morning, and only two small boats went out to fish.",
      "Would you please measure the flour, chop six onions, and switch the oven off at nine?",
      "Although the theory looked simple, nobody could explain why each judge voted against it."};
}

Samples samples_of_texts(const Package& package, const Model& model,
                         std::span<const std::string> texts) {
  const Task task = package.manifest().task;
  if (task == Task::kGraph || texts.empty()) return {};
  if (task == Task::kSpeech) return speech_samples(package, model, texts);
  if (task == Task::kTranscription) {
    const auto listener = load_listener(package);
    return {heard_sample(*listener, made_up_speech(listener->sample_rate()), "en",
                         listener->tokenizer->encode(' ' + texts.front(), false))};
  }
  const Tokenizing tokenize(package.folder());
  Samples samples;
  for (const std::string& text : texts) {
    const Tokens tokens = tokenize(text);
    Sample& sample = samples.emplace_back();
    for (const Port& port : model.inputs()) sample.add(port.name, input_for(port, tokens));
  }
  return samples;
}

Samples samples_of_recordings(const Package& package,
                              std::span<const std::filesystem::path> files) {
  Transcriber transcriber(load_listener(package));
  const TranscriptionModel& model = transcriber.model();
  Samples samples;
  for (const std::filesystem::path& file : files) {
    std::vector<float> audio =
        read_audio(file, {.sample_rate = model.sample_rate(), .mono = true}).samples;
    audio.resize(std::min<size_t>(audio.size(), model.window_frames * model.mel.stft().hop()));
    const Transcript transcript = transcriber.transcribe(audio, {});
    std::vector<int32_t> tokens;
    for (const TranscriptSegment& segment : transcript.segments) {
      tokens.insert(tokens.end(), segment.tokens.begin(), segment.tokens.end());
    }
    samples.push_back(heard_sample(model, audio, transcript.language, tokens));
  }
  return samples;
}

}  // namespace linnet::packing
