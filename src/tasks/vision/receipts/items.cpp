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

Span trimmed(const Row& row, Span span) {
  const auto is_padding = [](char c) { return is_one_of(c, " \t.-:*") || is_currency_sign(c); };
  while (span.size() > 0 && is_padding(row[span.begin])) ++span.begin;
  while (span.size() > 0 && is_padding(row[span.end - 1])) --span.end;
  return span;
}

// Up to the amounts, or to a column of article numbers.
Span before_numbers(const Entry& entry) {
  constexpr size_t kLeastCodeDigits = 8;
  const Row& row = *entry.row;
  Span name = row.whole();
  for (const Amount& amount : entry.amounts) {
    // In "Milk 1.50L" it is part of the name.
    const bool is_apart = !is_capital(row[amount.span.end]) || &amount == &entry.amounts.back();
    if (is_apart && amount.span.begin > 0) name.end = std::min(name.end, amount.span.begin);
  }
  for (size_t at = 1; at < name.end; ++at) {
    const bool follows_name = row[at] == '\t' && !row.words().empty() && row.words()[0].end <= at;
    if (follows_name && row.digits_from(at + 1).size() >= kLeastCodeDigits) name.end = at;
  }
  return name;
}

// Takes it off the name.
std::optional<double> take_count(const Row& row, Span& name) {
  const std::string_view text = row.text(name);
  const size_t first = text.find_first_of(" \t");
  if (first == std::string_view::npos) return std::nullopt;
  if (const auto count = small_count(text.substr(0, first))) {
    name = trimmed(row, {name.begin + first, name.end});
    return count;
  }
  const size_t last = text.find_last_of(" \t");
  const auto count = small_count(text.substr(last + 1));
  if (!count || (text[last] != '\t' && text[last + 1] != 'X')) return std::nullopt;
  name = trimmed(row, {name.begin, name.begin + last});
  return count;
}

Description describe(const Entry& entry) {
  const Row& row = *entry.row;
  const std::optional<Multiple> multiple = multiple_in(row, entry.amounts);
  const bool multiple_leads = multiple && multiple->span.begin == 0;
  Span name = before_numbers(entry);
  if (multiple_leads) {
    name.begin = std::min(multiple->span.end, name.end);
  } else if (multiple) {
    name.end = std::min(name.end, multiple->span.begin);
  }
  name = trimmed(row, name);
  const std::optional<double> count = multiple ? std::nullopt : take_count(row, name);

  const auto letters = std::ranges::count_if(row.text(name), is_capital) +
                       2 * std::ranges::count(row.text(name), kOtherLetter);
  // As in "2 x 1,50 EUR/kg".
  const bool is_unit = multiple_leads && multiple->span.size() > 4 && letters <= 2 * kLeastLetters;
  // A discount may name only its article's number.
  const bool is_negative = entry.has_price() && entry.value() < 0 && !multiple;
  if ((letters < kLeastLetters && !is_negative) || is_unit) name = {};
  return {name, multiple, count};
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
    item.amount.source = name->joined(" ", item.amount.source);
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
