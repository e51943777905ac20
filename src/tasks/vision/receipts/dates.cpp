#include "tasks/vision/receipts/dates.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "tasks/vision/receipts/amounts.h"

namespace linnet::vision {
namespace {

// Their first three letters or more stand for them too.
constexpr std::array<std::string_view, 12> kMonths = {
    "JANUARY JANUAR JANUARI JANNER JANVIER ENERO GENNAIO JANEIRO",
    "FEBRUARY FEBRUAR FEBRUARI FEVRIER FEBRERO FEBBRAIO FEVEREIRO",
    "MARCH MARZ MAERZ MRZ MARS MARZO MARCO MAART MRT MARTS",
    "APRIL AVRIL ABRIL APRILE",
    "MAY MAI MAYO MAGGIO MAIO MEI MAJ",
    "JUNE JUNI JUIN JUNIO GIUGNO JUNHO",
    "JULY JULI JUILLET JULIO LUGLIO JULHO",
    "AUGUST AOUT AGOSTO AUGUSTUS AUGUSTI",
    "SEPTEMBER SEPTEMBRE SEPTIEMBRE SETTEMBRE SETEMBRO",
    "OCTOBER OKTOBER OCTOBRE OCTUBRE OTTOBRE OUTUBRO",
    "NOVEMBER NOVEMBRE NOVIEMBRE NOVEMBRO",
    "DECEMBER DEZEMBER DECEMBRE DICIEMBRE DICEMBRE DEZEMBRO DESEMBER"};

constexpr std::string_view kOtherDays =
    "RETURN|EXCHANGE|REFUND|EXPIR|VALID|UNTIL|BEFORE|SINCE|OFFER|WARRANTY|NEXT|ENDS|USEBY|"
    "DUEDATE|BIRTH|VERSION|UMTAUSCH|RUCKGABE|GULTIG|ECHANGE|RETOUR|JUSQU|VALABLE|AVANT|DEVOLUCI|"
    "HASTA|CAMBIO|CADUCA|ENTRO|FINOAL|SCAD|TROCA|RUILEN|GELDIG|GILTIG|OPPETKOP|ZWROT";

// A date's three numbers in the order in which they are printed.
struct Printed {
  std::array<int, 3> numbers{};
  DateOrder order = DateOrder::kAuto;
  bool has_full_year = false;
  Span span;
  size_t row = 0;
};

int number_at(const Row& row, Span span) {
  int value = 0;
  for (const char digit : row.text(span)) value = 10 * value + (digit - '0');
  return value;
}

// The last number may run into a time whose space was lost.
Span without_time(const Row& row, Span digits, bool is_year) {
  const bool runs_on = is_one_of(row[digits.end], ":H") && is_digit(row[digits.end + 1]);
  if (!runs_on || digits.size() <= 2) return digits;
  return {digits.begin, digits.begin + (is_year && digits.size() >= 5 ? 4 : 2)};
}

std::optional<Printed> numeric_from(const Row& row, Span first) {
  const auto after_mark = [&](Span span) {
    return row.digits_from(span.end + (row[span.end + 1] == ' ' ? 2 : 1));
  };
  const char mark = row[first.end];
  const Span second = after_mark(first);
  const bool is_year_first = first.size() == 4;
  const bool is_dotted = is_one_of(mark, ".,") && is_one_of(row[second.end], ".,");
  const bool is_parted = is_one_of(mark, "/-") || (mark == kDateMark && is_year_first);
  const bool has_marks = is_dotted || (is_parted && row[second.end] == mark);
  if (!has_marks || second.size() < 1 || second.size() > 2 || first.size() == 3) {
    return std::nullopt;
  }
  const Span third = without_time(row, after_mark(second), !is_year_first);
  const bool has_third = third.size() == 2 || third.size() == (is_year_first ? 1 : 4);
  // A telephone number or a code goes on in the same way.
  const auto goes_on = [&](size_t edge, size_t beyond) {
    return row[edge] == mark && is_digit(row[beyond]);
  };
  if (!has_third || first.size() > 4 || goes_on(first.begin - 1, first.begin - 2) ||
      (goes_on(third.end, third.end + 1) && row[third.end + 3] != ':')) {
    return std::nullopt;
  }
  DateOrder order = is_dotted ? DateOrder::kDayFirst : DateOrder::kAuto;
  if (is_year_first) order = DateOrder::kYearFirst;
  return Printed{{number_at(row, first), number_at(row, second), number_at(row, third)},
                 order,
                 is_year_first || third.size() == 4,
                 {first.begin, third.end}};
}

// One letter of a whole name may be misread, as those with accents often are.
bool spells(std::string_view seen, std::string_view name) {
  if (seen.size() > name.size()) return false;
  size_t slips = 0;
  for (size_t at = 0; at < seen.size(); ++at)
    slips += (seen[at] == '0' ? 'O' : seen[at]) != name[at] ? 1 : 0;
  return slips == 0 ||
         (slips == 1 && seen.size() == name.size() && name.size() > 3 && is_capital(seen.back()));
}

// 0 unless it names just one.
int month_named(std::string_view word) {
  int found = 0;
  for (size_t month = 0; month < kMonths.size() && word.size() >= 3; ++month) {
    const auto begins = [&](std::string_view name) { return spells(word, name); };
    const std::vector<std::string_view> names = split(kMonths[month], ' ');
    if (std::ranges::count(names, word) > 0) return static_cast<int>(month) + 1;
    if (std::ranges::any_of(names, begins)) found = found == 0 ? static_cast<int>(month) + 1 : -1;
  }
  return std::max(found, 0);
}

// The longest name of a month that begins here.
std::pair<int, size_t> month_from(const Row& row, size_t at) {
  constexpr size_t kLongestName = 10;
  for (size_t length = kLongestName; length >= 3; --length) {
    if (at + length > row.text().size()) continue;
    if (const int month = month_named(row.text({at, at + length}))) return {month, at + length};
  }
  return {0, at};
}

// Past marks, and past such words as "th" and "de".
size_t skip_filler(const Row& row, size_t at) {
  for (size_t start = SIZE_MAX; start != at;) {
    start = at;
    while (is_one_of(row[at], " \t.,-/'")) ++at;
    for (const std::string_view word : split("TH ST ND RD ER OF DEL DE", ' ')) {
      if (row.text({at, at + word.size()}) != word) continue;
      // "de" also begins December.
      const bool precedes_month = month_from(row, at + word.size()).first != 0;
      if (precedes_month || month_from(row, at).first == 0) at += word.size();
    }
  }
  return at;
}

std::optional<Printed> named_from(const Row& row, size_t begin) {
  Span day = row.digits_from(begin);
  const bool is_day_first = day.size() > 0;
  const auto [month, after] = month_from(row, is_day_first ? skip_filler(row, day.end) : begin);
  if (month == 0) return std::nullopt;
  if (!is_day_first) day = row.digits_from(skip_filler(row, after));
  if (!is_day_first && day.size() > 4) day.end -= 4;  // the comma is lost
  const Span year =
      without_time(row, row.digits_from(skip_filler(row, is_day_first ? after : day.end)), true);
  if (is_day_first && day.size() == 4 && year.size() >= 1 && year.size() <= 2) {
    return Printed{{number_at(row, day), month, number_at(row, year)},
                   DateOrder::kYearFirst,
                   true,
                   {begin, year.end}};
  }
  if (day.size() < 1 || day.size() > 2 || (year.size() != 2 && year.size() != 4) ||
      (year.size() == 2 && row[year.end] == ':')) {
    return std::nullopt;
  }
  // "1 Mayo 10.50" and "2 Mars 45 g 3.00" are items.
  if (year.size() == 2 && !amounts_in(row, {}).empty()) return std::nullopt;
  return Printed{{number_at(row, day), month, number_at(row, year)},
                 DateOrder::kDayFirst,
                 year.size() == 4,
                 {begin, year.end}};
}

std::optional<std::string> in_order(const Printed& printed, DateOrder order) {
  auto [day, month, year] = printed.numbers;
  if (order == DateOrder::kMonthFirst) std::swap(day, month);
  if (order == DateOrder::kYearFirst) std::swap(day, year);
  if (year < 100) year += year < 80 ? 2000 : 1900;
  if (year < 1970 || year > 2099 || day > 31 || month > 12) return std::nullopt;
  if (!(std::chrono::year(year) / month / day).ok()) return std::nullopt;
  return fmt::format("{:04}-{:02}-{:02}", year, month, day);
}

// The order that its own numbers leave.
DateOrder forced_order(const Printed& printed) {
  const auto by_day = in_order(printed, DateOrder::kDayFirst);
  const auto by_month = in_order(printed, DateOrder::kMonthFirst);
  if (by_day.has_value() == by_month.has_value()) return DateOrder::kAuto;
  return by_day ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
}

bool is_possible(const Printed& printed) {
  if (printed.order != DateOrder::kAuto) return in_order(printed, printed.order).has_value();
  return in_order(printed, DateOrder::kDayFirst) || in_order(printed, DateOrder::kMonthFirst);
}

std::vector<Printed> dates_in(std::span<const Row> rows) {
  std::vector<Printed> dates;
  for (size_t index = 0; index < rows.size(); ++index) {
    const Row& row = rows[index];
    for (size_t at = 0; at < row.text().size(); ++at) {
      if (is_digit(row[at]) ? is_digit(row[at - 1]) : !is_capital(row[at])) continue;
      std::optional<Printed> printed = named_from(row, at);
      if (!printed && is_digit(row[at])) printed = numeric_from(row, row.digits_from(at));
      if (!printed || !is_possible(*printed)) continue;
      printed->row = index;
      dates.push_back(*printed);
      at = printed->span.end - 1;
    }
  }
  return dates;
}

bool has_time(const Row& row) {
  for (size_t at = 1; at < row.text().size(); ++at) {
    if (is_one_of(row[at], ":H") && is_digit(row[at - 1]) && row.digits_from(at + 1).size() == 2) {
      return true;
    }
  }
  return false;
}

// As in "due 04/25/31" or "by 25 April", but not in "Served by Ann 03/04/31".
bool follows_deadline(const Row& row, size_t begin) {
  const auto next = std::ranges::lower_bound(row.words(), begin, {}, &Span::begin);
  const std::string_view word = next != row.words().begin() ? row.text(next[-1]) : "";
  return word == "BY" || word == "DUE";
}

// How much it looks like the day of the purchase.
int merit_of(const Printed& printed, std::span<const Row> rows) {
  const Row& row = rows[printed.row];
  // A sentence about another day may end on the next line.
  const bool ends_sentence = printed.span.size() + 3 >= row.text().size() && printed.row > 0 &&
                             dates_in(rows.subspan(printed.row - 1, 1)).empty();
  const bool is_other_day = row.mentions(kOtherDays) || row.has_word("BIS EXP DOB") ||
                            follows_deadline(row, printed.span.begin) ||
                            (ends_sentence && rows[printed.row - 1].mentions(kOtherDays));
  const bool has_time_near =
      has_time(row) || (printed.row + 1 < rows.size() && has_time(rows[printed.row + 1]));
  if (is_other_day && !has_time(row)) return -1;
  return (has_time_near ? 2 : 0) + (row.mentions("DATE|DATUM|FECHA|DATA|DATO") ? 2 : 0) +
         (printed.has_full_year ? 1 : 0);
}

}  // namespace

std::optional<Field<std::string>> find_date(std::span<const Row> rows, DateOrder usual) {
  const std::vector<Printed> dates = dates_in(rows);
  const auto best = std::ranges::max_element(
      dates, {}, [&](const Printed& date) { return merit_of(date, rows); });
  if (best == dates.end() || merit_of(*best, rows) < 0) return std::nullopt;

  DateOrder order = best->order;
  if (usual == DateOrder::kYearFirst && order == DateOrder::kAuto && !best->has_full_year)
    order = usual;
  if (order == DateOrder::kAuto) order = forced_order(*best);
  if (order == DateOrder::kAuto && usual != DateOrder::kYearFirst) order = usual;
  // Another date in the same form may have a day above twelve.
  for (const Printed& other : dates) {
    if (order == DateOrder::kAuto && other.order == DateOrder::kAuto) order = forced_order(other);
  }
  if (order == DateOrder::kAuto && best->numbers[0] != best->numbers[1]) return std::nullopt;
  const std::optional<std::string> date = in_order(*best, order);
  if (!date) return std::nullopt;
  return {{*date, rows[best->row].excerpt(best->span)}};
}

}  // namespace linnet::vision
