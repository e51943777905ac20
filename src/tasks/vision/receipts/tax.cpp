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

}  // namespace

std::optional<Field<Hundredths>> find_tax(std::span<const Entry> entries) {
  std::optional<Field<Hundredths>> sum;
  bool is_in_table = false;
  for (const Entry& entry : entries) {
    if (entry.amounts.empty()) {
      is_in_table = heads_table(entry);
      if (is_in_table && sum) break;  // it would repeat what is known
      continue;
    }
    const bool has_rate = percentage_in(*entry.row).has_value();
    const bool is_whole = entry.role == Role::kTotalTax ||
                          (is_in_table && entry.role == Role::kTotal && entry.amounts.size() > 1);
    if (is_whole) return entry.field(tax_among(entry));
    const bool is_row =
        is_in_table && entry.role == Role::kNone && (has_rate || entry.amounts.size() > 1);
    const bool has_base = entry.role == Role::kNet && has_rate && entry.amounts.size() > 1;
    if (entry.role != Role::kTax && !is_row && !has_base) continue;
    const Field<Hundredths> part = entry.field(tax_among(entry));
    if (!sum) {
      sum = part;
      continue;
    }
    sum->value += part.value;
    sum->source = {sum->source.text + " + " + part.source.text,
                   sum->source.box.joined(part.source.box),
                   std::min(sum->source.confidence, part.source.confidence)};
  }
  return sum;
}

}  // namespace linnet::vision
