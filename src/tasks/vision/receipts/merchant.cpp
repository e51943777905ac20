#include "tasks/vision/receipts/merchant.h"

#include <algorithm>

namespace linnet::vision {
namespace {

constexpr std::string_view kGreetings =
    "WELCOMETO|WILLKOMMENBEI|WILLKOMMENIM|BIENVENUECHEZ|BIENVENIDOSA|BIENVENIDOA|BENVENUTIDA|"
    "WELKOMBIJ|THANKYOUFORSHOPPINGAT";
constexpr std::string_view kNotNames =
    "RECEIPT|INVOICE|CUSTOMERCOPY|DUPLICATE|WELCOME|THANK|WWW.|.COM|@|KASSENBON|BELEG|QUITTUNG|"
    "RECHNUNG|WILLKOMMEN|TICKET|FACTURE|BIENVENU|FACTURA|BIENVENID|DOCUMENTO|SCONTRINO|BENVENUT|"
    "CUPOM|KASSABON|WELKOM|KVITTO|PARAGON|CASHIER|SERVER";
constexpr std::string_view kNumbered = "TABLE TISCH MESA TAVOLO ORDER CHECK GUESTS TEL PHONE DATE";
constexpr std::string_view kHeadings = "QTY DESCRIPTION";
constexpr std::string_view kStreetsFirst = "RUE AVENUE BD VIA VIALE PIAZZA CALLE AVDA RUA";
constexpr std::string_view kStreetsLast = "STREET ST ROAD RD AVENUE AVE BLVD LANE DRIVE";

bool has_digits(const Row& row) { return std::ranges::any_of(row.text(), is_digit); }

// As "12 High Street" and "Via Roma 5" are, but not "42nd Street Deli".
bool is_address(const Row& row) {
  if (row.words().empty() || !has_digits(row)) return false;
  const std::string_view first = row.text(row.words().front());
  const std::string_view last = row.text(row.words().back());
  const bool is_ordinal = is_digit(row[row.words().back().begin - 1]);  // "Bar 1st"
  return (row.words().size() > 1 && std::ranges::count(split(kStreetsFirst, ' '), first) > 0) ||
         (!is_ordinal && std::ranges::count(split(kStreetsLast, ' '), last) > 0) ||
         last.ends_with("STR") || last.ends_with("STRASSE");
}

// What follows any greeting, without decoration.
Span name_in(const Row& row) {
  Span name = row.whole();
  for (const std::string_view greeting : split(kGreetings, '|')) {
    size_t at = row.words().empty() ? 0 : row.words().front().begin;
    const auto is_next = [&](char letter) {
      at = row.skip_blanks(at) + 1;
      return row[at - 1] == letter;
    };
    if (std::ranges::all_of(greeting, is_next)) name.begin = std::max(name.begin, at);
  }
  constexpr std::string_view kDecoration = " \t*=-~#";
  const auto is_lead = [&](char c) { return is_one_of(c, kDecoration) || is_one_of(c, ":."); };
  while (name.size() > 0 && is_lead(row[name.begin])) ++name.begin;
  while (name.size() > 0 && is_one_of(row[name.end - 1], kDecoration)) --name.end;
  return name;
}

bool could_be_name(const Row& row, Span name) {
  const std::string_view text = row.text(name);
  const auto letters =
      std::ranges::count_if(text, [](char c) { return is_capital(c) || c == kOtherLetter; });
  const auto digits = std::ranges::count_if(text, is_digit);
  if (row.has_word(kHeadings) || (digits > 0 && row.has_word(kNumbered))) return false;
  return letters >= 2 && digits <= 3 && digits < letters && !text.ends_with(':') &&
         (row.mentions(kGreetings) || !row.mentions(kNotNames));
}

}  // namespace

// It is usually the first line that could be a name, unless a later one is clearly larger. One
// below the address must be larger than that, or it could be the town.
std::optional<Field<std::string>> find_merchant(std::span<const Row> heading) {
  constexpr size_t kMostRows = 5;
  constexpr float kClearlyLarger = 1.3F;
  const Row* best = nullptr;
  float least_height = 0;
  for (const Row& row : heading.first(std::min(heading.size(), kMostRows))) {
    if (row.height() <= least_height) continue;
    if (!is_address(row)) {
      if (!could_be_name(row, name_in(row))) continue;
      best = &row;
    }
    least_height = kClearlyLarger * row.height();
  }
  if (best == nullptr) return std::nullopt;
  const Excerpt source = best->excerpt(name_in(*best));
  return {{source.text, source}};
}

}  // namespace linnet::vision
