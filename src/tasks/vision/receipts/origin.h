// Where a receipt comes from, as far as it shows.
#pragma once

#include <span>

#include "tasks/vision/receipts/receipt.h"
#include "tasks/vision/receipts/row.h"

namespace linnet::vision {

struct Origin {
  // `decimal_mark` is a point, a comma, or zero if the amounts are whole.
  static Origin of(std::span<const Row> rows, char decimal_mark);

  std::optional<Field<std::string>> currency;
  DateOrder date_order = DateOrder::kAuto;  // if nothing tells
};

}  // namespace linnet::vision
