#include "tasks/vision/receipts/receipt.h"

#include <algorithm>
#include <cstdlib>

#include "tasks/vision/receipts/dates.h"
#include "tasks/vision/receipts/entries.h"
#include "tasks/vision/receipts/merchant.h"
#include "tasks/vision/receipts/origin.h"

namespace linnet::vision {
namespace {

using Entries = std::span<const Entry>;

bool is_total(Role role) { return role == Role::kTotal || role == Role::kFinalTotal; }

std::vector<Entry> entries_of(const std::vector<Row>& rows) {
  std::vector<Entry> entries;
  for (const Row& row : rows) entries.push_back({&row, role_of(row), amounts_in(row, false)});
  // A currency without hundredths.
  const auto is_priced_sum = [](const Entry& entry) {
    return is_total(entry.role) && entry.has_price();
  };
  if (std::ranges::count_if(entries, &Entry::has_price) < 2 &&
      std::ranges::none_of(entries, is_priced_sum)) {
    for (Entry& entry : entries) entry.amounts = amounts_in(*entry.row, true);
  }
  // Large print may put a caption and its amount on different lines.
  for (size_t index = 0; index < entries.size(); ++index) {
    if (!is_total(entries[index].role) || !entries[index].amounts.empty()) continue;
    for (const size_t other : {index + 1, index - 1}) {
      if (other >= entries.size() || entries[other].role != Role::kNone) continue;
      const bool is_bare = std::ranges::count_if(entries[other].row->text(), is_capital) <= 3;
      if (entries[other].amounts.size() == 1 && is_bare)
        std::swap(entries[other].role, entries[index].role);
    }
  }
  return entries;
}

// A caption that is not known, beside the sum of several amounts above it.
void name_running_sum(std::span<Entry> entries) {
  Hundredths sum = 0;
  int count = 0;
  for (Entry& entry : entries) {
    if (!entry.has_price()) continue;
    if (is_total(entry.role) || entry.role == Role::kSubtotal) return;
    const std::optional<Multiple> multiple = multiple_in(*entry.row, entry.amounts);
    if (multiple && entry.amounts.back().span.begin < multiple->span.end)
      continue;  // a unit's price
    const auto later = entries.subspan(&entry - entries.data() + 1);
    const auto next = std::ranges::find_if(later, &Entry::has_price);
    if (count > 1 && entry.value() == sum && entry.role == Role::kNone &&
        (next == later.end() || next->role != Role::kNone)) {
      const auto total = std::ranges::find_if(later, is_total, &Entry::role);
      if (total == later.end()) entry.role = Role::kTotal;
      if (total != later.end() && total->has_price() && total->value() != 2 * sum)
        entry.role = Role::kSubtotal;
      return;
    }
    sum += entry.value();
    ++count;
  }
}

bool has_decimal_commas(Entries entries) {
  int lead = 0;
  for (const Entry& entry : entries) {
    for (const Amount& amount : entry.amounts)
      lead += amount.mark == ',' ? 2 : amount.mark == '.' ? -1 : 0;
  }
  return lead > 1;  // a comma is misread as a point more often than the reverse
}

// Where the items end.
size_t first_sum(Entries entries) {
  bool has_items = false;
  for (size_t index = 0; index < entries.size(); ++index) {
    const Entry& entry = entries[index];
    if (!entry.has_price()) continue;
    const bool is_sum =
        entry.role == Role::kSubtotal || entry.role == Role::kNet || entry.role == Role::kTotalTax;
    const auto later = entries.subspan(index);
    const auto next = std::ranges::find_if(later, [](const Entry& other) {
      return other.has_price() && other.role != Role::kSurcharge && other.role != Role::kTax;
    });
    const bool leads_to_total = next != later.end() && is_total(next->role);
    if (is_total(entry.role) || (has_items && (is_sum || leads_to_total))) return index;
    has_items = true;
  }
  const auto payment = std::ranges::find_if(entries, [](const Entry& entry) {
    return entry.role == Role::kPayment && entry.has_price();
  });
  return payment - entries.begin();
}

// What the other numbers say that the total must be.
class Arithmetic {
 public:
  Arithmetic(Entries sums, const Receipt& receipt)
      : sums_(sums), tax_(receipt.tax ? receipt.tax->value : 0) {
    for (const ReceiptItem& item : receipt.items) items_ = items_.value_or(0) + item.amount.value;
    if (receipt.subtotal) subtotal_ = receipt.subtotal->value;
  }

  bool follows_from_items(const Entry& total) const { return follows_from(items_, total); }
  bool follows_from_subtotal(const Entry& total) const { return follows_from(subtotal_, total); }

  bool was_paid(const Entry& total) const {
    Hundredths change = 0;
    for (const Entry& entry : sums_) {
      if (entry.role == Role::kChange && entry.has_price()) change = std::abs(entry.value());
    }
    return std::ranges::any_of(sums_, [&](const Entry& entry) {
      return entry.role == Role::kPayment && entry.has_price() && &entry != &total &&
             std::abs(entry.value()) - change == total.value();
    });
  }

 private:
  // The tax may be included or added.
  bool follows_from(std::optional<Hundredths> start, const Entry& total) const {
    if (!start) return false;
    Hundredths sum = *start;
    for (const Entry& entry : sums_.first(&total - sums_.data())) {
      if (!entry.has_price()) continue;
      if (entry.role == Role::kDiscount) sum -= std::abs(entry.value());
      const bool is_other = entry.role == Role::kNone && entry.amounts.size() == 1;
      if (entry.role == Role::kSurcharge || is_other) sum += entry.value();
    }
    return sum == total.value() || sum + tax_ == total.value() || *start + tax_ == total.value() ||
           (*start == total.value() && total.role != Role::kNone);
  }

  Entries sums_;
  Hundredths tax_;
  std::optional<Hundredths> items_;
  std::optional<Hundredths> subtotal_;
};

// Its caption counts, and so does each sum that agrees with it. An entry that is not called the
// total needs two of those.
const Entry* find_total(Entries sums, const Arithmetic& arithmetic) {
  constexpr int kLeastMerit = 4;
  const Entry* best = nullptr;
  int most = kLeastMerit - 1;
  for (const Entry& entry : sums) {
    const bool is_called_so = is_total(entry.role);
    const bool may_be = is_called_so || entry.role == Role::kPayment || entry.role == Role::kNone;
    if (!may_be || !entry.has_price() || (entry.value() == 0 && best != nullptr)) continue;
    const bool adds_up = arithmetic.follows_from_items(entry);
    int merit = (is_called_so                   ? 4
                 : entry.role == Role::kPayment ? 2
                                                : 0) +
                (adds_up ? 3 : 0) + (arithmetic.was_paid(entry) ? 3 : 0);
    if (arithmetic.follows_from_subtotal(entry)) merit += adds_up ? 1 : 2;
    if (entry.role == Role::kFinalTotal) ++merit;
    // A later total that follows from the rest has a tip or a discount in it.
    const bool replaces = best != nullptr && is_called_so && entry.value() != best->value() &&
                          (adds_up || arithmetic.follows_from_subtotal(entry)) && merit + 3 >= most;
    if (merit > most || replaces) std::tie(best, most) = std::pair(&entry, merit);
  }
  return best;
}

}  // namespace

Receipt Receipt::read(const Page& page, DateOrder order) {
  const std::vector<Row> rows(page.lines.begin(), page.lines.end());
  std::vector<Entry> entries = entries_of(rows);
  name_running_sum(entries);
  const Entries above = Entries(entries).first(first_sum(entries));
  const Entries sums = Entries(entries).subspan(above.size());
  const Origin origin = Origin::of(rows, has_decimal_commas(entries));

  Receipt receipt = {.date = find_date(rows, order == DateOrder::kAuto ? origin.date_order : order),
                     .currency = origin.currency};
  const auto has_hundredths = [](const Entry& entry) {
    return entry.has_price() && entry.amounts.back().mark != 0;
  };
  const auto first_price = std::ranges::find_if(entries, has_hundredths);
  // Without either, the picture is of something else, and its first line is no merchant.
  if (first_price == entries.end() && sums.empty()) return receipt;

  receipt.merchant = find_merchant(std::span(rows).first(first_price - entries.begin()));
  receipt.items = find_items(above);
  receipt.tax = find_tax(sums);
  const auto subtotal = std::ranges::find_if(
      sums, [](const Entry& entry) { return entry.role == Role::kSubtotal && entry.has_price(); });
  if (subtotal != sums.end()) receipt.subtotal = subtotal->field();

  const Arithmetic arithmetic(sums, receipt);
  if (const Entry* total = find_total(sums, arithmetic)) {
    receipt.total = total->field();
    if (!receipt.items.empty()) receipt.adds_up = arithmetic.follows_from_items(*total);
    if (receipt.tax && 2 * std::abs(receipt.tax->value) > std::abs(total->value()))
      receipt.tax.reset();
  }
  return receipt;
}

}  // namespace linnet::vision
