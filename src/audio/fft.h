#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace linnet {

// The discrete Fourier transform of real signals of any size, in n log n steps and double
// precision. It takes kBatch signals at once, in the lanes of vectors. Immutable.
class RealFft {
 public:
  static constexpr int kBatch = 4;

  using Lanes = double __attribute__((vector_size(16)));
  struct Complex {
    Lanes re, im;
  };

  // The memory of one thread's transforms.
  class Batch {
   public:
    explicit Batch(const RealFft& fft);

    // Sample i of signal s is at [i * kBatch + s].
    std::vector<double> signals;
    // Likewise for the size / 2 + 1 bins.
    std::vector<double> real, imaginary;

   private:
    friend class RealFft;
    std::vector<Complex> data_, spare_;
  };

  explicit RealFft(size_t size);

  void forward(Batch& batch) const;  // from the signals to the bins
  void inverse(Batch& batch) const;  // and back, dividing by the size

 private:
  void transform(Batch& batch) const;
  void run_passes(Batch& batch) const;

  size_t size_;
  size_t length_;  // of the passes: size_, or more where it has a large prime factor
  std::vector<Complex> roots_;
  std::vector<Complex> chirp_, chirp_spectrum_;  // for Bluestein's algorithm, or empty
};

}  // namespace linnet
