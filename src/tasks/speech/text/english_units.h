// Units of measure.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "tasks/speech/text/english_context.h"

namespace linnet::text::english {

// Of a unit, a currency or a sign.
struct Name {
  std::string_view forms;  // with spaces between
  std::string_view one;
  std::string_view many = {};  // if it is not `one` and an "s"

  std::string for_count(bool is_singular) const {
    if (is_singular) return std::string(one);
    return many.empty() ? std::string(one) + 's' : std::string(many);
  }
};

const Name* find_name(std::span<const Name> names, std::string_view form);

// "kg", "m²" or "km/h".
Reading read_unit(std::string_view word, bool is_singular);
// "/h" or "/month".
Reading read_divisors(std::string_view text);
// Says the unit that comes `offset` places after a number, if it is one.
bool read_unit_after(const Context& context, bool is_singular, ptrdiff_t offset = 1);
// "km/h", with no number before it.
Reading read_rate(std::string_view word);
// Whether it is a unit that is often written with a dot.
bool is_dotted_unit(std::string_view word);
bool is_unit(std::string_view word);

}  // namespace linnet::text::english
