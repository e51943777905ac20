// Pictures. See linnet/image.h.
#ifndef LINNET_CPP_IMAGE_HPP
#define LINNET_CPP_IMAGE_HPP

#include <string>
#include <string_view>

#include "linnet/cpp/base.hpp"
#include "linnet/cpp/tensor.hpp"
#include "linnet/image.h"

namespace linnet {
inline namespace v1 {

// The C struct, with its defaults filled in.
struct ImageOptions : linnet_image_options {
  ImageOptions() : linnet_image_options LINNET_IMAGE_OPTIONS_INIT {}
};

class Image : public Handle<linnet_image, linnet_image_destroy> {
 public:
  using Handle::Handle;

  static Image load(const std::string& path) {
    return Image(detail::result_of<linnet_image*>(linnet_image_load, path.c_str()));
  }
  static Image decode(std::string_view bytes) {
    return Image(detail::result_of<linnet_image*>(linnet_image_decode, bytes.data(), bytes.size()));
  }
  static Image from_tensor(const Tensor& pixels) {
    return Image(detail::result_of<linnet_image*>(linnet_image_from_tensor, pixels.get()));
  }

  linnet_image_info info() const {
    return detail::struct_of<linnet_image_info>(linnet_image_get_info, get());
  }

  Tensor to_tensor() const { return Tensor::made_by(linnet_image_to_tensor, get()); }
  Tensor prepare(const ImageOptions& options = {}) const {
    return Tensor::made_by(linnet_image_prepare, get(), &options);
  }
  void save(const std::string& path) const { check(linnet_image_save(get(), path.c_str())); }
};

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_IMAGE_HPP
