// Sums of money and counts, however their marks are written.
#pragma once

#include <optional>

#include "tasks/vision/receipts/receipt.h"
#include "tasks/vision/receipts/row.h"

namespace linnet::vision {

struct Amount {
  Hundredths value = 0;
  Span span;
  char mark = 0;  // the decimal one, if it has one
};

struct Notation {
  bool is_whole = false;         // the currency has no hundredths
  bool groups_by_spaces = true;  // or "2 100.00" is a count and an amount
};

// From the left.
std::vector<Amount> amounts_in(const Row& row, Notation notation);

// Whether no more than a currency and a tax code follows it.
bool ends_row(const Row& row, const Amount& amount);

// As in "2 x 1.50", "0,482 kg @ 3,99" or "2x Tea".
struct Multiple {
  double quantity = 0;
  std::optional<Amount> price;  // of one
  Span span;
};

std::optional<Multiple> multiple_in(const Row& row, const std::vector<Amount>& amounts);

std::optional<double> percentage_in(const Row& row);

}  // namespace linnet::vision
