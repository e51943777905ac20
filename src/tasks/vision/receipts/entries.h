// Rows with what has been found in each.
#pragma once

#include <span>

#include "tasks/vision/receipts/amounts.h"
#include "tasks/vision/receipts/captions.h"

namespace linnet::vision {

struct Entry {
  bool has_price() const { return !amounts.empty() && ends_row(*row, amounts.back()); }
  bool is_priced_total() const { return is_total(role) && has_price(); }
  Hundredths value() const { return amounts.back().value; }
  Field<Hundredths> field() const { return field(amounts.back()); }
  Field<Hundredths> field(const Amount& amount) const {
    return {amount.value, row->excerpt(amount.span)};
  }

  const Row* row = nullptr;
  Role role = Role::kNone;
  std::vector<Amount> amounts;
};

// These two are for the entries above the sums, and for the rest.
std::vector<ReceiptItem> find_items(std::span<const Entry> entries);
std::optional<Field<Hundredths>> find_tax(std::span<const Entry> entries);

}  // namespace linnet::vision
