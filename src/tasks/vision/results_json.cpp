#include "tasks/vision/results_json.h"
#include "base/real_text.h"

#include <charconv>
#include <cmath>
#include <numbers>

namespace linnet::vision {
namespace {

double rounded(double value, double parts) { return std::round(value * parts) / parts + 0.0; }

Json box_json(const image::Box& box) {
  return std::vector<double>{rounded(box.left, 100), rounded(box.top, 100), rounded(box.right, 100),
                             rounded(box.bottom, 100)};
}

Json with_source(Json::Members members, const Excerpt& source) {
  members.insert(members.end(), {{"text", source.text},
                                 {"box", box_json(source.box)},
                                 {"confidence", rounded(source.confidence, 1000)}});
  return Json::object(members);
}

Json value_json(const std::string& text) { return text; }
Json value_json(Hundredths amount) { return static_cast<double>(amount) / 100; }

template <typename Value>
Json field_json(const std::optional<Field<Value>>& field) {
  return field ? with_source({{"value", value_json(field->value)}}, field->source) : Json();
}

}  // namespace

// With no more digits than a float has.
Json score_json(float score) {
  const std::string digits = fmt::format("{}", score);
  double value = score;
  number_from_chars(digits.data(), digits.data() + digits.size(), value);
  return value;
}

Json findings_json(std::span<const Finding> findings, bool has_boxes) {
  std::vector<Json> all;
  for (const Finding& finding : findings) {
    Json::Members members = {
        {"id", finding.id}, {"label", finding.label}, {"score", score_json(finding.score)}};
    if (has_boxes) members.emplace_back("box", box_json(finding.box));
    all.push_back(Json::object(members));
  }
  return all;
}

Json page_json(const Page& page) {
  std::vector<Json> lines;
  for (const Line& line : page.lines) {
    std::vector<Json> cells;
    for (const Cell& cell : line.cells) {
      cells.push_back(with_source({{"column", cell.column}}, Excerpt::of(cell.letters)));
    }
    lines.push_back(with_source({{"cells", cells}}, line.excerpt()));
  }
  return Json::object(
      {{"width", page.size.width},
       {"height", page.size.height},
       {"angle", rounded(std::remainder(page.angle * 180 / std::numbers::pi, 360), 10)},
       {"text", page.text()},
       {"lines", lines}});
}

Json receipt_json(const Receipt& receipt) {
  std::vector<Json> items;
  for (const ReceiptItem& item : receipt.items) {
    items.push_back(
        with_source({{"name", item.name},
                     {"quantity", item.quantity ? Json(rounded(*item.quantity, 1e4)) : Json()},
                     {"amount", value_json(item.amount.value)}},
                    item.amount.source));
  }
  return Json::object({{"merchant", field_json(receipt.merchant)},
                       {"date", field_json(receipt.date)},
                       {"currency", field_json(receipt.currency)},
                       {"items", items},
                       {"subtotal", field_json(receipt.subtotal)},
                       {"tax", field_json(receipt.tax)},
                       {"total", field_json(receipt.total)},
                       {"adds_up", receipt.adds_up ? Json(*receipt.adds_up) : Json()}});
}

Json answer_json(const std::string& question, const std::optional<Excerpt>& answer) {
  return Json::object(
      {{"question", question}, {"answer", answer ? with_source({}, *answer) : Json()}});
}

}  // namespace linnet::vision
