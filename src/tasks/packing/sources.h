#pragma once

#include <string>

#include "tasks/packing/package.h"

namespace linnet::packing {

// All that a command needs of a model or a voice, by any name that a command takes, downloaded if
// need be. No tensor is coded, unless it was in a LEF file.
Package open_package(const std::string& model);

}  // namespace linnet::packing
