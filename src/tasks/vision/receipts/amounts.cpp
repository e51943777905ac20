#include "tasks/vision/receipts/amounts.h"

#include <algorithm>

namespace linnet::vision {
namespace {

constexpr size_t kMaxDigits = 13;

// Groups of digits with single marks between them.
struct Number {
  std::vector<Span> groups;
  std::string marks;

  Span span() const { return {groups.front().begin, groups.back().end}; }
};

// Adds the next group, if the number has one.
bool extend(const Row& row, Number& number, bool groups_by_spaces) {
  const Span last = number.groups.back();
  const char first = row[last.end];
  const char second = row[last.end + 1];
  // A recogniser may see a space beside a mark, which is narrow.
  const bool is_spaced =
      (is_one_of(first, ".,") && second == ' ') || (first == ' ' && is_one_of(second, ".,"));
  const char mark = is_spaced && first == ' ' ? second : first;
  const Span next = row.digits_from(last.end + (is_spaced ? 2 : 1));
  const bool has_fraction = number.groups.size() > 1 && last.size() != 3;

  bool goes_on = is_one_of(mark, ".,':/") && next.size() > 0;
  if (is_spaced) goes_on = !has_fraction && (next.size() == 2 || next.size() == 3);
  if (mark == ' ') {
    const bool has_only_spaces = number.marks.find_first_not_of(' ') == std::string::npos;
    goes_on = groups_by_spaces && has_only_spaces && last.size() <= 3 && next.size() == 3;
  }
  if (!goes_on) return false;
  number.marks += mark;
  number.groups.push_back(next);
  return true;
}

Number number_from(const Row& row, size_t begin, bool groups_by_spaces = true) {
  Number number = {{row.digits_from(begin)}};
  while (extend(row, number, groups_by_spaces)) continue;
  return number;
}

int64_t value_of(const Row& row, Span span) {
  int64_t value = 0;
  for (const char c : row.text(span)) value = is_digit(c) ? 10 * value + (c - '0') : value;
  return value;
}

bool could_be_time(const Row& row, const Number& number) {
  return number.marks == "." && number.groups[0].size() <= 2 && number.groups[1].size() == 2 &&
         value_of(row, number.groups[0]) <= 24 && value_of(row, number.groups[1]) < 60;
}

bool could_be_date(const Number& number) {
  return (number.marks == ".." || number.marks == "//") && number.groups[1].size() <= 2;
}

// Where the times end that begin with this number, as "8.00-20.00" or "04.03.31 12.30" does.
std::optional<size_t> end_of_times(const Row& row, const Number& number) {
  size_t next = row.skip_blanks(number.span().end);
  if (could_be_time(row, number) && row[next] == '-') {
    // In "4.00 -1.00" it is a minus.
    if (is_blank(row[next - 1]) != is_blank(row[next + 1])) return std::nullopt;
    next = row.skip_blanks(next + 1);
  } else if (!could_be_date(number)) {
    return std::nullopt;
  }
  const Number later = number_from(row, next);
  return could_be_time(row, later) ? std::optional(later.span().end) : std::nullopt;
}

// A whole number that is no sum of money.
bool is_code(const Row& row, const Number& number) {
  const Span span = number.span();
  const std::string_view before = row.text({0, row.skip_blanks_back(span.begin)});
  return row[span.begin] == '0' || (number.marks.empty() && span.size() > 6) ||
         is_one_of(row[span.begin - 1], "#*") || before.ends_with("NO.") ||
         (row[span.begin - 1] == '-' && is_digit(row[span.begin - 2]));
}

std::optional<Amount> as_amount(const Row& row, const Number& number, bool is_whole) {
  const Span span = number.span();
  const bool has_fraction = !number.marks.empty() && number.groups.back().size() == 2 &&
                            is_one_of(number.marks.back(), ".,");
  const size_t whole_groups = number.groups.size() - (has_fraction ? 1 : 0);
  // India groups by two, before the last three.
  for (size_t index = 1; index < whole_groups; ++index) {
    const size_t digits = number.groups[index].size();
    const bool is_group = digits == 3 || (digits == 2 && index + 1 < whole_groups);
    if (!is_group || number.groups[0].size() > 3 || is_one_of(number.marks[index - 1], ":/")) {
      return std::nullopt;
    }
  }
  const bool is_dashed = is_one_of(row[span.end], ".,") && row[span.end + 1] == '-';  // 12,-
  if (span.size() > kMaxDigits || row[row.skip_blanks(span.end)] == '%') return std::nullopt;
  if (!has_fraction && !is_dashed && (!is_whole || is_code(row, number))) return std::nullopt;
  return Amount{value_of(row, span) * (has_fraction ? 1 : 100),
                {span.begin, span.end + (is_dashed ? 2 : 0)},
                has_fraction ? number.marks.back() : '\0'};
}

void take_sign(const Row& row, Amount& amount) {
  size_t before = amount.span.begin;
  if (is_currency_sign(row[row.skip_blanks_back(before) - 1]))
    before = row.skip_blanks_back(before) - 1;
  if (row[before - 1] == ' ' && row[before - 2] == '-' && row[before - 3] == '\t') --before;
  const bool is_bracketed = row[before - 1] == '(' && row[amount.span.end] == ')';
  if (is_bracketed || (row[before - 1] == '-' && row[before - 2] != '-')) {
    amount.span = {before - 1, amount.span.end + (is_bracketed ? 1 : 0)};
    amount.value = -amount.value;
  } else if (row[amount.span.end] == '-' && !is_digit(row[amount.span.end + 1])) {
    ++amount.span.end;
    amount.value = -amount.value;
  }
}

// With up to three decimals, and no groups.
std::optional<double> decimal_ending_at(const Row& row, size_t end, size_t& begin) {
  for (begin = end; is_digit(row[begin - 1]);) --begin;
  if (begin == end || end - begin > 4) return std::nullopt;
  auto value = static_cast<double>(value_of(row, {begin, end}));
  if (!is_one_of(row[begin - 1], ".,") || !is_digit(row[begin - 2])) return value;
  for (size_t digit = begin; digit < end; ++digit) value /= 10;
  const size_t mark = --begin;
  while (is_digit(row[begin - 1]) && mark - begin < 4) --begin;
  return value + static_cast<double>(value_of(row, {begin, mark}));
}

}  // namespace

std::vector<Amount> amounts_in(const Row& row, Notation notation) {
  std::vector<Amount> amounts;
  for (size_t at = 0; at < row.text().size(); ++at) {
    if (!is_digit(row[at])) continue;
    const Number number = number_from(row, at, notation.groups_by_spaces);
    const std::optional<size_t> after_times = end_of_times(row, number);
    at = after_times.value_or(number.span().end);
    if (after_times) continue;
    std::optional<Amount> amount = as_amount(row, number, notation.is_whole);
    if (!amount) continue;
    take_sign(row, *amount);
    amounts.push_back(*amount);
  }
  return amounts;
}

bool ends_row(const Row& row, const Amount& amount) {
  constexpr ptrdiff_t kMostLetters = 4;
  const std::string_view rest = row.text({amount.span.end, row.text().size()});
  return std::ranges::count_if(rest, is_capital) <= kMostLetters &&
         std::ranges::count_if(rest, is_digit) <= 2 && rest.find('/') == std::string_view::npos;
}

std::optional<Multiple> multiple_in(const Row& row, const std::vector<Amount>& amounts) {
  for (size_t at = 1; at < row.text().size(); ++at) {
    if (!is_one_of(row[at], "X@*")) continue;
    size_t end = row.skip_blanks_back(at);
    for (const std::string_view unit : split("KG LBS LB LTR GAL STK ST PCS PZ UD EA L G", ' ')) {
      if (row.text({0, end}).ends_with(unit)) end = row.skip_blanks_back(end - unit.size());
    }
    Multiple multiple;
    const std::optional<double> quantity = decimal_ending_at(row, end, multiple.span.begin);
    if (!quantity || *quantity == 0) continue;
    multiple.quantity = *quantity;
    multiple.span.end = at + 1;
    size_t next = row.skip_blanks(at + 1);
    if (is_currency_sign(row[next])) next = row.skip_blanks(next + 1);
    const auto price =
        std::ranges::find(amounts, next, [](const Amount& amount) { return amount.span.begin; });
    if (price != amounts.end()) multiple.price = *price;
    const Span printed = is_digit(row[next]) ? number_from(row, next).span() : Span();
    const bool has_price =
        price != amounts.end() || row.text(printed).find_first_of(".,") != std::string_view::npos;
    if (has_price) multiple.span.end = printed.end;
    // Elsewhere it is part of a name, as in "Cola 6x330ml".
    if (has_price || (multiple.span.begin == 0 && !is_digit(row[at + 1]))) return multiple;
  }
  return std::nullopt;
}

std::optional<double> percentage_in(const Row& row) {
  const size_t sign = row.text().find('%');
  size_t begin = 0;
  if (sign == std::string::npos) return std::nullopt;
  return decimal_ending_at(row, row.skip_blanks_back(sign), begin);
}

}  // namespace linnet::vision
