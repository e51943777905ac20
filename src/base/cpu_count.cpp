#include "base/cpu_count.h"

#include <algorithm>

#include "base/os/processor.h"

namespace linnet {

int usable_cpu_count() { return std::max(1, os::processor_count()); }

}  // namespace linnet
