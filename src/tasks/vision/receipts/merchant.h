#pragma once

#include <span>

#include "tasks/vision/receipts/receipt.h"
#include "tasks/vision/receipts/row.h"

namespace linnet::vision {

// Among the rows above the first price.
std::optional<Field<std::string>> find_merchant(std::span<const Row> heading);

}  // namespace linnet::vision
