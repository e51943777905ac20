#include <algorithm>
#include <cmath>

#include "tasks/vision/receipts/entries.h"

namespace linnet::vision {
namespace {

constexpr ptrdiff_t kLeastLetters = 3;

// What a row says, less its numbers.
struct Description {
  Span name;  // empty if it has none
  std::optional<Multiple> multiple;
  std::optional<double> count;  // that stands by itself, before the name or after it
};

std::optional<double> small_count(std::string_view text) {
  if (text.starts_with('X')) text.remove_prefix(1);
  if (text.empty() || text.size() > 2 || !std::ranges::all_of(text, is_digit)) return std::nullopt;
  return std::stod(std::string(text));
}

Description describe(const Entry& entry) {
  const Row& row = *entry.row;
  Description found = {row.whole(), multiple_in(row, entry.amounts)};
  Span& name = found.name;
  for (const Amount& amount : entry.amounts) {
    // In "Milk 1.50L" it is part of the name.
    const bool is_apart = !is_capital(row[amount.span.end]) || &amount == &entry.amounts.back();
    if (is_apart && amount.span.begin > 0) name.end = std::min(name.end, amount.span.begin);
  }
  if (found.multiple && found.multiple->span.begin == 0) {
    name.begin = std::min(found.multiple->span.end, name.end);
  } else if (found.multiple) {
    name.end = std::min(name.end, found.multiple->span.begin);
  }
  const auto trim = [&] {
    const auto is_padding = [](char c) {
      return is_one_of(c, " \t$.-:*") || (c >= kEuro && c <= kRupee);
    };
    while (name.size() > 0 && is_padding(row[name.begin])) ++name.begin;
    while (name.size() > 0 && is_padding(row[name.end - 1])) --name.end;
  };
  trim();
  const std::string_view text = row.text(name);
  const size_t first = text.find_first_of(" \t");
  const size_t last = text.find_last_of(" \t");
  if (!found.multiple && first != std::string_view::npos) {
    if ((found.count = small_count(text.substr(0, first)))) {
      name.begin += first;
    } else if ((text[last] == '\t' || text[last + 1] == 'X') &&
               (found.count = small_count(text.substr(last + 1)))) {
      name.end = name.begin + last;
    }
  }
  trim();
  const auto letters = std::ranges::count_if(row.text(name), is_capital) +
                       2 * std::ranges::count(row.text(name), kOtherLetter);
  const bool is_unit = found.multiple && found.multiple->span.begin == 0 &&
                       found.multiple->span.size() > 4 &&
                       letters <= 2 * kLeastLetters;  // as in "2 x 1,50 EUR/kg"
  if (letters < kLeastLetters || is_unit) name = {};
  return found;
}

bool makes(const Multiple& multiple, Hundredths amount) {
  return multiple.price && std::abs(multiple.quantity * static_cast<double>(multiple.price->value) -
                                    static_cast<double>(amount)) <= 1;
}

// As "2 x 1.50" is, which belongs to the row above or below.
bool is_only_multiple(const Entry& entry, const Description& description) {
  return description.multiple && description.name.size() == 0 &&
         (!entry.has_price() || entry.amounts.back().span.begin < description.multiple->span.end);
}

Excerpt joined(Excerpt name, const Excerpt& rest) {
  name.text += ' ' + rest.text;
  name.box = name.box.joined(rest.box);
  name.confidence = std::min(name.confidence, rest.confidence);
  return name;
}

}  // namespace

std::vector<ReceiptItem> find_items(std::span<const Entry> entries) {
  std::vector<ReceiptItem> items;
  std::optional<Excerpt> waiting_name;  // from a row without a price
  std::optional<Multiple> waiting_multiple;
  for (const Entry& entry : entries) {
    const Description description = describe(entry);
    const Excerpt own_name = entry.row->excerpt(description.name);
    if (is_only_multiple(entry, description)) {
      const bool is_for_last = !items.empty() && !items.back().quantity &&
                               makes(*description.multiple, items.back().amount.value);
      if (is_for_last) items.back().quantity = description.multiple->quantity;
      waiting_multiple = is_for_last ? std::nullopt : description.multiple;
      continue;
    }
    const bool is_item = description.multiple || entry.role != Role::kRemark;
    if (!entry.has_price()) {
      waiting_name = own_name.text.empty() ? waiting_name : own_name;
      continue;
    }
    const std::optional<Excerpt> name = own_name.text.empty() ? waiting_name : own_name;
    waiting_name.reset();
    if (!name || (!is_item && entry.value() >= 0)) continue;

    ReceiptItem item = {name->text, description.count, entry.field()};
    if (entry.role == Role::kDiscount) item.amount.value = -std::abs(item.amount.value);
    item.amount.source = joined(*name, item.amount.source);
    if (waiting_multiple && makes(*waiting_multiple, item.amount.value)) {
      item.quantity = waiting_multiple->quantity;
    }
    if (description.multiple) item.quantity = description.multiple->quantity;
    waiting_multiple.reset();
    items.push_back(std::move(item));
  }
  return items;
}

}  // namespace linnet::vision
