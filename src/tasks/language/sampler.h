#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

namespace linnet {

// These apply in their order, as in `transformers`.
struct Sampling {
  double repetition_penalty = 1;
  double temperature = 0;  // 0 takes the likeliest token
  int64_t top_k = 0;       // 0 keeps all
  double top_p = 1;
};

// Equal seeds and logits give equal tokens on every machine.
class Sampler {
 public:
  Sampler(const Sampling& settings, uint64_t seed) : settings_(settings), random_(seed) {}

  // The penalty falls on the tokens in `history`. Throws if a logit is not a number.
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
  std::vector<float> penalized_;
  std::vector<Candidate> candidates_;
};

}  // namespace linnet
