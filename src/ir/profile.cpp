#include "ir/profile.h"

#include <fmt/core.h>

#include <array>

#include "ir/profile_names.h"

namespace linnet {
namespace {

// Each in the order of its enum.
constexpr std::array<std::string_view, 12> kStructureNames = {"pointwise",
                                                              "view",
                                                              "reshape",
                                                              "data_movement",
                                                              "contraction",
                                                              "reduction",
                                                              "rescaled_streaming",
                                                              "summary_state",
                                                              "weighted_aggregation",
                                                              "scan",
                                                              "generator",
                                                              "random"};
constexpr std::array<std::string_view, 5> kPreservationNames = {
    "order", "representation", "summary_state", "rescaling", "rematerialization"};

static_assert(kStructureNames.size() == static_cast<size_t>(Structure::kRandom) + 1);

template <typename Enum, size_t kCount>
std::vector<std::string> members(EnumSet<Enum> set,
                                 const std::array<std::string_view, kCount>& names) {
  std::vector<std::string> found;
  for (size_t index = 0; index < kCount; ++index) {
    if (set.has(static_cast<Enum>(index))) found.emplace_back(names[index]);
  }
  return found;
}

}  // namespace

std::string_view name_of(Preservation preservation) {
  return kPreservationNames[static_cast<size_t>(preservation)];
}

std::vector<std::string> names_of(EnumSet<Structure> structures) {
  return members(structures, kStructureNames);
}

std::vector<std::string> names_of(EnumSet<Preservation> classes) {
  return members(classes, kPreservationNames);
}

std::string describe(const Access& access) {
  switch (access.kind) {
    case Access::Kind::kSame:
      return "same";
    case Access::Kind::kPrefix:
      return "prefix";
    case Access::Kind::kWindow:
      return fmt::format("window({}, stride {})", access.extent, access.stride);
    case Access::Kind::kUpsample:
      return fmt::format("upsample({}, stride {})", access.extent, access.stride);
    case Access::Kind::kWhole:
      break;
  }
  return "whole";
}

}  // namespace linnet
