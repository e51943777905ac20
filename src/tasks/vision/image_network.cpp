#include "tasks/vision/image_network.h"

#include <algorithm>

#include "base/convert.h"
#include "base/log.h"
#include "engine/shared_threads.h"
#include "formats/declared_shape.h"
#include "runtime/scheduler.h"
#include "tasks/common/scores.h"

namespace linnet::vision {
namespace {

constexpr std::string_view kMask = "pixel_mask";  // which DETR's exports take beside the pixels

std::shared_ptr<const Model> load_on(const std::shared_ptr<Scheduler>& scheduler,
                                     const ModelBundle& bundle, ModelOptions options) {
  options.scheduler = scheduler;
  return bundle.load(options);
}

ImageInput input_of(const Model& model, const ModelBundle& bundle, const ImageSettings& settings,
                    const ImageNetwork::UsualSteps& usual) {
  std::vector<Port> ports = model.inputs();
  std::erase_if(ports, [](const Port& port) { return port.name == kMask; });
  try {
    if (ports.size() != 1) {
      fail(ErrorCode::kInvalidArgument,
           "it has {} inputs, and not just a picture; use it with `linnet run`", ports.size());
    }
    const InputForm form = InputForm::of(ports[0], bundle, settings.layout);
    return {form, &bundle, usual(model, form), settings};
  } catch (const Error& error) {
    throw error.within(bundle.name);
  }
}

Tensor full_mask(const Port& port, const TensorView& pixels, image::Layout layout) {
  const size_t rows = pixels.shape.rank() - (layout == image::Layout::kChannelsLast ? 3 : 2);
  Shape shape = {pixels.shape.rank() == 4 ? pixels.shape[0] : 1, pixels.shape[rows],
                 pixels.shape[rows + 1]};
  const std::vector<DeclaredSize> sizes = DeclaredShape::parse(port.shape).sizes;
  for (size_t axis = 0; axis < std::min(sizes.size(), shape.rank()); ++axis) {
    shape[axis] = sizes[axis].fixed.value_or(shape[axis]);
  }
  Tensor mask(port.dtype, shape);
  const float one = 1;
  convert(DType::kF32, &one, 0, mask.dtype, mask.data, mask.elements());
  return mask;
}

}  // namespace

ImageNetwork::ImageNetwork(const ModelBundle& bundle, const VisionOptions& options,
                           const UsualSteps& usual)
    : scheduler_(scheduler_for(options.engine)),
      model_(load_on(scheduler_, bundle, options.engine)),
      input_(input_of(*model_, bundle, options.image, usual)) {}

ThreadPool& ImageNetwork::pool() const { return scheduler_->pool(); }

void ImageNetwork::warn_of_guess() const {
  if (!input_.is_guessed()) return;
  const std::string_view name = input_.steps().normalization.name();
  warn(fmt::format("{} does not say how it takes pictures; assuming --image-fit {}{}{}",
                   model_->name(), image::kFitNames[static_cast<size_t>(input_.steps().fit)],
                   name.empty() ? "" : " --image-normalize ", name));
}

PreparedImage ImageNetwork::prepare(Runner& runner, const image::Picture& picture) const {
  const Job::Turn turn(runner.job());
  return input_.prepare(picture, &pool());
}

std::vector<Tensor> ImageNetwork::run(Runner& runner, const TensorView& pixels) const {
  const InputForm& form = input_.form();
  std::vector<NamedTensor> inputs = {{form.name, pixels}};
  Tensor mask;
  if (const auto port = std::ranges::find(model_->inputs(), kMask, &Port::name);
      port != model_->inputs().end()) {
    mask = full_mask(*port, pixels, form.layout);
    inputs.push_back({port->name, mask});
  }
  std::vector<Tensor> outputs;
  for (const TensorView& output : runner.run(inputs)) {
    // Labels as strings, and sequences, are of no use here.
    const bool has_numbers = !is_container(output) && output.dtype != DType::kString;
    Tensor& floats =
        outputs.emplace_back(has_numbers ? as_floats(output) : Tensor(DType::kF32, {0}));
    if (floats.shape.rank() > 1 && floats.shape[0] == form.batch) floats.shape[0] = 1;
  }
  return outputs;
}

}  // namespace linnet::vision
