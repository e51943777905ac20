#include "tasks/packing/image_samples.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/convert.h"
#include "base/json_field.h"
#include "formats/declared_shape.h"
#include "ir/builder.h"
#include "ir/call.h"
#include "ops/registry.h"

namespace linnet::packing {
namespace {

constexpr int64_t kOpenSide = 224;  // for a model that takes any size

// As [height, width, channels] of uint8.
Tensor decode(const std::filesystem::path& file, bool is_grey) {
  const MappedFile content(file);
  const std::string_view bytes = content.text();
  const TensorView encoded = {DType::kU8, {std::ssize(bytes)}, const_cast<char*>(bytes.data())};
  const OpDef& decoder = standard_ops().get("ImageDecoder");
  const Attributes attributes = {{"pixel_format", is_grey ? "Grayscale" : "RGB"}};
  const std::array inputs = {&encoded};
  Arena scratch;
  std::array<int64_t, 2> sizes{};
  decoder.measure({attributes, inputs, {}, {}, scratch}, sizes);
  if (sizes[0] == 0 || sizes[1] == 0) {
    fail(ErrorCode::kInvalidArgument, "it is damaged, or is not a picture");
  }
  Tensor pixels(DType::kU8, {sizes[0], sizes[1], is_grey ? 1 : 3});
  const std::array<const TensorView*, 1> outputs = {&pixels};
  decoder.run({attributes, inputs, outputs, {}, scratch});
  return pixels;
}

// As float32.
Tensor stretched(const Tensor& pixels, int64_t height, int64_t width) {
  Tensor reals(DType::kF32, pixels.shape);
  convert(DType::kU8, pixels.data, 1, DType::kF32, reals.data, pixels.elements());
  Tensor result(DType::kF32, {height, width, pixels.shape[2]});
  const Attributes attributes = {{"mode", "linear"},
                                 {"antialias", int64_t{1}},
                                 {"exclude_outside", int64_t{1}},
                                 {"entries", Dims{0, 1, -1}}};
  const std::array<const TensorView*, 1> inputs = {&reals};
  const std::array<const TensorView*, 1> outputs = {&result};
  Arena scratch;
  standard_ops().get("Resize").run({attributes, inputs, outputs, {}, scratch});
  return result;
}

// The means and the deviations in a Hugging Face or a timm config, for pixels up to 1.
std::optional<std::pair<JsonField, JsonField>> stated_normalization(const Package& package) {
  const auto root = [&](const char* name) {
    const auto file = package.files.find(name);
    return JsonField::parse(file != package.files.end() ? file->second.view : "{}");
  };
  const JsonField processor = root("preprocessor_config.json");
  const JsonField normalizes = processor["do_normalize"];
  if (processor["image_mean"].is_list() && (!normalizes.present() || normalizes.boolean())) {
    return {{processor["image_mean"], processor["image_std"]}};
  }
  const JsonField timm = root("config.json")["pretrained_cfg"];
  if (timm["mean"].is_list()) return {{timm["mean"], timm["std"]}};
  return std::nullopt;
}

std::array<double, 3> for_each_channel(const JsonField& list, double lowest) {
  const std::vector<JsonField> numbers = list.elements();
  if (numbers.size() != 1 && numbers.size() != 3) list.reject("one number or three");
  std::array<double, 3> result{};
  for (size_t channel = 0; channel < 3; ++channel) {
    result[channel] = 255 * numbers[channel % numbers.size()].number(lowest, 1e6);
  }
  return result;
}

}  // namespace

bool is_image_file(const std::filesystem::path& file) {
  constexpr auto kExtensions = std::to_array<std::string_view>(
      {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"});
  std::string extension = file.extension();
  for (char& letter : extension) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return std::ranges::count(kExtensions, extension) > 0;
}

ImageReader::ImageReader(const Package& package, const Port& port) : dtype_(port.dtype) {
  const std::vector<DeclaredSize> sizes = DeclaredShape::parse(port.shape).sizes;
  const size_t rank = sizes.size();
  const auto counts_channels = [&](size_t axis) {
    return sizes[axis].fixed == 1 || sizes[axis].fixed == 3;
  };
  const bool has_rank = rank == 3 || (rank == 4 && sizes[0].fixed.value_or(1) == 1);
  if (!has_rank || (!counts_channels(rank - 3) && !counts_channels(rank - 1)) ||
      (!is_float(dtype_) && dtype_ != DType::kU8)) {
    fail(ErrorCode::kInvalidArgument,
         "the input '{}' is {}{}, which is not one grey or RGB picture; give it .npy files",
         port.name, name_of(dtype_), port.shape);
  }
  is_channels_last_ = !counts_channels(rank - 3);
  if (rank == 4) shape_.push_back(1);
  for (size_t axis = rank - 3; axis < rank; ++axis) {
    shape_.push_back(sizes[axis].fixed.value_or(kOpenSide));
  }
  choose_normalization(package);
}

void ImageReader::choose_normalization(const Package& package) {
  if (const auto named = package.metadata.find(kNormalizationKey);
      named != package.metadata.end()) {
    normalization_ = named->second;
  } else if (dtype_ == DType::kU8) {
    normalization_ = "raw-255";
  } else if (const auto stated = stated_normalization(package)) {
    normalization_ = "the model's config says";
    means_ = for_each_channel(stated->first, -1e6);
    deviations_ = for_each_channel(stated->second, 1e-6);
    return;
  } else {
    // PyTorch's layout mostly comes with its normalisation, whose range also covers the next two.
    const bool is_like_pytorch = !is_channels_last_ && shape_[shape_.rank() - 3] == 3 &&
                                 package.manifest().origin != Manifest::Origin::kBlueprint;
    normalization_ = is_like_pytorch ? "imagenet" : "zero-one";
  }
  if (normalization_ == "imagenet") {
    means_ = {0.485 * 255, 0.456 * 255, 0.406 * 255};
    deviations_ = {0.229 * 255, 0.224 * 255, 0.225 * 255};
  } else if (normalization_ == "minus-one-one") {
    means_.fill(127.5);
    deviations_.fill(127.5);
  } else if (normalization_ == "zero-one" || normalization_ == "raw-255") {
    deviations_.fill(normalization_ == "zero-one" ? 255 : 1);
  } else {
    fail(ErrorCode::kInvalidArgument, "'{}' is no way to normalise pictures", normalization_);
  }
}

Tensor ImageReader::read(const std::filesystem::path& file) const {
  const size_t first = shape_.rank() - 3;
  const int64_t channels = shape_[is_channels_last_ ? first + 2 : first];
  const size_t rows = is_channels_last_ ? first : first + 1;
  Tensor picture;
  try {
    picture = stretched(decode(file, channels == 1), shape_[rows], shape_[rows + 1]);
  } catch (const Error& error) {
    throw error.within(file.string());
  }
  const int64_t pixels = picture.elements() / channels;
  std::vector<double> values(picture.elements());
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      const double level = std::nearbyint(picture.as<float>()[pixel * channels + channel]);
      values[is_channels_last_ ? pixel * channels + channel : channel * pixels + pixel] =
          (level - means_[channel]) / deviations_[channel];
    }
  }
  Tensor result(dtype_, shape_);
  convert(DType::kF64, values.data(), 1, dtype_, result.data, result.elements());
  return result;
}

}  // namespace linnet::packing
