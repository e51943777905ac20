// Results, on stdout. Each call flushes, and throws if stdout is full or closed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "base/text_table.h"

namespace linnet::cli {

void print(std::string_view bytes);
void print_line(std::string_view line);
void print_json(const Json& value);

std::string join(const std::vector<std::string>& texts, std::string_view separator);

}  // namespace linnet::cli
