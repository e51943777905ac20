// Python's operators, and the ways in which Jinja looks into a value.
#pragma once

#include <string_view>

#include "text/jinja/value.h"

namespace linnet::jinja {

using Operator = Value (*)(const Value& left, const Value& right);

// For a symbol of arithmetic or comparison, "~", "in" or "not in"; otherwise null.
Operator find_operator(std::string_view symbol);

bool equal(const Value& a, const Value& b);
bool less(const Value& a, const Value& b);
Value add(const Value& a, const Value& b);
Value multiply(const Value& a, const Value& b);
Value modulo(const Value& a, const Value& b);

// `subject.name` prefers a method to a key, and `subject[key]` a key to a method. What is missing
// is undefined.
Value attribute(const Value& subject, const Value& name);
Value subscript(const Value& subject, const Value& key);

Value slice(const Value& subject, const Value& start, const Value& stop, const Value& step);

}  // namespace linnet::jinja
