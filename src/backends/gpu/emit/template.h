// Fills in the text of a kernel.
//
//   $name, ${name}     the field's value, which is itself expanded
//   @for i count       repeats the lines up to @end, with $i from 0 up to the field or number
//   @with i number     gives the lines up to @end once, with that $i
//   @if name, @if !name   keeps the lines up to @else or @end, unless the field is "" or "0"
//
// Loops are unrolled here because not every shader compiler would, and registers need that.
#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace linnet::gpu {

struct Field {
  // NOLINTBEGIN(google-explicit-constructor)
  Field() = default;
  Field(std::string value) : text(std::move(value)) {}
  Field(std::string_view value) : text(value) {}
  Field(const char* value) : text(value) {}
  template <std::integral Number>
  Field(Number value) : text(std::to_string(static_cast<int64_t>(value))) {}
  // NOLINTEND(google-explicit-constructor)

  std::string text;
};

using Fields = std::map<std::string, Field, std::less<>>;

// Throws for a field that is not given.
std::string expand(std::string_view text, Fields fields);

// The same, but directives and unknown fields stay for a later expand().
std::string fill_in(std::string_view text, const Fields& fields);

size_t word_length(std::string_view text);  // of the name or number that it begins with
bool mentions(std::string_view code, std::string_view word);

std::string float_literal(double value);

}  // namespace linnet::gpu
