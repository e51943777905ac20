#pragma once

#include <span>

#include "tasks/vision/receipts/receipt.h"
#include "tasks/vision/receipts/row.h"

namespace linnet::vision {

// That of the purchase. `usual` settles one such as 03/04/31, and without it there is none.
std::optional<Field<std::string>> find_date(std::span<const Row> rows, DateOrder usual);

}  // namespace linnet::vision
