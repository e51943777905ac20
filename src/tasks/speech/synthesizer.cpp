#include "tasks/speech/synthesizer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/noise.h"
#include "runtime/profiler.h"

namespace linnet {
namespace {

// A later utterance is computed while the one before it plays, so it can start with longer chunks.
// That does not depend on the clock, since where chunks are cut changes the last bits.
constexpr double kLaterFirstChunk = 8;

// With one seed for all, every sentence would start with the same noise.
uint64_t seed_of_utterance(uint64_t seed, uint64_t index) {
  const NoiseKey key = NoiseKey::of(seed, index);
  return uint64_t{key.high} << 32 | key.low;
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace

Synthesizer::Synthesizer(std::shared_ptr<SpeechEngine> engine, const SpeechOptions& options,
                         std::optional<Chunking> chunking)
    : engine_(std::move(engine)),
      options_(options),
      chunking_(chunking),
      loan_(engine_->lend()),
      meter_(&engine_->meter()) {
  const VoiceConfig& config = engine_->voice().config;
  if (options.speed != 1 && !config.has_speed) {
    fail(ErrorCode::kInvalidArgument,
         "{}: the speed must be 1, as no stage reads the wire 'speed', 'length_scale' or 'scales'",
         engine_->voice().model.string());
  }
  scales_ =
      Tensor::floats({3}, {static_cast<float>(options.noise_scale.value_or(config.noise_scale)),
                           static_cast<float>(config.length_scale / options.speed),
                           static_cast<float>(options.noise_w.value_or(config.noise_w))});
  if (std::ranges::count(loan_.model->inputs(), "sid", &Port::name) > 0) {
    speaker_ = Tensor::integers({1}, {options.speaker.value_or(config.default_speaker)});
  }
  job().set_urgency({});
  if (engine_->profiler() != nullptr) set_trace(&steps_);
  begin_text(Clock::now());
}

Synthesizer::~Synthesizer() { engine_->take_back(std::move(loan_)); }

void Synthesizer::begin_text(Clock::time_point ready) {
  spoken_ = 0;
  silence_owed_ = 0;
  dry_at_ = {};
  awaited_since_ = ready;
}

template <typename Work>
auto Synthesizer::timed(const char* name, const Work& work) {
  const AllocatorScope scope(engine_->allocator());
  const ScopedSpan span(engine_->profiler(), name, "speech");
  const Clock::time_point start = Clock::now();
  steps_.events.clear();
  try {
    auto result = work();
    meter_.add({.compute_seconds = seconds_since(start)});
    if (engine_->profiler() != nullptr) engine_->profiler()->add_steps(steps_);
    return result;
  } catch (const Error& error) {
    throw error.within("cannot speak with " + engine_->voice().model.string());
  }
}

void Synthesizer::speak(const Utterance& utterance, const Sink& sink) {
  if (spoken_ > 0 && utterance.starts_sentence) silence_owed_ += options_.sentence_silence;
  give_silence(std::exchange(silence_owed_, utterance.silence_after), sink);

  const Tensor ids = Tensor::integers({1, std::ssize(utterance.ids)}, utterance.ids);
  const Tensor length = Tensor::integers({1}, {std::ssize(utterance.ids)});
  std::vector<NamedTensor> inputs = {
      {"input", ids}, {"input_lengths", length}, {"scales", scales_}};
  if (speaker_) inputs.push_back({"sid", *speaker_});
  loan_.runner->set_seed(seed_of_utterance(options_.seed, spoken_));
  if (chunking_) {
    give_chunks(inputs, *chunking_, sink);
  } else {
    give(timed("utterance", [&] { return loan_.runner->run(inputs)[0]; }).span<const float>(),
         sink);
  }
  ++spoken_;
}

int64_t Synthesizer::samples_in(double seconds) const {
  return std::llround(seconds * engine_->voice().config.sample_rate);
}

void Synthesizer::give_silence(double seconds, const Sink& sink) {
  const int64_t longest = std::max<int64_t>(samples_in(chunking_.value_or(Chunking()).longest), 1);
  for (int64_t left = samples_in(seconds); left > 0; left -= longest) {
    give(std::vector<float>(std::min(left, longest)), sink);
  }
}

void Synthesizer::give_chunks(std::span<const NamedTensor> inputs, const Chunking& chunking,
                              const Sink& sink) {
  OutputStream audio = timed("head", [&] { return loan_.runner->stream(inputs); });
  const double rate = engine_->voice().config.sample_rate;
  const std::vector<int64_t> sizes =
      chunk_sizes(audio.length(), samples_in(chunking.first * (spoken_ > 0 ? kLaterFirstChunk : 1)),
                  samples_in(chunking.longest));
  std::vector<std::vector<float>> held;
  bool has_begun = false;
  for (size_t index = 0; index < sizes.size(); ++index) {
    const Clock::time_point start = Clock::now();
    const TensorView chunk = timed("chunk", [&] { return audio.next(sizes[index]); });
    held.emplace_back(chunk.as<float>(), chunk.as<float>() + chunk.elements());
    if (!has_begun) {
      const double pace = seconds_since(start) * rate / static_cast<double>(sizes[index]);
      const double in_hand =
          static_cast<double>(audio.position()) + std::max(-seconds_since(dry_at_), 0.0) * rate;
      has_begun = keeps_ahead(std::span(sizes).subspan(index + 1), pace, in_hand);
    }
    if (!has_begun) continue;
    for (const std::vector<float>& samples : std::exchange(held, {})) give(samples, sink);
  }
}

void Synthesizer::give(std::span<const float> audio, const Sink& sink) {
  if (audio.empty()) return;
  const auto gain = static_cast<float>(kGain * options_.volume);
  samples_.resize(audio.size());
  for (size_t index = 0; index < audio.size(); ++index) {
    const float sample = audio[index] * gain;
    samples_[index] = std::isnan(sample) ? 0 : std::clamp(sample, -1.0F, 1.0F);
    clipped_ += samples_[index] != sample ? 1 : 0;
  }
  SpeechStatistics more = {.audio_seconds = static_cast<double>(audio.size()) /
                                            engine_->voice().config.sample_rate};
  if (const auto since = std::exchange(awaited_since_, std::nullopt)) {
    more.texts = 1;
    more.first_audio_seconds = seconds_since(*since);
  }
  meter_.add(more);
  const std::chrono::duration<double> duration(more.audio_seconds);
  dry_at_ = std::max(dry_at_, Clock::now()) + std::chrono::duration_cast<Clock::duration>(duration);
  sink(samples_);
}

}  // namespace linnet
