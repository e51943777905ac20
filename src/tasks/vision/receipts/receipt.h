// A receipt's fields, found by rules. See docs/extract.md.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "tasks/vision/ocr/page.h"

namespace linnet::vision {

using Hundredths = int64_t;  // of the currency's main unit

template <typename Value>
struct Field {
  Value value;
  Excerpt source;
};

enum class DateOrder : uint8_t { kAuto, kDayFirst, kMonthFirst, kYearFirst };

inline constexpr auto kDateOrderNames =
    std::to_array<std::string_view>({"auto", "dmy", "mdy", "ymd"});

struct ReceiptItem {
  std::string name;
  std::optional<double> quantity;
  Field<Hundredths> amount;  // for the whole quantity; its source covers the name too
};

struct Receipt {
  static Receipt read(const Page& page, DateOrder order = DateOrder::kAuto);

  std::optional<Field<std::string>> merchant;
  std::optional<Field<std::string>> date;      // as 2031-03-04
  std::optional<Field<std::string>> currency;  // as in ISO 4217
  std::vector<ReceiptItem> items;              // a discount among them is negative
  std::optional<Field<Hundredths>> subtotal;
  std::optional<Field<Hundredths>> tax;
  std::optional<Field<Hundredths>> total;
  // Whether the items, and what is added or taken off after them, make the total. Unknown without
  // both.
  std::optional<bool> adds_up;
};

}  // namespace linnet::vision
