#include <algorithm>
#include <cmath>

#include "tasks/vision/receipts/entries.h"

namespace linnet::vision {
namespace {

// Beside the net and the gross, and perhaps a rate without its sign.
Amount tax_among(const Entry& entry) {
  const std::vector<Amount>& amounts = entry.amounts;
  for (const Amount& tax : amounts) {
    for (const Amount& net : amounts) {
      const bool makes_gross =
          std::ranges::count(amounts, net.value + tax.value, &Amount::value) > 0;
      if (makes_gross && tax.value < net.value) return tax;
    }
  }
  const bool begins_with_rate = amounts.size() > 1 && !percentage_in(*entry.row) &&
                                amounts[0].value % 50 == 0 && amounts[0].value <= 2700;
  return std::ranges::min(std::span(amounts).subspan(begins_with_rate ? 1 : 0), {}, &Amount::value);
}

bool heads_table(const Entry& entry) {
  return entry.amounts.empty() && std::ranges::none_of(entry.row->text(), is_digit) &&
         entry.row->mentions("VAT|TAX|GST|MWST|UST|STEUER|TVA|IVA|BTW|MOMS|MVA|DPH|CUOTA") &&
         entry.role != Role::kNone;
}

struct Part {
  Field<Hundredths> tax;
  bool may_repeat = false;  // it and those after it may say the earlier ones again
};

Hundredths sum_of(std::span<const Part> parts) {
  Hundredths sum = 0;
  for (const Part& part : parts) sum += part.tax.value;
  return sum;
}

std::span<const Part> without_repeats(std::span<const Part> parts) {
  const Hundredths all = sum_of(parts);
  Hundredths before = 0;
  for (size_t index = 0; index < parts.size(); before += parts[index++].tax.value) {
    if (index > 0 && parts[index].may_repeat && 2 * before == all) return parts.first(index);
  }
  return parts;
}

Field<Hundredths> joined(std::span<const Part> parts) {
  Excerpt source = parts.front().tax.source;
  for (const Part& part : parts.subspan(1)) source = source.joined(" + ", part.tax.source);
  return {sum_of(parts), source};
}

}  // namespace

std::optional<Field<Hundredths>> find_tax(std::span<const Entry> entries) {
  std::vector<Part> parts;
  bool is_in_table = false;
  bool follows_total = false;
  for (const Entry& entry : entries) {
    if (entry.amounts.empty()) {
      is_in_table = heads_table(entry);
      if (is_in_table && !parts.empty()) break;  // it would repeat what is known
      continue;
    }
    const bool has_rate = percentage_in(*entry.row).has_value();
    const bool has_several = entry.amounts.size() > 1;
    if (entry.role == Role::kTotalTax ||
        (is_in_table && entry.role == Role::kTotal && has_several)) {
      return entry.field(tax_among(entry));
    }
    const bool is_row = is_in_table && entry.role == Role::kNone && (has_rate || has_several);
    const bool has_base = entry.role == Role::kNet && has_rate && has_several;
    if (entry.role == Role::kTax || is_row || has_base) {
      // A table's last row may be its sum, with neither a caption nor a rate.
      parts.push_back({entry.field(tax_among(entry)), follows_total || (is_row && !has_rate)});
      follows_total = false;
    } else if (is_total(entry.role) || entry.role == Role::kPayment) {
      follows_total = true;
    }
  }
  if (parts.empty()) return std::nullopt;
  return joined(without_repeats(parts));
}

}  // namespace linnet::vision
