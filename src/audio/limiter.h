#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace linnet {

// Keeps a stream under a ceiling by turning it down smoothly, ahead of each peak. It leaves the
// rest alone. How the samples are divided among calls changes nothing.
class Limiter {
 public:
  Limiter(int sample_rate, float ceiling);

  // These append to `output`, which lags by 20 ms, and ends up as long as the input.
  void add(std::span<const float> samples, std::vector<float>& output);
  void finish(std::vector<float>& output);

 private:
  void give(size_t blocks, std::vector<float>& output);
  float gain_allowed(size_t block) const;

  size_t block_;  // samples
  float ceiling_;
  float gain_ = -1;  // at the start of `held_`, once that is known
  std::vector<float> held_;
};

}  // namespace linnet
