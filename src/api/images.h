// The pictures behind the handles of linnet/image.h, for the rest of the C API.
#pragma once

#include <span>

#include "linnet/image.h"
#include "tasks/vision/image_input.h"

namespace linnet::api {

image::Picture picture_of(const linnet_image* handle);
linnet_image* publish_picture(image::Picture picture);

vision::ImageSettings image_settings(const linnet_image_options* options);

inline linnet_box box_of(const image::Box& box) {
  return {box.left, box.top, box.right, box.bottom};
}

inline std::optional<std::string> optional_text(const char* text) {
  return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
}

// The index of `text` among `names`. Throws if it is not there.
size_t choice_index(std::string_view text, std::span<const std::string_view> names,
                    std::string_view argument);

// `names` are in the enum's order. Null gives nothing.
template <typename Enum>
std::optional<Enum> choice_of(const char* text, std::span<const std::string_view> names,
                              std::string_view argument) {
  if (text == nullptr) return std::nullopt;
  return static_cast<Enum>(choice_index(text, names, argument));
}

// Throws unless it is from `low` to `high`.
double checked_number(double value, double low, double high, std::string_view argument);

}  // namespace linnet::api
