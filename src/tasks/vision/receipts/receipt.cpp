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

// Large print may put a caption and its amount on different lines.
void join_split_totals(std::span<Entry> entries) {
  for (size_t index = 0; index < entries.size(); ++index) {
    if (!is_total(entries[index].role) || !entries[index].amounts.empty()) continue;
    for (const size_t other : {index + 1, index - 1}) {
      if (other >= entries.size() || entries[other].role != Role::kNone) continue;
      const Row& row = *entries[other].row;
      const bool is_bare =
          std::ranges::count_if(row.text(), is_capital) <= 3 && row.other_letters().size() <= 1;
      if (entries[other].amounts.size() == 1 && is_bare) {
        std::swap(entries[other].role, entries[index].role);
      }
    }
  }
}

// A caption that is not known, beside the sum of several amounts above it.
void name_running_sum(std::span<Entry> entries) {
  Hundredths sum = 0;
  int count = 0;
  for (Entry& entry : entries) {
    if (!entry.has_price()) continue;
    if (is_total(entry.role) || entry.role == Role::kSubtotal) return;
    const std::optional<Multiple> multiple = multiple_in(*entry.row, entry.amounts);
    const bool is_unit_price = multiple && entry.amounts.back().span.begin < multiple->span.end;
    if (is_unit_price) continue;
    const auto later = entries.subspan(&entry - entries.data() + 1);
    const auto next = std::ranges::find_if(later, &Entry::has_price);
    // "Total (VAT included)" reads as a tax, but no tax is as large.
    const bool is_unknown = entry.role == Role::kNone || entry.role == Role::kTax;
    if (count > 1 && entry.value() == sum && is_unknown &&
        (next == later.end() || next->role != Role::kNone)) {
      const auto total = std::ranges::find_if(later, is_total, &Entry::role);
      if (total == later.end()) {
        entry.role = Role::kTotal;
      } else if (total->has_price() && total->value() != 2 * sum) {
        entry.role = Role::kSubtotal;
      }
      return;
    }
    sum += entry.value();
    ++count;
  }
}

// Several tips in percent below the total are only offered, and so is any total of each.
void set_aside_offered_tips(std::span<Entry> entries) {
  const auto total = std::ranges::find_if(entries, &Entry::is_priced_total);
  std::vector<Entry*> tips;
  for (Entry& entry : std::span(total, entries.end())) {
    if (entry.role == Role::kSurcharge && percentage_in(*entry.row)) tips.push_back(&entry);
  }
  if (tips.size() < 2) return;
  const bool have_totals = is_total(tips[0][1].role);
  for (Entry* tip : tips) {
    tip->role = Role::kRemark;
    if (have_totals && tip != &entries.back() && is_total(tip[1].role)) tip[1].role = Role::kRemark;
  }
}

std::vector<Entry> entries_of(const std::vector<Row>& rows, Notation notation) {
  std::vector<Entry> entries;
  // Their "3.200" would be taken for thousands.
  const auto has_thousandths = [](const Row& row) { return row.has_word("KWD BHD OMR JOD TND"); };
  if (std::ranges::any_of(rows, has_thousandths)) return entries;

  for (const Row& row : rows) entries.push_back({&row, role_of(row), amounts_in(row, notation)});
  notation.is_whole = std::ranges::count_if(entries, &Entry::has_price) < 2 &&
                      std::ranges::none_of(entries, &Entry::is_priced_total);
  if (notation.is_whole) {
    for (Entry& entry : entries) entry.amounts = amounts_in(*entry.row, notation);
  }
  join_split_totals(entries);
  name_running_sum(entries);
  set_aside_offered_tips(entries);
  return entries;
}

// Zero if the amounts are whole.
char decimal_mark_of(Entries entries) {
  ptrdiff_t commas = 0;
  ptrdiff_t points = 0;
  for (const Entry& entry : entries) {
    commas += std::ranges::count(entry.amounts, ',', &Amount::mark);
    points += std::ranges::count(entry.amounts, '.', &Amount::mark);
  }
  if (commas + points == 0) return 0;
  // A comma is misread as a point more often than the reverse.
  return 2 * commas > points + 1 ? ',' : '.';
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
    // Before any item, a sum's word is more likely a name, as "Sub" is.
    const bool is_surely_sum = is_total(entry.role) || (entry.role == Role::kSubtotal &&
                                                        !entry.row->has_word("SUB MERCHANDISE"));
    if (is_surely_sum || (has_items && (is_sum || leads_to_total))) return index;
    has_items = true;
  }
  const auto payment = std::ranges::find_if(entries, [](const Entry& entry) {
    return entry.role == Role::kPayment && entry.has_price();
  });
  return payment - entries.begin();
}

Hundredths sum_of(std::span<const ReceiptItem> items) {
  Hundredths sum = 0;
  for (const ReceiptItem& item : items) sum += item.amount.value;
  return sum;
}

// What the other numbers say that the total must be.
class Arithmetic {
 public:
  Arithmetic(Entries sums, const Receipt& receipt)
      : sums_(sums), tax_(receipt.tax ? receipt.tax->value : 0) {
    if (!receipt.items.empty()) items_ = sum_of(receipt.items);
    if (receipt.subtotal) subtotal_ = receipt.subtotal->value;
  }

  bool follows_from_items(const Entry& total) const { return follows_from(items_, total); }
  bool follows_from_subtotal(const Entry& total) const { return follows_from(subtotal_, total); }
  bool follows(const Entry& total) const {
    return follows_from_items(total) || follows_from_subtotal(total);
  }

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
      // An unknown caption is a fee's, unless it only says the sum so far.
      const bool is_other = entry.role == Role::kNone && entry.amounts.size() == 1 &&
                            entry.value() != sum && entry.value() != sum + tax_;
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

// Its caption counts, and so does each sum that agrees with it.
int merit_as_total(const Entry& entry, const Arithmetic& arithmetic) {
  int merit = 0;
  if (entry.role == Role::kPayment) merit = 2;
  if (entry.role == Role::kTotal) merit = 4;
  if (entry.role == Role::kFinalTotal) merit = 5;
  const bool adds_up = arithmetic.follows_from_items(entry);
  if (adds_up) merit += 3;
  if (arithmetic.was_paid(entry)) merit += 3;
  if (arithmetic.follows_from_subtotal(entry)) merit += adds_up ? 1 : 2;
  return merit;
}

const Entry* find_total(Entries sums, const Arithmetic& arithmetic) {
  constexpr int kLeastMerit = 4;  // a total's caption, or two sums that agree
  const Entry* best = nullptr;
  int most = kLeastMerit - 1;
  for (const Entry& entry : sums) {
    const bool is_called_so = is_total(entry.role);
    const bool may_be = is_called_so || entry.role == Role::kPayment || entry.role == Role::kNone;
    if (!may_be || !entry.has_price() || (entry.value() == 0 && best != nullptr)) continue;
    const int merit = merit_as_total(entry, arithmetic);
    // A later total that follows from the rest has a tip or a discount in it.
    const bool replaces = best != nullptr && is_called_so && entry.value() != best->value() &&
                          arithmetic.follows(entry) && merit + 3 >= most;
    if (merit > most || replaces) {
      best = &entry;
      most = merit;
    }
  }
  return best;
}

// Some tills print the payment between the items and their subtotal.
void drop_early_payment(Receipt& receipt, Entries sums) {
  if (receipt.items.size() < 2 || !receipt.subtotal) return;
  const Hundredths last = receipt.items.back().amount.value;
  const bool is_a_total = std::ranges::any_of(
      sums, [&](const Entry& entry) { return entry.is_priced_total() && entry.value() == last; });
  if (is_a_total && sum_of(receipt.items) - last == receipt.subtotal->value) {
    receipt.items.pop_back();
  }
}

Receipt read_in(Notation notation, const std::vector<Row>& rows, DateOrder order) {
  const std::vector<Entry> entries = entries_of(rows, notation);
  const Entries above = Entries(entries).first(first_sum(entries));
  const Entries sums = Entries(entries).subspan(above.size());
  const Origin origin = Origin::of(rows, decimal_mark_of(entries));

  Receipt receipt = {.date = find_date(rows, order == DateOrder::kAuto ? origin.date_order : order),
                     .currency = origin.currency};
  const auto has_hundredths = [](const Entry& entry) {
    return entry.has_price() && entry.amounts.back().mark != 0;
  };
  const auto first_price = std::ranges::find_if(entries, has_hundredths);
  // Without either, the picture is of something else, and its first line is no merchant.
  if (first_price == entries.end() && sums.empty()) return receipt;

  const size_t heading = std::min<size_t>(first_price - entries.begin(), above.size());
  receipt.merchant = find_merchant(std::span(rows).first(heading));
  receipt.items = find_items(above);
  receipt.tax = find_tax(sums);
  const auto subtotal = std::ranges::find_if(
      sums, [](const Entry& entry) { return entry.role == Role::kSubtotal && entry.has_price(); });
  if (subtotal != sums.end()) receipt.subtotal = subtotal->field();
  drop_early_payment(receipt, sums);

  const Arithmetic arithmetic(sums, receipt);
  const Entry* total = find_total(sums, arithmetic);
  if (total == nullptr) return receipt;
  receipt.total = total->field();
  if (!receipt.items.empty()) receipt.adds_up = arithmetic.follows_from_items(*total);
  // No tax is half of a total, so something else has been read.
  if (receipt.tax && 2 * std::abs(receipt.tax->value) > std::abs(total->value())) {
    receipt.tax.reset();
  }
  return receipt;
}

}  // namespace

Receipt Receipt::read(const Page& page, DateOrder order) {
  const std::vector<Row> rows(page.lines.begin(), page.lines.end());
  Receipt usual = read_in({}, rows, order);
  if (usual.adds_up != false) return usual;
  // Only the sums can tell whether "2 100.00" is one number.
  const Receipt other = read_in({.groups_by_spaces = false}, rows, order);
  return other.adds_up == true ? other : usual;
}

}  // namespace linnet::vision
