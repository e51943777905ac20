#include "tasks/vision/receipts/captions.h"

#include <algorithm>
#include <array>
#include <bitset>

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
  kMeanings
};

// English, German, French, Spanish, Italian, Portuguese, Dutch, the Nordic languages, Polish and
// Czech. Spaces are often lost, so phrases have none.
constexpr std::array<std::string_view, kMeanings> kWords = {
    "EUR EURO EUROS USD GBP CHF CAD AUD NZD SEK NOK DKK PLN CZK BRL MXN INR JPY ZAR KR RS ZL KC FR "
    "A B R S E DE DU DA DO EN IN OF ON TO AT DI LA LE IL AV SALES SALE STATE CITY COUNTY LOCAL "
    "RATE "
    "ORDER CHECK BILL YOUR YOU THE PURCHASE TRANSACTION INVOICE TODAY FUEL MIT PER PAR POR MED "
    "AMOUNT AMT BETRAG MONTANT IMPORTE IMPORTO VALOR BEDRAG BELOPP SATZ TAUX TIPO US",
    "TOTAL TOTALE TOTAAL TOTALT TOT SUMME GESAMT GESAMTBETRAG ENDSUMME SUMA SUMMA SUM RAZEM CELKEM "
    "YHTEENSA IALT BALANCE BRUTTO GROSS RECHNUNGSBETRAG ENDBETRAG TOPLAM",
    "DUE GRAND PAYABLE TOPAY ZUZAHLEN ZAHLBETRAG APAYER AREGLER APAGAR DAPAGARE COMPLESSIVO "
    "TEBETALEN ATTBETALA ABETALE ATBETALE DOZAPLATY KUHRADE TTC MONTANTDU",
    "SUBTOTAL SUB SOUSTOTAL ZWISCHENSUMME SUBTOTALE SUBTOTAAL DELSUMMA PARCIAL MERCHANDISE "
    "MEZISOUCET ZWISCHENTOTAL PODSUMA",
    "NET NETTO NETO HT EXCL EXCLUDING EXKL EX BEFORE PRETAX BASE IMPONIBLE IMPONIBILE TAXABLE "
    "VATABLE SPRZEDAZ OPODATKOWANA ZAKLAD OHNE",
    "INCL INC INKL INCLUDING INCLUIDO INCLUSA WITH AFTER",
    "INCLUDES INCLUDED DONT DICUI DAVON ENTHALTEN ENTHALTENE ENTH VARAV HERAV HERAF WAARVAN",
    "TAX TAXES TAXE VAT GST HST PST QST TPS TVQ CGST SGST MWST UST STEUER MEHRWERTSTEUER TVA IVA "
    "BTW "
    "MOMS MVA ALV PTU DPH KDV ICMS TRIBUTOS IMPOSTOS IMPUESTO IMPUESTOS CUOTA",
    "DISCOUNT DISC COUPON PROMO PROMOTION VOUCHER RABATT RABAT NACHLASS REMISE REDUCTION DESCUENTO "
    "DTO SCONTO DESCONTO KORTING SLEVA",
    "TIP GRATUITY SERVICE SERVICECHARGE TRINKGELD POURBOIRE PROPINA SERVIZIO SERVICO SERVICIO "
    "MANCIA NAPIWEK GORJETA FOOI DRICKS ROUNDING ROUNDOFF RUNDUNG ARRONDI AFRONDING AVRUNDNING "
    "SURCHARGE DELIVERY "
    "SHIPPING",
    "CASH CARD CREDIT DEBIT VISA MASTERCARD MAESTRO AMEX EFTPOS INTERAC CONTACTLESS PAID PAYMENT "
    "TENDER TEND TENDERED RECEIVED BAR GEGEBEN GEG KARTE KARTENZAHLUNG GIROCARD EC ZAHLUNG BEZAHLT "
    "ESPECES CARTE BANCAIRE CB RECU PAIEMENT EFECTIVO TARJETA ENTREGADO PAGO PAGADO CONTANTI "
    "CONTANTE CARTA BANCOMAT PAGAMENTO PAGATO ELETTRONICO DINHEIRO CARTAO CREDITO DEBITO PIX "
    "CONTANT "
    "PIN PINNEN BETAALD KONTANT KORT BANKKORT GOTOWKA KARTA HOTOVOST TWINT UPI",
    "CHANGE CASHBACK RUCKGELD RUECKGELD WECHSELGELD ZURUCK RENDU MONNAIE CAMBIO VUELTO RESTO TROCO "
    "RETOURGELD WISSELGELD TERUG VAXEL TILLBAKA TILBAKE RESZTA VRACENO",
    "SAVED SAVING SAVINGS POINTS POINT REWARDS LOYALTY SUGGESTED REMAINING PREVIOUS GIFT PRICE "
    "GESPART ERSPARNIS PUNKTE PREIS ECONOMIE ECONOMIES PRIX AHORRO PUNTOS PRECIO RISPARMIO PUNTI "
    "PREZZO VOORDEEL",
    "ITEMS ITEM QTY QUANTITY SOLD NUMBER ARTIKEL POSTEN ARTICLES ARTICULOS ARTICOLI PEZZI ITENS "
    "LITRES LITERS GALLONS VOLUME",
};

struct Word {
  std::string_view text;
  Meaning meaning;
};

const std::vector<Word>& vocabulary() {
  static const std::vector<Word> words = [] {
    std::vector<Word> all;
    for (size_t meaning = 0; meaning < kMeanings; ++meaning) {
      for (const std::string_view text : split(kWords[meaning], ' ')) {
        all.push_back({text, static_cast<Meaning>(meaning)});
      }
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

Reading read_words(const std::string& letters, const std::vector<bool>& is_break) {
  constexpr size_t kLeastForTypos = 5;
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
        // A short word turns up within others by chance.
        const int breaks = (is_break[at] ? 1 : 0) + (is_break[at + length] ? 1 : 0);
        if (seen == word.text) {
          if (breaks >= (size <= 2 ? 2 : size <= 4 ? 1 : 0))
            offer(word, length, static_cast<double>(size));
        } else if (size >= kLeastForTypos && breaks >= (size <= 6 ? 2 : 1) &&
                   is_near(seen, word.text)) {
          offer(word, length, static_cast<double>(std::min(size, length)) - 1.5);
        }
      }
    }
  }
  return best.back();
}

Role role_from(const Reading& reading) {
  const auto has = [&](Meaning meaning) { return reading.meanings[meaning]; };
  const bool is_sum = has(kSum) || has(kDue);
  if (has(kAside)) return Role::kRemark;
  if (has(kBack)) return Role::kChange;
  if (has(kLess) && !has(kWith)) return is_sum ? Role::kRemark : Role::kDiscount;
  if (has(kPartial)) return Role::kSubtotal;
  if (has(kWithout) && !has(kDue)) return Role::kNet;
  if (has(kTax) && !(is_sum && has(kWith) && !has(kContains))) {
    return is_sum && !has(kContains) ? Role::kTotalTax : Role::kTax;
  }
  if (has(kExtra) && !(is_sum && has(kWith))) return Role::kSurcharge;
  if (has(kDue)) return Role::kFinalTotal;
  if (has(kPaid) && !(reading.first == kSum)) return Role::kPayment;
  if (is_sum) return Role::kTotal;
  if (has(kContains)) return Role::kTax;
  return has(kCount) ? Role::kRemark : Role::kNone;
}

}  // namespace

Role role_of(const Row& row) {
  constexpr size_t kMostLetters = 48;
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
