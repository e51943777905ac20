// Text for people to read, in columns.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace linnet {

// Control characters become spaces: names from files must not break lines or drive the terminal.
std::string on_one_line(std::string_view text);

// "512 B", "1.5 kB" or "12.0 MB", in powers of 1024.
std::string bytes_text(size_t bytes);

using Table = std::vector<std::vector<std::string>>;

// A line for each row, in columns aligned to the left.
std::string format_table(const Table& rows, std::string_view indent = {});

// A blank line, the title, and the rows indented. Nothing if there are no rows.
std::string format_section(std::string_view title, const Table& rows);

}  // namespace linnet
