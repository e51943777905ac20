#include "tasks/speech/synthesizer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "runtime/profiler.h"

namespace linnet {
namespace {

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace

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
  const bool in_pieces = request.chunking.has_value();
  UtteranceAudio audio = timed(in_pieces ? "head" : "utterance", [&] {
    return UtteranceAudio(voice(), model(), *loan_.runner, utterance, request.controls, in_pieces);
  });
  if (request.id_starts) request.id_starts(audio.id_starts());
  if (in_pieces) {
    give_chunks(audio, request, sink);
  } else {
    sink(audio.next(audio.length()));
  }
}

void Synthesizer::give_chunks(UtteranceAudio& audio, const Request& request, const Sink& sink) {
  const double rate = voice().config.sample_rate;
  const std::vector<int64_t> sizes =
      chunk_sizes(audio.length(), std::llround(request.chunking->first * rate),
                  std::llround(request.chunking->longest * rate));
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
