#include "tasks/vision/image_input.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/convert.h"
#include "formats/declared_shape.h"
#include "image/preprocessor_config.h"
#include "tasks/vision/ultralytics.h"

namespace linnet::vision {
namespace {

using image::Fit;
using image::Layout;

constexpr int kUsualSide = 224;

std::optional<int> fixed_side(const DeclaredSize& size) {
  if (!size.fixed) return std::nullopt;
  image::check_size(*size.fixed, 1);
  return static_cast<int>(*size.fixed);
}

Tensor converted(const Tensor& floats, DType dtype) {
  if (dtype == DType::kF32) return floats;
  if (!is_float(dtype)) {
    const float lowest = dtype == DType::kI8 ? -128 : 0;
    for (float& value : floats.span<float>()) {
      value = std::nearbyint(std::clamp(value, lowest, lowest + 255));
    }
  }
  Tensor result(dtype, floats.shape);
  convert(DType::kF32, floats.data, 1, dtype, result.data, result.elements());
  return result;
}

// Whether the channels of a picture's three axes come last. Optimum leaves all three open, and has
// them first, as ONNX's own operators do.
bool has_channels_last(std::span<const DeclaredSize, 3> sizes, bool is_usual) {
  const auto likelihood = [](const DeclaredSize& size) {
    if (size.fixed) return size.fixed == 1 || size.fixed == 3 ? 3 : 0;
    std::string name = size.name;
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    return name == "c" || name.find("chan") != std::string::npos ? 2 : 1;
  };
  const int first = likelihood(sizes.front());
  const int last = likelihood(sizes.back());
  return first == last ? is_usual : last > first;
}

}  // namespace

InputForm InputForm::of(const Port& port, const ModelBundle& model, std::optional<Layout> layout) {
  DeclaredShape declared = DeclaredShape::parse(port.shape);
  if (!declared.has_rank) declared.sizes.resize(4);
  const std::vector<DeclaredSize>& sizes = declared.sizes;
  const size_t rank = sizes.size();
  const auto refuse = [&](const char* mend) {
    fail(ErrorCode::kInvalidArgument,
         "the input '{}' is {}{}, which is not one grey or RGB picture{}", port.name,
         name_of(port.dtype), port.shape, mend);
  };
  const bool has_levels = is_float(port.dtype) || port.dtype == DType::kU8 ||
                          port.dtype == DType::kI8 || port.dtype == DType::kI32;
  if ((rank != 3 && rank != 4) || !has_levels || port.container != Container::kNone) refuse("");
  const size_t first = rank - 3;
  const bool is_last = layout ? layout == Layout::kChannelsLast
                              : has_channels_last(std::span(sizes).last<3>(), model.is_blueprint());
  const DeclaredSize& channel_axis = sizes[is_last ? first + 2 : first];
  // An open axis before two others is a batch of grey pictures, as Keras has MNIST's.
  const bool is_grey_batch = rank == 3 && !is_last && !layout && sizes[1].fixed && sizes[2].fixed;
  const int64_t channels = channel_axis.fixed.value_or(is_grey_batch ? 1 : 3);
  if (channels != 1 && channels != 3) refuse(layout ? " in that layout" : "");
  if (rank == 3 && !channel_axis.fixed && !is_grey_batch && !layout) {
    refuse("; if it is, give --image-layout");
  }
  const size_t rows = is_last ? first : first + 1;
  return {.name = port.name,
          .dtype = port.dtype,
          .layout = is_last ? Layout::kChannelsLast : Layout::kChannelsFirst,
          .channels = static_cast<int>(channels),
          .batch = rank == 4 ? std::optional(std::max<int64_t>(sizes[0].fixed.value_or(1), 1))
                             : std::nullopt,
          .height = fixed_side(sizes[rows]),
          .width = fixed_side(sizes[rows + 1])};
}

ImageInput::ImageInput(InputForm form, const ModelBundle* model, const image::Preprocessing& usual,
                       const ImageSettings& settings)
    : form_(std::move(form)), steps_(usual) {
  if (model != nullptr) take_files(*model);
  take_settings(settings);
  take_fixed_sizes(settings);
}

void ImageInput::take_files(const ModelBundle& model) {
  if (model.is_blueprint()) {
    steps_ = {.filter = image::Filter::kHalfPixel};
    is_guessed_ = false;
  }
  if (const auto stated = image::stated_preprocessing(model.folder)) {
    steps_ = *stated;
    is_guessed_ = false;
  } else if (const auto notes = UltralyticsNotes::of(model)) {
    steps_ = notes->steps;
    is_guessed_ = false;
  }
  if (!is_float(form_.dtype)) {
    steps_.normalization = image::kRawLevels;
    if (form_.dtype == DType::kI8) steps_.normalization.mean.fill(128 / 255.0);
    is_guessed_ = false;
  }
  if (const auto name = model.folder.archive() ? model.metadata(kNormalizationKey) : std::nullopt) {
    const auto named = image::Normalization::named(*name);
    if (!named) fail(ErrorCode::kModel, "'{:.40}' is no way to normalise pictures", *name);
    steps_.normalization = *named;
    is_guessed_ = false;
  }
}

void ImageInput::take_settings(const ImageSettings& settings) {
  if (settings.size) steps_.set_size(*settings.size);
  if (settings.fit && settings.fit != steps_.fit) {
    steps_.fit = *settings.fit;
    steps_.scaled.reset();
  }
  if (settings.crop_fraction && !settings.fit) steps_.fit = Fit::kCrop;
  steps_.filter = settings.filter.value_or(steps_.filter);
  steps_.is_bgr = settings.is_bgr.value_or(steps_.is_bgr);
  if (settings.padding) steps_.padding.fill(*settings.padding);
  image::Normalization& levels = steps_.normalization;
  if (settings.normalization || settings.mean || settings.deviation) {
    levels = settings.normalization.value_or(is_guessed_ ? image::kZeroToOne : levels);
    levels = {settings.mean.value_or(levels.mean), settings.deviation.value_or(levels.deviation)};
    is_guessed_ = false;
  }
}

void ImageInput::take_fixed_sizes(const ImageSettings& settings) {
  if (form_.width || form_.height) {
    const int known = form_.height ? *form_.height : form_.width.value_or(kUsualSide);
    const image::Size open = steps_.size.value_or(image::Size{known, known});
    steps_.set_size({form_.width.value_or(open.width), form_.height.value_or(open.height)});
    if (settings.size && settings.size != steps_.size) {
      fail(ErrorCode::kInvalidArgument, "the input '{}' has a fixed size; leave out --image-size",
           form_.name);
    }
    if (steps_.fit == Fit::kShortSide) steps_.fit = Fit::kStretch;
    if (form_.width) steps_.longest_side = *form_.width;
  }
  if (!steps_.size && (settings.fit || settings.crop_fraction)) {
    fail(ErrorCode::kInvalidArgument, "the input '{}' takes any size; choose one with --image-size",
         form_.name);
  }
  if (const auto fraction = settings.crop_fraction; fraction && steps_.size) {
    steps_.scaled = {static_cast<int>(steps_.size->width / *fraction),
                     static_cast<int>(steps_.size->height / *fraction)};
  }
}

Tensor ImageInput::tensor_of(image::Size size,
                             const std::function<void(const image::TensorWriter&)>& write) const {
  Shape shape;
  if (form_.batch) shape.push_back(*form_.batch);
  if (form_.layout == Layout::kChannelsFirst) shape.push_back(form_.channels);
  shape.push_back(size.height);
  shape.push_back(size.width);
  if (form_.layout == Layout::kChannelsLast) shape.push_back(form_.channels);

  const Tensor floats(DType::kF32, shape);
  write({floats.as<float>(), size, form_.channels, form_.layout, steps_});
  const int64_t count = size.area() * form_.channels;
  for (int64_t copy = 1; copy < form_.batch.value_or(1); ++copy) {
    std::copy_n(floats.as<float>(), count, floats.as<float>() + copy * count);
  }
  return converted(floats, form_.dtype);
}

PreparedImage ImageInput::prepare(const image::Picture& picture, ThreadPool* pool) const {
  PreparedImage prepared;
  try {
    prepared.placement = steps_.place(picture.size());
  } catch (const Error& error) {
    throw error.within(picture.name() + ", once it is scaled");
  }
  prepared.tensor = tensor_of(prepared.placement.tensor, [&](const image::TensorWriter& writer) {
    writer.write(picture, prepared.placement, pool);
  });
  return prepared;
}

}  // namespace linnet::vision
