// What all networks that look at one picture share.
#pragma once

#include <memory>
#include <vector>

#include "tasks/vision/image_input.h"

namespace linnet::vision {

struct VisionOptions {
  ModelOptions engine;
  ImageSettings image;
};

// Immutable, so threads may share one.
class ImageNetwork {
 public:
  // How a file that states nothing most likely wants its pictures.
  using UsualSteps = std::function<image::Preprocessing(const Model&, const InputForm&)>;

  ImageNetwork(const ModelBundle& bundle, const VisionOptions& options, const UsualSteps& usual);

  const std::shared_ptr<const Model>& model() const { return model_; }
  const ImageInput& input() const { return input_; }
  const std::shared_ptr<Scheduler>& scheduler() const { return scheduler_; }
  ThreadPool& pool() const;

  // Tells the user, if the normalisation is only a guess.
  void warn_of_guess() const;

  // On all of the model's threads, in the runner's turn.
  PreparedImage prepare(Runner& runner, const image::Picture& picture) const;

  // The outputs as float32, for the first picture of any batch. They are valid until the next run.
  std::vector<Tensor> run(Runner& runner, const TensorView& pixels) const;

 private:
  std::shared_ptr<Scheduler> scheduler_;
  std::shared_ptr<const Model> model_;
  ImageInput input_;
};

}  // namespace linnet::vision
