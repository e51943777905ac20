#include "base/descriptor.h"

#include "base/os/file.h"

namespace linnet {

Descriptor::~Descriptor() {
  if (number_ >= 0) os::close_file(number_);
}

}  // namespace linnet
