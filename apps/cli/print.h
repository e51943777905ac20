// Results, on stdout. Each call flushes, and throws if stdout is full or closed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "json.h"

namespace linnet::cli {

void print(std::string_view bytes);
void print_line(std::string_view line);
void print_json(const Json& value);

// Control characters become spaces: names from files must not break lines or drive the terminal.
std::string on_one_line(std::string_view text);

using Table = std::vector<std::vector<std::string>>;

// A line for each row, in columns aligned to the left.
std::string format_table(const Table& rows, std::string_view indent = {});

}  // namespace linnet::cli
