#include "tasks/speech/vocoder.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "audio/mel.h"
#include "base/convert.h"
#include "base/error.h"
#include "engine/model.h"
#include "formats/input_edit.h"
#include "formats/lef/source.h"
#include "formats/onnx/import.h"
#include "formats/packed_folder.h"

namespace linnet {

// Hands samples to a sink in growing chunks.
class Vocoder::Chunker {
 public:
  Chunker(const VocoderRequest& request, const Sink& sink)
      : sink_(sink),
        largest_(std::min(request.largest_chunk, kMaxElements)),
        size_(std::min(request.first_chunk, largest_)) {
    if (size_ < 1) fail(ErrorCode::kInvalidArgument, "a chunk must have at least one sample");
  }

  int64_t next_size() const { return size_; }

  void set_total(int64_t total) { chunk_.total = total; }

  void deliver(std::span<const float> samples) {
    while (!samples.empty()) {
      chunk_.samples = samples.first(std::min<int64_t>(std::ssize(samples), size_));
      sink_(chunk_);
      samples = samples.subspan(chunk_.samples.size());
      chunk_.position += std::ssize(chunk_.samples);
      size_ = std::min(2 * size_, largest_);
    }
  }

 private:
  const Sink& sink_;
  int64_t largest_;
  int64_t size_;
  VocoderChunk chunk_;
};

namespace {

Tensor converted(const TensorView& source, DType dtype, const Shape& shape) {
  Tensor result(dtype, shape);
  convert(source.dtype, source.data, 1, dtype, result.data, result.elements());
  return result;
}

class GriffinLimVocoder : public Vocoder {
 public:
  GriffinLimVocoder(std::shared_ptr<const MelSpectrogram> mel, const GriffinLimOptions& options)
      : mel_(std::move(mel)), options_(options) {
    mel_->stft().griffin_lim({}, options_);  // so that bad options are refused now
  }

  int64_t bands() const override { return mel_->bands(); }

 private:
  Tensor synthesize(const Tensor& mel, const VocoderRequest& request) const override {
    if (!request.other_inputs.empty()) {
      fail(ErrorCode::kInvalidArgument, "Griffin-Lim has no input '{}'",
           request.other_inputs.front().name);
    }
    GriffinLimOptions options = options_;
    options.seed += request.seed;
    const std::vector<float> samples =
        mel_->stft().griffin_lim(mel_->to_magnitudes(mel.span<const float>()), options);
    return Tensor::floats({std::ssize(samples), 1}, samples);
  }

  void synthesize(const Tensor& mel, const VocoderRequest& request,
                  Chunker& chunker) const override {
    const Tensor sound = synthesize(mel, request);
    chunker.set_total(sound.elements());
    chunker.deliver(sound.span<const float>());
  }

  std::shared_ptr<const MelSpectrogram> mel_;
  GriffinLimOptions options_;
};

bool can_hold_spectrogram(const Port& port) {
  const DeclaredShape shape = DeclaredShape::parse(port.shape);
  return is_float(port.dtype) && port.container == Container::kNone &&
         (!shape.has_rank || shape.sizes.size() >= 2);
}

// Noise and masks have one channel, speakers' embeddings have no axis of time, and either may come
// first.
bool looks_like_spectrogram(const Port& port) {
  const std::vector<DeclaredSize> sizes = DeclaredShape::parse(port.shape).sizes;
  if (!can_hold_spectrogram(port) || sizes.empty()) return false;
  const std::optional<int64_t> rows = sizes[sizes.size() - 2].fixed;
  const std::optional<int64_t> columns = sizes.back().fixed;
  return rows != 1 && columns != 1 && !(rows && columns);
}

// Null if there is none. `name` may be empty.
const Port* find_spectrogram(const std::vector<Port>& ports, const std::string& name) {
  for (const auto suits : {looks_like_spectrogram, can_hold_spectrogram}) {
    for (const Port& port : ports) {
      if (suits(port) && (name.empty() || port.name == name)) return &port;
    }
  }
  return nullptr;
}

const Port& spectrogram_port(const Model& model, const std::string& name) {
  if (const Port* port = find_spectrogram(model.inputs(), name)) return *port;
  if (!name.empty()) {
    fail(ErrorCode::kInvalidArgument, "{} has no input '{}' of floats with two axes or more",
         model.name(), name);
  }
  fail(ErrorCode::kModel, "{} is not a vocoder, as it has no input of floats with two axes or more",
       model.name());
}

// Gives the spectrogram the size 1 on all axes but the last two, without which a reshape that
// merges the batch with time could not be streamed.
void fix_batch(std::vector<DeclaredPort>& inputs, const std::string& name) {
  std::vector<Port> ports;
  for (const DeclaredPort& input : inputs) {
    if (input.has_default) continue;
    ports.push_back({input.name, input.dtype, input.shape.to_string(), input.container});
  }
  const Port* port = find_spectrogram(ports, name);
  if (port == nullptr) return;
  auto& sizes = std::ranges::find(inputs, port->name, &DeclaredPort::name)->shape.sizes;
  for (size_t axis = 0; axis + 2 < sizes.size(); ++axis) {
    if (!sizes[axis].fixed) sizes[axis] = {1};
  }
}

class ModelVocoder : public Vocoder {
 public:
  ModelVocoder(std::shared_ptr<const Model> model, const VocoderOptions& options)
      : model_(std::move(model)),
        port_(spectrogram_port(*model_, options.input)),
        sizes_(DeclaredShape::parse(port_.shape).sizes),
        priority_(options.priority) {
    const Port& output = model_->outputs().front();
    if (!is_float(output.dtype) || output.container != Container::kNone) {
      fail(ErrorCode::kModel, "{} is not a vocoder, as its output '{}' is not a tensor of floats",
           model_->name(), output.name);
    }
    if (sizes_.empty()) sizes_.resize(3);
    const bool only_last_is_fixed = sizes_.back().fixed && !sizes_[sizes_.size() - 2].fixed;
    frames_first_ = options.layout == MelLayout::kAuto ? only_last_is_fixed
                                                       : options.layout == MelLayout::kFramesBands;
  }

  int64_t bands() const override {
    return sizes_[sizes_.size() - (frames_first_ ? 1 : 2)].fixed.value_or(0);
  }

 private:
  // A runner for one call. The vocoder keeps one between calls, so that its memory stays warm.
  class Lease {
   public:
    Lease(const ModelVocoder& owner, uint64_t seed) : owner_(owner) {
      swap_with_idle();
      if (!runner_) runner_ = std::make_unique<Runner>(owner.model_);
      runner_->job().set_urgency({owner.priority_});
      runner_->set_seed(seed);
    }
    ~Lease() { swap_with_idle(); }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    Runner* operator->() const { return runner_.get(); }

   private:
    void swap_with_idle() {
      const std::lock_guard lock(owner_.mutex_);
      runner_.swap(owner_.idle_);
    }

    const ModelVocoder& owner_;
    std::unique_ptr<Runner> runner_;
  };

  // In the model's type, layout and rank.
  Tensor input_from(const Tensor& mel) const {
    const int64_t bands = mel.shape[0];
    const int64_t frames = mel.shape[1];
    Shape shape = Shape::filled(sizes_.size() - 2, 1);
    shape.push_back(frames_first_ ? frames : bands);
    shape.push_back(frames_first_ ? bands : frames);
    if (!frames_first_) return converted(mel, port_.dtype, shape);
    Tensor input(port_.dtype, shape);
    for (int64_t frame = 0; frame < frames; ++frame) {
      convert(DType::kF32, mel.as<float>() + frame, frames, input.dtype,
              input.bytes() + frame * bands * size_of(input.dtype), bands);
    }
    return input;
  }

  std::vector<NamedTensor> inputs_with(const Tensor& input, const VocoderRequest& request) const {
    std::vector<NamedTensor> inputs = request.other_inputs;
    inputs.push_back({port_.name, input});
    return inputs;
  }

  void check_mono(const Shape& shape) const {
    if (std::ranges::count_if(shape, [](int64_t size) { return size != 1; }) <= 1) return;
    fail(ErrorCode::kModel, "{} does not give mono audio: its first output has the shape {}",
         model_->name(), shape.to_string());
  }

  Tensor synthesize(const Tensor& mel, const VocoderRequest& request) const override {
    const Tensor input = input_from(mel);
    const Lease runner(*this, request.seed);
    const TensorView& sound = runner->run(inputs_with(input, request)).front();
    check_mono(sound.shape);
    return converted(sound, DType::kF32, {sound.elements(), 1});
  }

  void synthesize(const Tensor& mel, const VocoderRequest& request,
                  Chunker& chunker) const override {
    const Tensor input = input_from(mel);
    const Lease runner(*this, request.seed);
    OutputStream sound = runner->stream(inputs_with(input, request));
    check_mono(sound.shape());
    // Not length(): with a fixed number of frames, the axis that varies may be the batch's.
    chunker.set_total(sound.shape().elements());
    while (!sound.done()) {
      const TensorView piece = sound.next(chunker.next_size());
      if (piece.dtype == DType::kF32) {
        chunker.deliver(piece.span<const float>());
      } else {
        chunker.deliver(converted(piece, DType::kF32, piece.shape).span<const float>());
      }
    }
  }

  std::shared_ptr<const Model> model_;
  Port port_;
  std::vector<DeclaredSize> sizes_;  // the port's
  Priority priority_;
  bool frames_first_ = false;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<Runner> idle_;
};

}  // namespace

std::unique_ptr<Vocoder> Vocoder::of_model(std::shared_ptr<const Model> model,
                                           const VocoderOptions& options) {
  return std::make_unique<ModelVocoder>(std::move(model), options);
}

std::unique_ptr<Vocoder> Vocoder::load(const std::filesystem::path& path,
                                       const ModelOptions& model_options,
                                       const VocoderOptions& options) {
  const std::shared_ptr<const lef::Provider> packed = provider_of(open_if_packed(path));
  const InputEdit single_batch = {
      "single batch " + options.input,
      [name = options.input](std::vector<DeclaredPort>& inputs) { fix_batch(inputs, name); }};
  const std::shared_ptr<const ModelSource> source =
      packed ? lef::edited_source_of(packed, single_batch)
             : with_edited_inputs(OnnxSource::from_file(path), single_batch);
  return of_model(Model::load(source, model_options), options);
}

std::unique_ptr<Vocoder> Vocoder::griffin_lim(std::shared_ptr<const MelSpectrogram> mel,
                                              const GriffinLimOptions& options) {
  return std::make_unique<GriffinLimVocoder>(std::move(mel), options);
}

Tensor Vocoder::run(const VocoderRequest& request) const {
  const Tensor mel = checked_spectrogram(request.spectrogram);
  return mel.elements() > 0 ? synthesize(mel, request) : Tensor(DType::kF32, {0, 1});
}

void Vocoder::stream(const VocoderRequest& request, const Sink& sink) const {
  Chunker chunker(request, sink);
  const Tensor mel = checked_spectrogram(request.spectrogram);
  if (mel.elements() > 0) synthesize(mel, request, chunker);
}

Tensor Vocoder::checked_spectrogram(const TensorView& given) const {
  const Shape& shape = given.shape;
  const size_t rank = shape.rank();
  const auto is_one = [](int64_t size) { return size == 1; };
  if (!is_float(given.dtype) || rank < 2 || !std::all_of(shape.begin(), shape.end() - 2, is_one) ||
      shape[rank - 2] == 0) {
    fail(ErrorCode::kInvalidArgument, "the spectrogram must be floats, [bands, frames], not {}",
         given.describe());
  }
  const int64_t rows = shape[rank - 2];
  const int64_t frames = shape[rank - 1];
  if (bands() != 0 && rows != bands()) {
    fail(ErrorCode::kInvalidArgument, "the spectrogram must be [{}, frames], not {}{}", bands(),
         given.describe(), frames == bands() ? "; transpose it" : "");
  }
  Tensor mel = converted(given, DType::kF32, {rows, frames});
  const std::span<const float> values = mel.span<const float>();
  const auto bad = std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
  if (bad != values.end()) {
    fail(ErrorCode::kInvalidArgument,
         "the spectrogram holds {} in frame {}; raise values to a floor before their logarithm",
         *bad, (bad - values.begin()) % frames);
  }
  return mel;
}

}  // namespace linnet
