// The short-time Fourier transform and its inverses, with the conventions of librosa and PyTorch.
#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "audio/fft.h"

namespace linnet {

enum class Window : uint8_t { kHann, kHamming, kBlackman, kRectangular };
enum class PadMode : uint8_t { kZeros, kReflect, kEdge };

// The periodic form, which both of those libraries use by default.
std::vector<double> make_window(Window window, int size);

struct StftOptions {
  static constexpr int kMaxSize = 1 << 20;

  int size = 1024;      // of the transform; any number from 1
  int hop = 0;          // 0 means a quarter of the window
  int window_size = 0;  // 0 means `size`; a shorter window is centred in the frame
  Window window = Window::kHann;
  std::vector<double> custom_window;  // if given, replaces `window` and `window_size`
  // Samples added at each end. By default size / 2, which centres frame t on sample t * hop.
  // HiFi-GAN reflects (size - hop) / 2.
  std::optional<int> padding;
  PadMode pad_mode = PadMode::kZeros;
  bool normalized = false;  // divides the spectrum by the square root of `size`
};

struct GriffinLimOptions {
  static constexpr int kMaxIterations = 10'000;

  int iterations = 32;
  double momentum = 0.99;    // 0 is the original algorithm
  bool random_phase = true;  // or else every phase starts at 0
  uint64_t seed = 0;
};

// Spectra are [bins, frames], row-major. Sums are in double precision. Input that is not finite is
// refused. Immutable, so threads may share one.
class Stft {
 public:
  explicit Stft(const StftOptions& options);

  int size() const { return size_; }
  int hop() const { return hop_; }
  int bins() const { return size_ / 2 + 1; }

  // How many frames a signal gives: none if it is empty, or shorter than a frame once padded.
  int64_t frames(int64_t samples) const;
  // The length of the shortest signal that gives this many frames.
  int64_t samples(int64_t frames) const;

  std::vector<std::complex<float>> forward(std::span<const float> signal) const;
  // The magnitudes, raised to `power`.
  std::vector<float> magnitudes(std::span<const float> signal, double power = 1) const;

  // Gives `length` samples, or by default samples(frames). Those under no window are 0.
  std::vector<float> inverse(std::span<const std::complex<float>> spectrum,
                             std::optional<int64_t> length = {}) const;

  // A signal of samples(frames) whose spectrum has nearly these magnitudes.
  std::vector<float> griffin_lim(std::span<const float> magnitudes,
                                 const GriffinLimOptions& options = {}) const;

 private:
  template <typename Store>
  void analyze(std::span<const float> signal, Store store) const;
  std::vector<double> gains(int64_t frames, int64_t length) const;
  template <typename Load>
  std::vector<float> synthesize(int64_t count, std::span<const double> gains, Load load) const;

  int size_;
  int hop_;
  int padding_;
  PadMode pad_mode_;
  std::vector<double> window_;  // `size_` long, and scaled if normalized
  RealFft fft_;
};

}  // namespace linnet
