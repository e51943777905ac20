// What a template can call by name. A name that is not known is an error only once it is used, so
// a branch that is not taken does no harm.
#pragma once

#include <optional>
#include <string_view>

#include "text/jinja/value.h"

namespace linnet::jinja {

// filters.cpp
Value apply_filter(std::string_view name, const Value& subject, Arguments arguments);
bool apply_test(std::string_view name, const Value& subject, Arguments arguments);

// methods.cpp. Every method of Python's is found, supported or not, since it hides a key of the
// same name. Those that change their subject are undefined, as in the sandbox.
std::optional<Value> find_method(const Value& subject, std::string_view name);
std::optional<Value> find_function(std::string_view name);
Dict make_dict(Arguments& arguments);  // as dict() does

}  // namespace linnet::jinja
