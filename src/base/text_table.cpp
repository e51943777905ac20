#include "base/text_table.h"

#include <fmt/core.h>

#include <algorithm>

namespace linnet {
namespace {

// In characters: UTF-8's continuation bytes do not count.
size_t width_of(std::string_view text) {
  return static_cast<size_t>(std::count_if(
      text.begin(), text.end(), [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; }));
}

}  // namespace

std::string on_one_line(std::string_view text) {
  std::string line(text);
  std::replace_if(
      line.begin(), line.end(), [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, ' ');
  return line;
}

std::string bytes_text(size_t bytes) {
  constexpr double kStep = 1024;
  const double kilobytes = static_cast<double>(bytes) / kStep;
  if (kilobytes < 1) return fmt::format("{} B", bytes);
  if (kilobytes < kStep) return fmt::format("{:.1f} kB", kilobytes);
  return fmt::format("{:.1f} MB", kilobytes / kStep);
}

std::string format_table(const Table& rows, std::string_view indent) {
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(row[column]));
    }
  }

  constexpr size_t kGap = 2;
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    std::string line(indent);
    for (size_t column = 0; column < row.size(); ++column) {
      line += on_one_line(row[column]);
      line.append(widths[column] - width_of(row[column]) + kGap, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += line + '\n';
  }
  return text;
}

std::string format_section(std::string_view title, const Table& rows) {
  return rows.empty() ? "" : fmt::format("\n{}\n{}", title, format_table(rows, "  "));
}

}  // namespace linnet
