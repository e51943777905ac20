#include "tasks/vision/receipts/captions.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <optional>

namespace linnet::vision {
namespace {

enum Meaning : uint8_t {
  kFiller,
  kSum,
  kDue,
  kPartial,
  kWithout,
  kWith,
  kContains,
  kTax,
  kLess,
  kExtra,
  kPaid,
  kBack,
  kAside,
  kCount,
  kPrice,
  kMeanings
};

// English, German, French, Spanish, Italian, Portuguese, Dutch, the Nordic languages, Polish and
// Czech. Spaces are often lost, so phrases have none.
constexpr auto kWords = std::to_array<std::pair<Meaning, std::string_view>>({
    {kFiller,
     "EUR EURO EUROS USD GBP CHF CAD AUD NZD SEK NOK DKK PLN CZK BRL MXN INR JPY ZAR KR RS ZL "
     "KC FR A B R S E DE DU DA DO EN IN OF ON TO AT DI LA LE IL AV SALES SALE STATE CITY "
     "COUNTY LOCAL RATE ORDER CHECK BILL YOUR YOU THE PURCHASE TRANSACTION INVOICE TODAY FUEL "
     "MIT PER PAR POR MED AMOUNT AMT BETRAG MONTANT IMPORTE IMPORTO VALOR BEDRAG BELOPP SATZ "
     "TAUX TIPO US TAKE OUT AWAY DINE EAT"},
    {kSum,
     "TOTAL TOTALE TOTAAL TOTALT TOT SUMME GESAMT GESAMTBETRAG ENDSUMME SUMA SUMMA SUM RAZEM "
     "CELKEM YHTEENSA IALT BALANCE BRUTTO GROSS RECHNUNGSBETRAG ENDBETRAG TOPLAM"},
    {kDue,
     "DUE GRAND PAYABLE TOPAY ZUZAHLEN ZAHLBETRAG APAYER AREGLER APAGAR DAPAGARE COMPLESSIVO "
     "TEBETALEN ATTBETALA ABETALE ATBETALE DOZAPLATY KUHRADE TTC MONTANTDU"},
    {kPartial,
     "SUBTOTAL SUB SOUSTOTAL ZWISCHENSUMME SUBTOTALE SUBTOTAAL DELSUMMA PARCIAL MERCHANDISE "
     "MEZISOUCET ZWISCHENTOTAL PODSUMA"},
    {kWithout,
     "NET NETTO NETO HT EXCL EXCLUDING EXKL EX BEFORE PRETAX BASE IMPONIBLE IMPONIBILE TAXABLE "
     "VATABLE SPRZEDAZ OPODATKOWANA ZAKLAD OHNE"},
    {kWith, "INCL INC INKL INCLUDING INCLUIDO INCLUSA WITH AFTER"},
    {kContains,
     "INCLUDES INCLUDED DONT DICUI DAVON ENTHALTEN ENTHALTENE ENTH VARAV HERAV HERAF WAARVAN"},
    {kTax,
     "TAX TAXES TAXE VAT GST HST PST QST TPS TVQ CGST SGST MWST UST STEUER MEHRWERTSTEUER TVA "
     "IVA BTW MOMS MVA ALV PTU DPH KDV ICMS TRIBUTOS IMPOSTOS IMPUESTO IMPUESTOS CUOTA TOPKDV"},
    {kLess,
     "DISCOUNT DISC COUPON PROMO PROMOTION VOUCHER RABATT RABAT NACHLASS REMISE REDUCTION "
     "DESCUENTO DTO SCONTO DESCONTO KORTING SLEVA"},
    {kExtra,
     "TIP GRATUITY SERVICE SERVICECHARGE TRINKGELD POURBOIRE PROPINA SERVIZIO SERVICO SERVICIO "
     "MANCIA NAPIWEK GORJETA FOOI DRICKS ROUNDING ROUNDOFF RUNDUNG ARRONDI AFRONDING "
     "AVRUNDNING SURCHARGE DELIVERY SHIPPING"},
    {kPaid,
     "CASH CARD CREDIT DEBIT VISA MASTERCARD MAESTRO AMEX EFTPOS INTERAC CONTACTLESS PAID "
     "PAYMENT TENDER TEND TENDERED RECEIVED BAR GEGEBEN GEG KARTE KARTENZAHLUNG GIROCARD EC "
     "ZAHLUNG BEZAHLT ESPECES CARTE BANCAIRE CB RECU PAIEMENT EFECTIVO TARJETA ENTREGADO PAGO "
     "PAGADO CONTANTI CONTANTE CARTA BANCOMAT PAGAMENTO PAGATO ELETTRONICO DINHEIRO CARTAO "
     "CREDITO DEBITO PIX CONTANT PIN PINNEN BETAALD KONTANT KORT BANKKORT GOTOWKA KARTA "
     "HOTOVOST TWINT UPI"},
    {kBack,
     "CHANGE CASHBACK RUCKGELD RUECKGELD WECHSELGELD ZURUCK RENDU MONNAIE CAMBIO VUELTO RESTO "
     "TROCO RETOURGELD WISSELGELD TERUG VAXEL TILLBAKA TILBAKE RESZTA VRACENO"},
    {kAside,
     "SAVED SAVING SAVINGS POINTS POINT REWARDS LOYALTY SUGGESTED REMAINING PREVIOUS GIFT "
     "GESPART ERSPARNIS PUNKTE ECONOMIE ECONOMIES AHORRO PUNTOS RISPARMIO PUNTI VOORDEEL"},
    {kCount,
     "ITEMS ITEM QTY QUANTITY SOLD NUMBER ARTIKEL POSTEN ARTICLES ARTICULOS ARTICOLI PEZZI "
     "ITENS LITRES LITERS GALLONS VOLUME"},
    {kPrice, "PRICE PREIS PRIX PRECIO PREZZO"},
});

// Chinese and Japanese. Each begins a caption, and the first that fits counts.
constexpr auto kHanCaptions = std::to_array<std::pair<std::u32string_view, Role>>({
    {U"合计数量", Role::kRemark}, {U"合計点数", Role::kRemark}, {U"小计", Role::kSubtotal},
    {U"小計", Role::kSubtotal},   {U"合计", Role::kTotal},      {U"合計", Role::kTotal},
    {U"总计", Role::kTotal},      {U"總計", Role::kTotal},      {U"总金额", Role::kTotal},
    {U"应付", Role::kFinalTotal}, {U"应收", Role::kFinalTotal}, {U"税额", Role::kTax},
    {U"消費税", Role::kTax},      {U"内消費税", Role::kTax},    {U"优惠", Role::kDiscount},
    {U"値引", Role::kDiscount},   {U"实付", Role::kPayment},    {U"实收", Role::kPayment},
    {U"现金", Role::kPayment},    {U"現金", Role::kPayment},    {U"お預", Role::kPayment},
    {U"找零", Role::kChange},     {U"お釣", Role::kChange},
});

struct Word {
  std::string_view text;
  Meaning meaning;
};

const std::vector<Word>& vocabulary() {
  static const std::vector<Word> words = [] {
    std::vector<Word> all;
    for (const auto& [meaning, list] : kWords) {
      for (const std::string_view text : split(list, ' ')) all.push_back({text, meaning});
    }
    return all;
  }();
  return words;
}

// With one letter changed, lost or added.
bool is_near(std::string_view a, std::string_view b) {
  const auto [in_a, in_b] = std::ranges::mismatch(a, b);
  const std::string_view rest_a(in_a, a.end());
  const std::string_view rest_b(in_b, b.end());
  return rest_a.substr(a.size() >= b.size() && !rest_a.empty() ? 1 : 0) ==
         rest_b.substr(b.size() >= a.size() && !rest_b.empty() ? 1 : 0);
}

// The known words that explain the most of a row's letters.
struct Reading {
  double score = 0;
  size_t explained = 0;
  std::bitset<kMeanings> meanings;
  Meaning first = kFiller;  // of those that mean something
  bool is_exact = true;     // each stands alone, and is spelled right
};

// How many letters of a word are surely there. `breaks` counts the ends of `seen` that are also
// those of a printed word, since a short word turns up within others by chance.
std::optional<double> worth_of(std::string_view seen, std::string_view word, int breaks) {
  const size_t size = word.size();
  if (seen == word) {
    const bool stands_out = size > 4 || breaks == 2 || (size > 2 && breaks == 1);
    return stands_out ? std::optional(static_cast<double>(size)) : std::nullopt;
  }
  const bool may_have_typo = (size > 4 && breaks == 2) || (size > 6 && breaks == 1);
  if (!may_have_typo || !is_near(seen, word)) return std::nullopt;
  return static_cast<double>(std::min(size, seen.size())) - 1.5;
}

// best[n] is the best reading of the first n letters.
Reading read_words(const std::string& letters, const std::vector<bool>& is_break) {
  std::vector<Reading> best(letters.size() + 1);
  for (size_t at = 0; at < letters.size(); ++at) {
    if (best[at].score >= best[at + 1].score) best[at + 1] = best[at];
    const auto offer = [&](const Word& word, size_t length, double worth) {
      Reading longer = best[at];
      longer.is_exact &=
          is_break[at] && is_break[at + length] && worth == static_cast<double>(length);
      longer.score += worth - 0.1;  // one long word is better than two short ones
      longer.explained += length;
      longer.meanings.set(word.meaning);
      if (longer.first == kFiller) longer.first = word.meaning;
      if (longer.score > best[at + length].score) best[at + length] = longer;
    };
    for (const Word& word : vocabulary()) {
      const size_t size = word.text.size();
      for (size_t length = size - 1; length <= size + 1 && at + length <= letters.size();
           ++length) {
        const std::string_view seen = std::string_view(letters).substr(at, length);
        const int breaks = (is_break[at] ? 1 : 0) + (is_break[at + length] ? 1 : 0);
        if (const auto worth = worth_of(seen, word.text, breaks)) offer(word, length, *worth);
      }
    }
  }
  return best.back();
}

Role role_from(const Reading& reading) {
  const auto has = [&](Meaning meaning) { return reading.meanings[meaning]; };
  const bool is_sum = has(kSum) || has(kDue);
  if (has(kAside) || (has(kPrice) && !is_sum)) return Role::kRemark;
  if (has(kBack)) return Role::kChange;
  if (has(kLess) && !has(kWith)) return is_sum ? Role::kRemark : Role::kDiscount;
  if (has(kPartial)) return Role::kSubtotal;
  if (has(kWithout) && !has(kDue)) return Role::kNet;
  if (has(kTax) && !(is_sum && has(kWith) && !has(kContains))) {
    return is_sum && !has(kContains) ? Role::kTotalTax : Role::kTax;
  }
  if (has(kExtra) && !(is_sum && has(kWith))) return Role::kSurcharge;
  if (has(kDue)) return Role::kFinalTotal;
  if (has(kPaid) && reading.first != kSum) return Role::kPayment;
  if (is_sum) return Role::kTotal;
  if (has(kContains)) return Role::kTax;
  return has(kCount) ? Role::kRemark : Role::kNone;
}

}  // namespace

Role role_of(const Row& row) {
  constexpr size_t kMostLetters = 48;
  const std::u32string others = row.other_letters();
  for (const auto& [caption, role] : kHanCaptions) {
    if (others.starts_with(caption) && others.size() <= caption.size() + 2) return role;
  }
  std::string letters;
  std::vector<bool> is_break = {true};
  for (const Span word : row.words()) {
    const bool hides_digits = row.text(word).find_first_not_of('X') == std::string_view::npos;
    const bool is_tax_code = word.size() == 1 && word.end == row.text().size();
    if (hides_digits || is_tax_code) continue;
    letters += row.text(word);
    is_break.resize(letters.size());
    is_break.push_back(true);
  }
  if (letters.empty() || letters.size() > kMostLetters) return Role::kNone;
  const Reading reading = read_words(letters, is_break);
  // An item's name may hold such a word too, as "Total Care toothpaste" does.
  const Role role = role_from(reading);
  const bool is_rarely_an_item =
      role == Role::kTax || role == Role::kDiscount || role == Role::kRemark;
  const size_t least_tenths = is_rarely_an_item && reading.is_exact ? 4 : 7;
  return 10 * reading.explained >= least_tenths * letters.size() ? role : Role::kNone;
}

}  // namespace linnet::vision
