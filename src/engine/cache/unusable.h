#pragma once

#include <stdexcept>

namespace linnet::cache {

// The cache cannot serve, though the model is sound. It is no Error, so that it passes unchanged
// through the compiler to where the model is compiled another way.
class Unusable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace linnet::cache
