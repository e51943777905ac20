#include "tasks/vision/receipts/origin.h"

#include <algorithm>
#include <array>
#include <map>

namespace linnet::vision {
namespace {

constexpr float kInferred = 0.7F;  // what remains of the confidence in a currency that is not named

struct Country {
  std::string_view currency;
  std::string_view sign;     // if that alone could be another's
  std::string_view words;    // each counts only if it stands alone
  std::string_view phrases;  // each counts anywhere
};

// The first is the only one that puts the month first. The last stands for the rest of the world.
constexpr auto kCountries = std::to_array<Country>({
    {"USD", "$", "USA", "SALESTAX|STATETAX"},
    {"CAD", "$", "HST PST QST TPS TVQ CANADA", "INTERAC"},
    {"NZD", "$", "NZ", "NEWZEALAND|.CO.NZ"},
    {"SGD", "$", "PTE", "SINGAPORE"},
    {"HKD", "$", "KOWLOON", "HONGKONG|.COM.HK"},
    {"AUD", "$", "ABN NSW QLD VIC", "AUSTRALIA|EFTPOS|.COM.AU"},
    {"MXN", "$", "RFC CDMX MEXICO", ".COM.MX"},
    {"BRL", "RS", "CNPJ CPF", "CUPOMFISCAL"},  // R$, misread
    {"INR", "RS", "CGST SGST", "GSTIN"},
    {"SEK", "KR", "KVITTO SUMMA", "ATTBETALA|TACKFOR|VALKOMMEN"},
    {"NOK", "KR", "MVA", "TAKKFOR"},
    {"DKK", "KR", "CVR", "TAKFOR|HERAF"},
    {"", "",
     "VAT GST MWST UST TVA IVA BTW MOMS PTU DPH LTD GMBH SARL SRL SUMME TOTALE TOTAAL DATUM FECHA "
     "DATA DANKE MERCI GRACIAS GRAZIE OBRIGADO",
     ".CO.UK|VATNO|VATREG"},
});

constexpr std::string_view kCodes =
    "USD EUR GBP CHF CAD AUD NZD SEK NOK DKK PLN CZK HUF BRL MXN ARS CLP COP INR JPY CNY KRW "
    "SGD HKD MYR IDR THB ZAR AED RON TRY";

// These are words too, so they count only in the total's row.
constexpr std::string_view kDoubtfulCodes = "COP RON TRY";

constexpr std::string_view kYenOrYuan = {&kYen, 1};

// Each counts only beside a number.
constexpr auto kSigns = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"\x01", "EUR"}, {"EURO", "EUR"}, {"\x02", "GBP"}, {kYenOrYuan, ""}, {"\x04", "INR"},
     {"R$", "BRL"},   {"US$", "USD"},  {"C$", "CAD"},   {"A$", "AUD"},    {"NZ$", "NZD"},
     {"S$", "SGD"},   {"HK$", "HKD"},  {"ZL", "PLN"},   {"KC", "CZK"},    {"RS", ""},
     {"RM", "MYR"},   {"RP", "IDR"},   {"FR", "CHF"},   {"KR", ""},       {"$", ""}});

// As in "Austin, TX 78701" or "(512) 555-0100".
bool has_us_address(const Row& row) {
  constexpr std::string_view kStates =
      "AL AK AZ AR CA CO CT DC DE FL GA HI ID IL IN IA KS KY LA ME MD MA MI MN MS MO MT NE NV "
      "NH NJ NM NY NC ND OH OK OR PA RI SC SD TN TX UT VT VA WA WV WI WY";
  const std::vector<std::string_view> states = split(kStates, ' ');
  return std::ranges::any_of(row.words(), [&](Span word) {
    const Span code = row.digits_from(row.skip_blanks(word.end));
    const bool ends = code.end == row.text().size() || row[code.end] == '-';
    return word.begin > 0 && word.size() >= 2 && code.size() == 5 && ends &&
           (word.size() == 2 || word.end < code.begin || !is_digit(row[word.begin - 1])) &&
           (word.size() == 2 || row.words().size() <= 2) &&
           std::ranges::count(states, row.text({word.end - 2, word.end})) > 0;
  });
}

bool has_us_telephone(const Row& row) {
  for (size_t at = 0; at < row.text().size(); ++at) {
    const Span exchange = row.digits_from(at + 1);
    const bool follows_area = is_one_of(row[at], ")-") || (row[at] == ' ' && row[at - 1] == ')');
    if (follows_area && exchange.size() == 3 && row[exchange.end] == '-' &&
        row.digits_from(exchange.end + 1).size() == 4) {
      return true;
    }
  }
  return false;
}

bool shows(std::span<const Row> rows, const Country& country) {
  return std::ranges::any_of(rows, [&](const Row& row) {
    return row.mentions(country.phrases) || row.has_word(country.words);
  });
}

// A country that has this sign, or any if that is empty.
const Country* country_of(std::span<const Row> rows, std::string_view sign) {
  const bool may_be_us = sign.empty() || sign == "$";
  if (may_be_us && std::ranges::any_of(rows, has_us_address)) return kCountries.data();
  for (const Country& country : kCountries) {
    if ((sign.empty() || country.sign == sign) && shows(rows, country)) return &country;
  }
  // Canada's numbers look the same, but its taxes would have shown.
  const bool is_elsewhere = shows(rows, kCountries.back());
  return may_be_us && !is_elsewhere && std::ranges::any_of(rows, has_us_telephone)
             ? kCountries.data()
             : nullptr;
}

bool is_beside_number(const Row& row, Span span) {
  const size_t after = row.skip_blanks(span.end + (row[span.end] == '.' ? 1 : 0));
  const bool stands_alone = !(is_capital(row[span.begin]) && is_capital(row[span.begin - 1])) &&
                            !(is_capital(row[span.end - 1]) && is_capital(row[span.end]));
  return stands_alone &&
         (is_digit(row[after]) || is_digit(row[row.skip_blanks_back(span.begin) - 1]));
}

struct Mention {
  int weight = 0;
  Excerpt first;
};

// By code, or by a sign that several currencies have.
std::map<std::string_view, Mention> mentions_in(std::span<const Row> rows) {
  constexpr int kCodeWeight = 50;  // a sign has 2, and one made of letters 1
  std::map<std::string_view, Mention> mentions;
  const auto note = [&](std::string_view key, int weight, const Row& row, Span span) {
    mentions.try_emplace(key, Mention{0, row.excerpt(span)}).first->second.weight += weight;
  };
  const std::vector<std::string_view> codes = split(kCodes, ' ');
  for (const Row& row : rows) {
    for (const Span word : row.words()) {
      // The space after "TOTAL" may be lost.
      const Span tail = {word.end - std::min<size_t>(word.size(), 3), word.end};
      const std::string_view head = row.text({word.begin, tail.begin});
      const auto code = std::ranges::find(codes, row.text(tail));
      if (code == codes.end()) continue;
      if (kDoubtfulCodes.find(*code) != std::string_view::npos && !row.mentions("TOTAL")) continue;
      if (head.empty() || head.starts_with("TOT") || head.starts_with("SUM")) {
        note(*code, kCodeWeight, row, tail);
      }
    }
    for (size_t at = 0; at < row.text().size(); ++at) {
      for (const auto& [sign, code] : kSigns) {
        const Span span = {at, at + sign.size()};
        if (row.text(span) != sign || !is_beside_number(row, span)) continue;
        note(code.empty() ? sign : code, is_capital(sign.back()) ? 1 : 2, row, span);
        at = span.end - 1;
        break;
      }
    }
  }
  return mentions;
}

// As in "Leeds LS1 4DY".
bool has_uk_postcode(const Row& row) {
  const std::string& text = row.text();
  const size_t last = text.size() - 3;
  if (text.size() < 6 || !is_digit(row[last]) || !is_capital(row[last + 1]) ||
      !is_capital(row[last + 2]))
    return false;
  const size_t end = row.skip_blanks_back(last);
  const size_t begin = text.find_last_of(" \t,", end - 1) + 1;
  const std::string_view area = row.text({begin, end});
  return end < last && area.size() >= 2 && area.size() <= 4 && is_capital(area[0]) &&
         (is_digit(area[1]) || (area.size() > 2 && is_digit(area[2])));
}

// Some recognisers have no euro sign, and miss the pound's. A tax number still shows the country.
std::optional<Field<std::string>> currency_of_seller(std::span<const Row> rows) {
  constexpr std::string_view kEuroNumbers =
      "UST-ID|USTID|UST.-ID|STEUERNR|ST.-NR|SIRET|P.IVA|PARTITAIVA";
  const bool has_vat =
      std::ranges::any_of(rows, [](const Row& row) { return row.has_word("VAT"); });
  for (const Row& row : rows) {
    const bool is_british = has_vat && (row.has_word("GB") || has_uk_postcode(row));
    const bool has_euros = row.mentions(kEuroNumbers) || row.has_word("CIF KVK ATU");
    if (!is_british && !has_euros) continue;
    Excerpt source = row.excerpt(row.whole());
    source.confidence *= kInferred;
    return {{is_british ? "GBP" : "EUR", source}};
  }
  return std::nullopt;
}

std::optional<Field<std::string>> currency_in(std::span<const Row> rows, char decimal_mark) {
  const std::map<std::string_view, Mention> mentions = mentions_in(rows);
  const auto best =
      std::ranges::max_element(mentions, {}, [](const auto& entry) { return entry.second.weight; });
  if (best == mentions.end()) return std::nullopt;
  // Two letters beside one number could be anything.
  if (best->first.size() == 3 && best->second.weight < 2) return std::nullopt;
  if (best->first.size() == 3) return {{std::string(best->first), best->second.first}};
  if (best->first == kYenOrYuan) {
    // Only the yuan has hundredths. Among Latin letters alone, it may be a misread pound sign.
    if (decimal_mark == 0) return {{"JPY", best->second.first}};
    const auto has_han = [](const Row& row) { return row.other_letters().size() > 1; };
    if (std::ranges::none_of(rows, has_han)) return std::nullopt;
    return {{"CNY", best->second.first}};
  }
  const Country* country = country_of(rows, best->first);
  if (country != nullptr) return {{std::string(country->currency), best->second.first}};
  // Dollars with cents after a point, and nothing foreign, are nearly always those of the US.
  if (best->first != "$" || decimal_mark != '.' || shows(rows, kCountries.back()))
    return std::nullopt;
  Excerpt source = best->second.first;
  source.confidence *= kInferred;
  return {{"USD", source}};
}

}  // namespace

Origin Origin::of(std::span<const Row> rows, char decimal_mark) {
  Origin origin = {currency_in(rows, decimal_mark)};
  if (!origin.currency) origin.currency = currency_of_seller(rows);
  const Country* country = country_of(rows, "");
  const std::string currency = origin.currency ? origin.currency->value : "";
  if (decimal_mark == ',') {
    origin.date_order = DateOrder::kDayFirst;
  } else if (currency == "USD" || country == kCountries.data()) {
    origin.date_order = DateOrder::kMonthFirst;
  } else if (currency == "JPY" || currency == "CNY" || currency == "KRW") {
    origin.date_order = DateOrder::kYearFirst;
  } else if (country != nullptr ? country->currency != "CAD"
                                : !currency.empty() && currency != "CAD") {
    origin.date_order = DateOrder::kDayFirst;  // Canada has every order
  }
  return origin;
}

}  // namespace linnet::vision
