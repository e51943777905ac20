// The parts of a profile, in words.
#pragma once

#include <string>
#include <vector>

#include "ir/profile.h"

namespace linnet {

std::vector<std::string> names_of(EnumSet<Structure> structures);
std::vector<std::string> names_of(EnumSet<Preservation> classes);

// "same", "whole", "prefix", or with the extent: "window(3, stride 2)", "upsample(4, stride 2)".
std::string describe(const Access& access);

}  // namespace linnet
