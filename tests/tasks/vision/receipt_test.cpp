#include "tasks/vision/receipts/receipt.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "base/unicode.h"
#include "tasks/vision/receipts/row.h"

namespace linnet::vision {
namespace {

using testing::ElementsAre;

// A `|` ends a line, and a tab parts two cells.
Receipt read(std::string_view text, DateOrder order = DateOrder::kAuto) {
  Page page;
  for (const std::string_view cells : split(text, '|')) {
    Line line;
    for (const std::string_view letters : split(cells, '\t')) {
      Cell& cell = line.cells.emplace_back(Cell{.strip = {.thickness = 20}});
      for (const char32_t c : from_utf8(letters)) cell.letters.push_back({c, 1});
    }
    if (!line.cells.empty()) page.lines.push_back(line);
  }
  return Receipt::read(page, order);
}

template <typename Value>
Value value_of(const std::optional<Field<Value>>& field) {
  return field ? field->value : Value();
}

std::vector<std::string> items_of(const Receipt& receipt) {
  std::vector<std::string> items;
  for (const ReceiptItem& item : receipt.items) {
    items.push_back(
        fmt::format("{} {} {}", item.quantity.value_or(0), item.name, item.amount.value));
  }
  return items;
}

TEST(Receipts, AmountsHaveAnyMarks) {
  const auto cases = std::to_array<std::pair<const char*, Hundredths>>({{"$1,234.56", 123456},
                                                                        {"1.234,56 €", 123456},
                                                                        {"1 234,56 kr", 123456},
                                                                        {"CHF 1'234.50", 123450},
                                                                        {"₹1,23,456.00", 12345600},
                                                                        {"12. 50", 1250},
                                                                        {"1O.5O", 1050},
                                                                        {"１２．５０", 1250},
                                                                        {"45,-", 4500},
                                                                        {"¥1,280", 128000},
                                                                        {"-3.00", -300},
                                                                        {"3.00-", -300}});
  for (const auto& [text, value] : cases) {
    EXPECT_EQ(value_of(read(fmt::format("Total\t{}", text)).total), value) << text;
  }
}

TEST(Receipts, TheTotalIsNoOtherSum) {
  for (const char* text :
       {"Tea\t9.00|Subtotal\t9.00|Tax\t1.00|TOTAL\t10.00|Cash\t20.00|Change\t10.00",
        "Tea\t10.00|Total savings\t2.00|Total tax\t0.80|Amount due\t10.00",
        "Tea\t8.00|Total\t8.00|Tip\t2.00|Total\t10.00|Suggested tip 20%\t12.00",
        "Thé\t10,00|TOTAL HT\t8,33|TVA 20%\t1,67|TOTAL TTC\t10,00",
        "Tee\t10,00|SUMMEEUR\t10,00|Gegeben\t50,00|MwSt\tNetto\tBrutto|19%\t1,60\t8,40\t10,00",
        "Tea\t4.00|Cake\t6.00|T0TAI\t10.00", "Tea\t4.00|Cake\t6.00|Kokku\t10.00",
        "Tea\t10.00|TOTAL|$10.00", "Tea\t10.00|Total price\t10.00",
        "Tea\t4.00|Cake\t6.00|Total (VAT included)\t10.00",
        "Tea\t10.00|Total\t10.00|Tip 18%\t1.80|Total\t11.80|Tip 20%\t2.00|Total\t12.00",
        "Tea\t7.00|Subtotal\t7.00|Tax\t1.00|Amount\t8.00|Tip\t2.00|Total\t10.00",
        "Tea\t9.00|Own card\t10.00|Subtotal\t9.00|Tax\t1.00|Take-out total\t10.00",
        "Shop|04.03.2031\t12.30|Open 8.00-20.00|Tea\t13.00|0123 /456\t3.00-|Total\t10.00",
        "绿茶\t10.00|合计\t10.00|现金\t50.00|找零\t40.00",
        "Total Care paste\t3.00|Cashews\t7.00|Total (2 items)\t10.00"}) {
    EXPECT_EQ(value_of(read(text).total), 1000) << text;
    EXPECT_EQ(read(text).adds_up, true) << text;
  }
  EXPECT_FALSE(read("Tea\t4.00|Cake\t9.00").total);
  EXPECT_FALSE(read("Rice (KWD)\t3.200|Total\t3.200").total);
  EXPECT_EQ(value_of(read("Tea 2 100.00|Cake\t25.00|Total 3 125.00").total), 12500);
  EXPECT_EQ(read("Tea\t4.00|Cake\t5.00|Total\t10.00").adds_up, false);
}

TEST(Receipts, ItemsTakeTheirQuantitiesFromEitherLine) {
  const Receipt receipt = read(
      "2 Teas\t007874235186\t3.00|Cola 6x330ml\t4.50 A|Apples|0.5 kg @ 3.00/kg\t1.50|Rolls\t1.20|3 "
      "x 0.40|"
      "4 x 0.25|Eggs\t1.00|Coupon\t0.20|Taxi toy\t2\t2.00\t4.00|Total\t15.00");
  EXPECT_THAT(items_of(receipt),
              ElementsAre("2 Teas 300", "0 Cola 6x330ml 450", "0.5 Apples 150", "3 Rolls 120",
                          "4 Eggs 100", "0 Coupon -20", "2 Taxi toy 400"));
  EXPECT_EQ(receipt.adds_up, true);
}

TEST(Receipts, TaxesAreSummedOnce) {
  for (const char* taxes :
       {"State tax 6.00%\t1.20|City tax\t0.80", "GST\t1.20|PST\t0.80|Total tax\t2.00",
        "MwSt\tNetto\tBrutto|A 19%\t1,20\t6,32\t7,52|B 7%\t0,80\t11,43\t12,23",
        "Total includes GST\t2.00", "CGST\t1.00|SGST\t1.00", "VAT\t2.00|Card\t20.00|VAT 11%\t2.00",
        "Rate\tNet\tVAT\tGross|11%\t18.00\t2.00\t20.00|18.00\t2.00\t20.00"}) {
    EXPECT_EQ(value_of(read(fmt::format("Tea\t20.00|Total\t20.00|{}", taxes)).tax), 200) << taxes;
  }
  EXPECT_FALSE(read("VAT No 123 4567 89|Tea\t20.00|Total incl. VAT\t20.00").tax);
}

TEST(Receipts, DatesHaveAnyForm) {
  for (const char* text :
       {"2031-03-04", "04.03.31", "4 March 2031", "Mar 4th, 2031", "4. März 2031",
        "04-MAR-31 09:15", "4 de marzo de 2031", "04.03.203109:15", "Austin, TX 78701|03/04/31",
        "Tea\t£1.00|04/03/2031", "Tea\t1,00|04/03/2031", "Return by 04/25/31|03/04/31 09:15",
        "Tel 04.72.11.12.13|4 mars 2031", "2031年3月4日", "Served by Ann 04.03.31",
        "Payment due 25.04.2031|Issued 04.03.2031"}) {
    EXPECT_EQ(value_of(read(text).date), "2031-03-04") << text;
  }
  EXPECT_EQ(value_of(read("5 0ktober 2031").date), "2031-10-05");
  EXPECT_EQ(value_of(read("5 de diciembre de 2031").date), "2031-12-05");
}

TEST(Receipts, ADoubtfulDateIsLeftOut) {
  for (const char* text :
       {"03/04/2031", "31.02.2031", "Valid until 25/12/2031", "555-12-3456", "1 Mayo\t10.50",
        "Date of birth 25.01.1980", "04/03/2031|Total\t$8.500"}) {
    EXPECT_FALSE(read(text).date) << text;
  }
  EXPECT_EQ(value_of(read("03/04/31", DateOrder::kDayFirst).date), "2031-04-03");
  EXPECT_EQ(value_of(read("24/04/25", DateOrder::kYearFirst).date), "2024-04-25");
}

TEST(Receipts, TheCurrencyNeedsASignOrACountry) {
  const auto cases =
      std::to_array<std::pair<const char*, const char*>>({{"Total\t1,00 €", "EUR"},
                                                          {"TOTALCHF\t1.00", "CHF"},
                                                          {"HST\t$0.13", "CAD"},
                                                          {"Total\tR$ 1,00", "BRL"},
                                                          {"Summa\t1,00 kr", "SEK"},
                                                          {"Leeds LS1 4DY|VAT\t0.20", "GBP"},
                                                          {"Total\t¥540", "JPY"},
                                                          {"合计\t¥5.40", "CNY"},
                                                          {"Ron Zacapa\t$9.00", "USD"},
                                                          {"Total\t$8.500", ""},
                                                          {"Total\t1,00", ""},
                                                          {"Total\t1,00 kr", ""}});
  for (const auto& [text, code] : cases) EXPECT_EQ(value_of(read(text).currency), code) << text;
}

TEST(Receipts, TheMerchantIsNoGreetingOrAddress) {
  for (const char* heading :
       {"*** RECEIPT ***|Blue Heron", "Welcome to Blue Heron", "== Blue Heron ==|Mill Lane"}) {
    EXPECT_EQ(value_of(read(fmt::format("{}|Total\t1.00", heading)).merchant), "Blue Heron");
  }
  for (const char* heading : {"12 High Street|Leeds", "Via Roma 5", "Table 4|Qty Item Price"}) {
    EXPECT_FALSE(read(fmt::format("{}|Total\t1.00", heading)).merchant) << heading;
  }
}

TEST(Receipts, ATotalIsAlwaysPrintedWhateverTheText) {
  const auto pieces = split(
      "Total~Tax~x~@~%~-~.~,~ ~\t~|~|~/~:~0~12~345~2031~Mar~de~$~(~)~kg~€~Tip~é~9999999999", '~');
  std::mt19937 random(1);
  for (int round = 0; round < 1500; ++round) {
    std::string text;
    for (int piece = 0; piece < 25; ++piece) text += pieces[random() % pieces.size()];
    const Receipt receipt = read(text);
    if (!receipt.total) continue;
    std::ranges::replace(text, '\t', ' ');
    EXPECT_THAT(text, testing::HasSubstr(receipt.total->source.text));
  }
}

}  // namespace
}  // namespace linnet::vision
