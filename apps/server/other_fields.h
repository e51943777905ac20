// What becomes of the fields that a route does not read.
//
// Clients add many of their own, so most are ignored, and the log says so once. Those that are
// known to change an answer get a Refusal, and so do slips of the pen such as "max_token", unless
// the value asks for nothing, as "tools": [] does.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "base/json_field.h"

namespace linnet::server {

using FieldNames = std::span<const std::string_view>;

// `read` lists those that the route reads.
void check_other_fields(const JsonField& object, std::initializer_list<FieldNames> read);
void check_other_form_field(const std::string& name, std::string_view value, FieldNames read);

}  // namespace linnet::server
