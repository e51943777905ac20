// Values from and to JSON, as Python's json module has them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "text/jinja/value.h"

namespace linnet::jinja {

Value read_json(std::string_view text);  // objects keep the order of their keys

struct JsonStyle {
  bool is_ascii = false;
  bool sorts_keys = false;
  std::optional<std::string> indent;  // without one, all goes on one line
  std::string comma = ", ";
  std::string colon = ": ";
};

std::string write_json(const Value& value, const JsonStyle& style);

}  // namespace linnet::jinja
