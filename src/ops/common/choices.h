// Attributes that name one of a few modes.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

#include "base/error.h"
#include "ir/attributes.h"

namespace linnet::ops {

// `names` are in the order of the enum, and the first is the default.
template <typename Enum>
Enum choice(const Attributes& attributes, std::string_view attribute,
            std::initializer_list<std::string_view> names) {
  const std::string_view given = attributes.text(attribute, *names.begin());
  const auto* found = std::ranges::find(names, given);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  std::string list;
  for (const std::string_view& name : names) {
    if (!list.empty()) list += &name + 1 == names.end() ? " or " : ", ";
    list += name;
  }
  fail(ErrorCode::kModel, "'{}' must be {}, not '{}'", attribute, list, given);
}

}  // namespace linnet::ops
