// From a picture to one of a model's inputs. See docs/images.md.
#pragma once

#include <optional>

#include "engine/model.h"
#include "image/tensor_writer.h"
#include "tasks/common/model_bundle.h"

namespace linnet::vision {

// The metadata key under which a packed model names its normalisation.
inline constexpr const char* kNormalizationKey = "image_normalization";

// What a user states, in place of what the model's files or its task would give.
struct ImageSettings {
  std::optional<image::Size> size;
  std::optional<image::Fit> fit;
  std::optional<double> crop_fraction;
  std::optional<image::Filter> filter;
  std::optional<image::Normalization> normalization;
  std::optional<image::Triple> mean;
  std::optional<image::Triple> deviation;
  std::optional<double> padding;
  std::optional<image::Layout> layout;
  std::optional<bool> is_bgr;
};

// What a port's type and shape tell.
struct InputForm {
  // Throws unless it takes one grey or RGB picture, or a batch of them.
  static InputForm of(const Port& port, const ModelBundle& model,
                      std::optional<image::Layout> layout = {});

  std::string name;
  DType dtype = DType::kF32;
  image::Layout layout = image::Layout::kChannelsFirst;
  int channels = 3;
  std::optional<int64_t> batch;  // none if it has no such axis; 1 if that is open
  std::optional<int> height;     // these two if they are fixed
  std::optional<int> width;
};

struct PreparedImage {
  Tensor tensor;
  image::Placement placement;
};

// Immutable, so threads may share one.
class ImageInput {
 public:
  // What is done is decided by `settings`, then by the model's files, and only then by `usual`. A
  // blueprint has a usual way of its own. `model` may be null.
  ImageInput(InputForm form, const ModelBundle* model, const image::Preprocessing& usual,
             const ImageSettings& settings);

  const InputForm& form() const { return form_; }
  const image::Preprocessing& steps() const { return steps_; }
  // Whether nothing has said how the model wants its levels.
  bool is_guessed() const { return is_guessed_; }

  // A fixed batch is filled with copies. `pool` may be null.
  PreparedImage prepare(const image::Picture& picture, ThreadPool* pool) const;

  // The same for values that `write` sets.
  Tensor tensor_of(image::Size size,
                   const std::function<void(const image::TensorWriter&)>& write) const;

 private:
  void take_files(const ModelBundle& model);
  void take_settings(const ImageSettings& settings);
  void take_fixed_sizes(const ImageSettings& settings);

  InputForm form_;
  image::Preprocessing steps_;
  bool is_guessed_ = true;
};

}  // namespace linnet::vision
