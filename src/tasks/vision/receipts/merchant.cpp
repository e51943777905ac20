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
  constexpr std::string_view kDecoration = " \t*=-~#:.";
  while (name.size() > 0 && is_one_of(row[name.begin], kDecoration)) ++name.begin;
  while (name.size() > 0 && is_one_of(row[name.end - 1], kDecoration.substr(0, 7))) --name.end;
  return name;
}

bool could_be_name(const Row& row, Span name) {
  const std::string_view text = row.text(name);
  const auto letters =
      std::ranges::count_if(text, [](char c) { return is_capital(c) || c == kOtherLetter; });
  const auto digits = std::ranges::count_if(text, is_digit);
  return letters >= 2 && digits <= 3 && digits < letters && !text.ends_with(':') &&
         (row.mentions(kGreetings) || !row.mentions(kNotNames));
}

}  // namespace

// It is usually the first line that could be a name, unless a later one is clearly larger.
std::optional<Field<std::string>> find_merchant(std::span<const Row> heading) {
  constexpr size_t kMostRows = 5;
  constexpr float kClearlyLarger = 1.3F;
  const Row* best = nullptr;
  for (const Row& row : heading.first(std::min(heading.size(), kMostRows))) {
    if (!could_be_name(row, name_in(row))) continue;
    if (best == nullptr || row.height() > kClearlyLarger * best->height()) best = &row;
  }
  if (best == nullptr) return std::nullopt;
  const Excerpt source = best->excerpt(name_in(*best));
  return {{source.text, source}};
}

}  // namespace linnet::vision
