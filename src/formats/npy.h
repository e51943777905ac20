// NumPy's .npy format. Errors do not name the file.
#pragma once

#include <string>
#include <string_view>

#include "base/tensor.h"

namespace linnet {

// Versions 1 to 3, in either byte order and either order of axes. Arrays of str or bytes give
// strings.
Tensor parse_npy(std::string_view bytes);

// Whether npy_header can write it. Strings are only read, since NumPy drops their final NULs.
bool npy_holds(DType dtype);

// A file that is complete once the tensor's bytes follow it.
std::string npy_header(const TensorView& tensor);

}  // namespace linnet
