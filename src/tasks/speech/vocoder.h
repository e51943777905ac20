// From a mel spectrogram to samples.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "runtime/scheduler.h"

namespace linnet {

class MelSpectrogram;
class Model;
struct GriffinLimOptions;
struct ModelOptions;

// The last two axes of a model's input. kAuto takes the fixed one for the bands, or else the first.
enum class MelLayout : uint8_t { kAuto, kBandsFrames, kFramesBands };

struct VocoderOptions {
  std::string input;  // by default, the model's first that can hold a spectrogram
  MelLayout layout = MelLayout::kAuto;
  Priority priority = Priority::kNormal;
};

struct VocoderRequest {
  TensorView spectrogram;  // floats of any type, [bands, frames] after any axes of size 1
  std::vector<NamedTensor> other_inputs;
  uint64_t seed = 0;
  // In samples. Each chunk is twice as long as the one before.
  int64_t first_chunk = 2048;
  int64_t largest_chunk = 32768;
};

struct VocoderChunk {
  std::span<const float> samples;
  int64_t position = 0;  // of its first sample
  int64_t total = 0;
};

// Thread-safe, and a sink may call it again.
class Vocoder {
 public:
  using Sink = std::function<void(const VocoderChunk&)>;  // it throws to stop the work

  // Throws if the model has no input for a spectrogram, or gives no floats.
  static std::unique_ptr<Vocoder> of_model(std::shared_ptr<const Model> model,
                                           const VocoderOptions& options = {});
  // Compiles the model for a batch of one, so that a final squeeze of its axes still streams.
  static std::unique_ptr<Vocoder> load(const std::filesystem::path& path,
                                       const ModelOptions& model_options,
                                       const VocoderOptions& options = {});
  // A request's seed is added to that of `options`.
  static std::unique_ptr<Vocoder> griffin_lim(std::shared_ptr<const MelSpectrogram> mel,
                                              const GriffinLimOptions& options);
  virtual ~Vocoder() = default;

  virtual int64_t bands() const = 0;  // 0 if the model does not say

  // Gives float32 [samples, 1]. No frames give no samples, and no chunk.
  Tensor run(const VocoderRequest& request) const;
  void stream(const VocoderRequest& request, const Sink& sink) const;

 protected:
  class Chunker;

 private:
  // `mel` is float32 [bands, frames], finite and not empty.
  virtual Tensor synthesize(const Tensor& mel, const VocoderRequest& request) const = 0;
  virtual void synthesize(const Tensor& mel, const VocoderRequest& request,
                          Chunker& chunker) const = 0;

  Tensor checked_spectrogram(const TensorView& given) const;
};

}  // namespace linnet
