// What the words beside an amount say that it is.
#pragma once

#include "tasks/vision/receipts/row.h"

namespace linnet::vision {

enum class Role : uint8_t {
  kNone,  // an item, perhaps
  kSubtotal,
  kTotal,
  kFinalTotal,  // what is to be paid
  kNet,         // without tax
  kTax,
  kTotalTax,
  kDiscount,
  kSurcharge,  // a tip, a fee or rounding
  kPayment,
  kChange,
  kRemark,  // savings, points, counts and suggestions
};

inline bool is_total(Role role) { return role == Role::kTotal || role == Role::kFinalTotal; }

Role role_of(const Row& row);

}  // namespace linnet::vision
