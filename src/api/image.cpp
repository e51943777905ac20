#include <fmt/format.h>

#include <algorithm>

#include "api/arguments.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/images.h"
#include "api/models.h"
#include "api/tensors.h"
#include "base/output_file.h"
#include "image/png.h"

namespace linnet::api {
namespace {

constexpr const char* kUnnamed = "the picture in memory";

struct ImageObject {
  using Handle = linnet_image;
  static constexpr std::string_view kKind = "image";

  image::Picture picture;
};

image::Image image_from(const TensorView& levels) {
  const size_t rank = levels.shape.rank();
  const int64_t channels = rank == 3 ? levels.shape[2] : 1;
  if (levels.dtype != DType::kU8 || (rank != 2 && rank != 3) ||
      (channels != 1 && channels != 3 && channels != 4)) {
    fail(ErrorCode::kInvalidArgument, "the pixels are {}, and not uint8[height, width, 1, 3 or 4]",
         levels.describe());
  }
  image::check_size(levels.shape[1], levels.shape[0]);
  image::Image result({static_cast<int>(levels.shape[1]), static_cast<int>(levels.shape[0])});
  const auto* in = levels.as<const uint8_t>();
  const int64_t step = channels == 1 ? 0 : 1;
  for (int y = 0; y < result.size().height; ++y) {
    for (image::Pixel& pixel : std::span(result.row(y), result.size().width)) {
      const image::Pixel opacity = channels == 4 ? in[3] : 255;
      pixel = image::pixel_of({in[0], in[step], in[2 * step]}) | opacity << 24U;
      in += channels;
    }
    image::lay_on_white(result.row(y), result.size().width);
  }
  return result;
}

std::optional<image::Triple> triple_of(const double* numbers, double lowest,
                                       std::string_view argument) {
  if (numbers == nullptr) return std::nullopt;
  image::Triple triple{};
  for (size_t channel = 0; channel < triple.size(); ++channel) {
    triple[channel] = checked_number(numbers[channel], lowest, 1e6, argument);
  }
  return triple;
}

}  // namespace

image::Picture picture_of(const linnet_image* handle) {
  return lookup<ImageObject>(handle)->picture;
}

linnet_image* publish_picture(image::Picture picture) {
  return publish(std::make_shared<ImageObject>(ImageObject{std::move(picture)}));
}

size_t choice_index(std::string_view text, std::span<const std::string_view> names,
                    std::string_view argument) {
  const auto found = std::ranges::find(names, text);
  if (found != names.end()) return found - names.begin();
  fail(ErrorCode::kInvalidArgument, "'{}' is '{:.40}', but must be one of {}", argument, text,
       fmt::format("{}", fmt::join(names, ", ")));
}

double checked_number(double value, double low, double high, std::string_view argument) {
  if (value >= low && value <= high) return value;
  fail(ErrorCode::kInvalidArgument, "'{}' is {}, but must be from {} to {}", argument, value, low,
       high);
}

vision::ImageSettings image_settings(const linnet_image_options* options) {
  constexpr auto kOrders = std::to_array<std::string_view>({"rgb", "bgr"});
  const auto given = read_options(options, linnet_image_options LINNET_IMAGE_OPTIONS_INIT, "image");
  vision::ImageSettings settings = {
      .fit = choice_of<image::Fit>(given.fit, image::kFitNames, "fit"),
      .filter = choice_of<image::Filter>(given.filter, image::kFilterNames, "filter"),
      .mean = triple_of(given.mean, -1e6, "mean"),
      .deviation = triple_of(given.deviation, 1e-6, "deviation"),
      .layout = choice_of<image::Layout>(given.layout, image::kLayoutNames, "layout"),
      .is_bgr = choice_of<bool>(given.colours, kOrders, "colours")};
  if (given.width != 0 || given.height != 0) {
    image::check_size(given.width, given.height);
    settings.size = {given.width, given.height};
  }
  if (given.crop_fraction != 0) {
    settings.crop_fraction = checked_number(given.crop_fraction, 0.1, 1, "crop_fraction");
  }
  if (given.normalization != nullptr) {
    choice_index(given.normalization, image::kNormalizationNames, "normalization");
    settings.normalization = image::Normalization::named(given.normalization);
  }
  if (given.padding != nullptr)
    settings.padding = checked_number(*given.padding, 0, 255, "padding");
  return settings;
}

}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_image_load(const char* path, linnet_image** image) {
  return guarded(__func__, [&] {
    linnet_image*& result = result_argument(image, "image");
    result = publish_picture(image::Picture::open(required(path, "path")));
  });
}

linnet_status linnet_image_decode(const void* data, size_t bytes, linnet_image** image) {
  return guarded(__func__, [&] {
    linnet_image*& result = result_argument(image, "image");
    result = publish_picture(
        image::Picture::of_bytes(std::string(bytes_argument(data, bytes)), kUnnamed));
  });
}

linnet_status linnet_image_from_tensor(const linnet_tensor* pixels, linnet_image** image) {
  return guarded(__func__, [&] {
    linnet_image*& result = result_argument(image, "image");
    result = publish_picture({image_from(dense_tensor(pixels, "pixels")), kUnnamed});
  });
}

linnet_status linnet_image_destroy(linnet_image* image) {
  return guarded(__func__, [&] { retire<ImageObject>(image); });
}

linnet_status linnet_image_get_info(const linnet_image* image, linnet_image_info* info) {
  return guarded(__func__, [&] {
    const StructResult result(info, "info");
    const auto [width, height] = picture_of(image).size();
    result.set({.width = width, .height = height});
  });
}

linnet_status linnet_image_to_tensor(const linnet_image* image, linnet_tensor** pixels) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(pixels, "pixels");
    const image::Image decoded = picture_of(image).pixels();
    const Tensor levels(DType::kU8, {decoded.size().height, decoded.size().width, 3});
    decoded.copy_colours(levels.as<image::Colour>());
    result = new_tensor_handle(levels);
  });
}

linnet_status linnet_image_save(const linnet_image* image, const char* path) {
  return guarded(__func__, [&] {
    const image::Picture picture = picture_of(image);
    OutputFile file(required(path, "path"));
    file.write(image::encode_png(picture.pixels()));
    file.commit();
  });
}

linnet_status linnet_image_prepare(const linnet_image* image, const linnet_image_options* options,
                                   linnet_tensor** values) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(values, "values");
    const vision::ImageSettings settings = image_settings(options);
    const vision::InputForm form = {
        .name = "values",
        .layout = settings.layout.value_or(image::Layout::kChannelsFirst),
        .batch = 1};
    const vision::ImageInput input(form, nullptr, {}, settings);
    result = new_tensor_handle(input.prepare(picture_of(image), nullptr).tensor);
  });
}
