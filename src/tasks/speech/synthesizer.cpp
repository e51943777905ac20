#include "tasks/speech/synthesizer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/noise.h"
#include "runtime/profiler.h"
#include "tasks/speech/word_alignment.h"

namespace linnet {
namespace {

constexpr float kAudible = 0.005F;  // -46 dB

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Kokoro counts much of a pause as part of the sound before it. This gives it to the punctuation.
void end_sounds_at_silence(const Utterance& utterance, std::span<const float> audio,
                           std::vector<int64_t>& starts) {
  const std::vector<Symbol>& symbols = utterance.symbols;
  size_t sound = symbols.size();
  for (size_t index = 0; index < symbols.size(); ++index) {
    const SymbolRole role = role_of(symbols[index].text.front());
    if (role == SymbolRole::kSound) sound = index;
    const bool is_last = index + 1 == symbols.size() ||
                         role_of(symbols[index + 1].text.front()) == SymbolRole::kPunctuation;
    if (sound == symbols.size() || !is_last) continue;
    const size_t first_id = symbols[std::exchange(sound, symbols.size())].first_id;
    int64_t end = starts[symbols[index].end_id];
    while (end > starts[first_id] && std::abs(audio[end - 1]) < kAudible) --end;
    if (end == starts[first_id]) continue;
    for (size_t id = first_id; id <= symbols[index].end_id; ++id)
      starts[id] = std::min(starts[id], end);
  }
}

std::vector<int64_t> sizes_of_chunks(int64_t length, const Chunking& chunking, double rate) {
  return chunk_sizes(length, std::llround(chunking.first * rate),
                     std::llround(chunking.longest * rate));
}

}  // namespace

uint64_t seed_of_utterance(uint64_t seed, uint64_t index) {
  const NoiseKey key = NoiseKey::of(seed, index);
  return uint64_t{key.high} << 32 | key.low;
}

void SpeechOptions::choose_speaker(const VoiceExtensions& voice, const std::string& name) {
  Occasion found = voice.find_speaker(name);
  speaker = found.speaker;
  speaker_name = std::move(found.speaker_name);
}

Synthesizer::Synthesizer(std::shared_ptr<SpeechEngine> engine, SpeechMeter& meter)
    : engine_(std::move(engine)), loan_(engine_->lend()), meter_(meter) {
  job().set_urgency({});
  if (engine_->profiler() != nullptr) set_trace(&steps_);
}

Synthesizer::~Synthesizer() { engine_->take_back(std::move(loan_)); }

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

void Synthesizer::speak(const Utterance& utterance, const Request& request, const Sink& sink) {
  loan_.runner->set_seed(request.seed);
  const bool streams = voice().config.family->traits().streams;
  const bool in_pieces = request.chunking && streams;
  UtteranceAudio audio = timed(in_pieces ? "head" : "utterance", [&] {
    return UtteranceAudio(voice(), model(), *loan_.runner, utterance, request.controls, in_pieces);
  });
  std::span<const float> whole;
  if (!in_pieces) whole = audio.next(audio.length());
  if (request.id_starts) {
    std::vector<int64_t> starts = audio.id_starts();
    if (!streams) end_sounds_at_silence(utterance, whole, starts);
    request.id_starts(std::move(starts));
  }
  if (in_pieces) {
    give_chunks(audio, request, sink);
  } else if (!request.chunking) {
    sink(whole);
  } else {
    for (const int64_t size :
         sizes_of_chunks(audio.length(), *request.chunking, voice().config.sample_rate)) {
      sink(whole.first(size));
      whole = whole.subspan(size);
    }
  }
}

void Synthesizer::give_chunks(UtteranceAudio& audio, const Request& request, const Sink& sink) {
  const double rate = voice().config.sample_rate;
  const std::vector<int64_t> sizes = sizes_of_chunks(audio.length(), *request.chunking, rate);
  std::vector<std::vector<float>> held;
  bool has_begun = false;
  for (size_t index = 0; index < sizes.size(); ++index) {
    const Clock::time_point start = Clock::now();
    const std::span<const float> chunk = timed("chunk", [&] { return audio.next(sizes[index]); });
    held.emplace_back(chunk.begin(), chunk.end());
    if (!has_begun) {
      const double pace = seconds_since(start) * rate / static_cast<double>(sizes[index]);
      const double in_hand = static_cast<double>(audio.position()) +
                             std::max(-seconds_since(request.dry_at), 0.0) * rate;
      has_begun = keeps_ahead(std::span(sizes).subspan(index + 1), pace, in_hand);
    }
    if (!has_begun) continue;
    for (const std::vector<float>& samples : std::exchange(held, {})) sink(samples);
  }
}

}  // namespace linnet
