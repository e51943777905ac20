#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <span>
#include <utility>
#include <vector>

namespace linnet {

struct Sampling {
  struct Bias {
    int32_t token;  // within the logits
    float amount;
  };

  // These apply in their order, as in `transformers`.
  double repetition_penalty = 1;
  double temperature = 0;  // 0 takes the likeliest token
  int64_t top_k = 0;       // 0 keeps all
  double top_p = 1;
  // These are OpenAI's, and change the logits before the temperature. A token that the sampler
  // has chosen loses the first for each time, and the second once.
  double frequency_penalty = 0;
  double presence_penalty = 0;
  std::vector<Bias> biases;
};

// Equal seeds and logits give equal tokens on every machine.
class Sampler {
 public:
  Sampler(Sampling settings, uint64_t seed) : settings_(std::move(settings)), random_(seed) {}

  // The repetition penalty falls on the tokens in `history`. Throws if a logit is not a number.
  int32_t choose(std::span<const float> logits, std::span<const int32_t> history);

 private:
  struct Candidate {
    float weight;
    int32_t token;
  };

  std::span<const float> penalized(std::span<const float> logits, std::span<const int32_t> history);
  int32_t draw(std::span<const float> logits, float peak);

  Sampling settings_;
  std::mt19937_64 random_;
  std::map<int32_t, int> times_chosen_;  // only if there is a penalty for it
  std::vector<float> penalized_;
  std::vector<Candidate> candidates_;
};

}  // namespace linnet
