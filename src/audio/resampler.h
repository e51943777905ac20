#pragma once

#include <memory>
#include <span>
#include <vector>

struct soxr;

namespace linnet {

// Changes the rate of interleaved samples, with libsoxr at its high quality (20 bits, flat to 91%
// of the lower Nyquist frequency). The result has no delay, and does not depend on how the input is
// cut. Equal rates copy, and load no library.
class Resampler {
 public:
  Resampler(int from_rate, int to_rate, int channels = 1);

  // Appends to `output` what is ready, which lags the input by some hundreds of frames.
  void process(std::span<const float> samples, std::vector<float>& output);

  // Appends the rest, which makes n frames round(n * to / from) in all, and starts afresh.
  void finish(std::vector<float>& output);

 private:
  void start();
  void convert(const float* samples, size_t frames, std::vector<float>& output);

  int from_rate_;
  int to_rate_;
  int channels_;
  std::shared_ptr<soxr> state_;
};

std::vector<float> resample(std::span<const float> samples, int from_rate, int to_rate,
                            int channels = 1);

}  // namespace linnet
