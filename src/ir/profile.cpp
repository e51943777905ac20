#include "ir/profile.h"

#include <array>

namespace linnet {

std::string_view name_of(Preservation preservation) {
  constexpr std::array<std::string_view, 5> kNames = {"order", "representation", "summary_state",
                                                      "rescaling", "rematerialization"};
  return kNames[static_cast<size_t>(preservation)];
}

}  // namespace linnet
