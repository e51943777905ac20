#include "tasks/language/sampler.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace linnet {

std::span<const float> Sampler::penalized(std::span<const float> logits,
                                          std::span<const int32_t> history) {
  if (settings_.repetition_penalty == 1 && times_chosen_.empty() && settings_.biases.empty()) {
    return logits;
  }
  const auto penalty = static_cast<float>(settings_.repetition_penalty);
  penalized_.assign(logits.begin(), logits.end());
  for (const int32_t token : history) {
    penalized_[token] = logits[token] < 0 ? logits[token] * penalty : logits[token] / penalty;
  }
  for (const auto& [token, times] : times_chosen_) {
    penalized_[token] -=
        static_cast<float>(times * settings_.frequency_penalty + settings_.presence_penalty);
  }
  for (const auto& [token, amount] : settings_.biases) penalized_[token] += amount;
  return penalized_;
}

int32_t Sampler::choose(std::span<const float> logits, std::span<const int32_t> history) {
  logits = penalized(logits, history);
  int32_t best = 0;
  float peak = logits[0];
  for (int32_t token = 1; token < std::ssize(logits) && !std::isnan(peak); ++token) {
    if (logits[token] <= peak) continue;
    best = token;
    peak = logits[token];
  }
  if (!std::isfinite(peak)) {
    fail(ErrorCode::kRuntime, "the model's logits are not finite; its weights may be damaged");
  }
  const int32_t chosen = settings_.temperature == 0 ? best : draw(logits, peak);
  if (settings_.frequency_penalty != 0 || settings_.presence_penalty != 0) ++times_chosen_[chosen];
  return chosen;
}

int32_t Sampler::draw(std::span<const float> logits, float peak) {
  // A million tokens below this have less than a float's last bit of the probability.
  constexpr double kNegligible = -32;
  candidates_.clear();
  for (int32_t token = 0; token < std::ssize(logits); ++token) {
    const double exponent = (logits[token] - peak) / settings_.temperature;
    if (exponent > kNegligible)
      candidates_.push_back({std::exp(static_cast<float>(exponent)), token});
  }
  const auto is_likelier = [](Candidate a, Candidate b) {
    return a.weight != b.weight ? a.weight > b.weight : a.token < b.token;
  };
  if (settings_.top_k > 0 && settings_.top_k < std::ssize(candidates_)) {
    std::ranges::partial_sort(candidates_, candidates_.begin() + settings_.top_k, is_likelier);
    candidates_.resize(settings_.top_k);
  }
  double total = 0;
  for (const Candidate& candidate : candidates_) total += candidate.weight;

  std::span<Candidate> kept = candidates_;
  if (settings_.top_p < 1) {
    // The nucleus is usually a few tokens, so they come off a heap in place of a whole sort.
    const auto is_rarer = [&](Candidate a, Candidate b) { return is_likelier(b, a); };
    std::ranges::make_heap(candidates_, is_rarer);
    const double wanted = settings_.top_p * total;
    auto first = candidates_.end();
    for (total = 0; first != candidates_.begin() && (total == 0 || total < wanted);) {
      std::pop_heap(candidates_.begin(), first, is_rarer);
      total += (--first)->weight;
    }
    kept = {first, candidates_.end()};
  }
  double left = static_cast<double>(random_() >> 11) * 0x1p-53 * total;
  for (const Candidate& candidate : kept) {
    left -= candidate.weight;
    if (left < 0) return candidate.token;
  }
  return kept.back().token;
}

}  // namespace linnet
