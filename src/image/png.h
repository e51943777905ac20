#pragma once

#include <string>

#include "image/image.h"

namespace linnet::image {

// The bytes of a file.
std::string encode_png(const Image& image);

// Throws if libpng is missing, for a caller that would rather know before its work.
void require_png();

}  // namespace linnet::image
