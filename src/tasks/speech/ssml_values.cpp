#include "tasks/speech/ssml_values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/real_text.h"

namespace linnet::ssml {
namespace {

template <typename Value>
using Label = std::pair<std::string_view, Value>;

constexpr auto kStrengthSeconds = std::to_array<Label<double>>({{"none", 0},
                                                                {"x-weak", 0.1},
                                                                {"weak", 0.2},
                                                                {"medium", 0.4},
                                                                {"strong", 0.7},
                                                                {"x-strong", 1.2}});
constexpr auto kRates = std::to_array<Label<double>>({{"x-slow", 0.5},
                                                      {"slow", 0.75},
                                                      {"medium", 1},
                                                      {"default", 1},
                                                      {"fast", 1.25},
                                                      {"x-fast", 1.75}});
constexpr auto kVolumes = std::to_array<Label<double>>({{"silent", 0},
                                                        {"x-soft", 0.25},
                                                        {"soft", 0.5},
                                                        {"medium", 1},
                                                        {"default", 1},
                                                        {"loud", 1.25},
                                                        {"x-loud", 1.6}});

constexpr auto kPitches = std::to_array<Label<double>>(  // in semitones
    {{"x-low", -6}, {"low", -3}, {"medium", 0}, {"default", 0}, {"high", 3}, {"x-high", 6}});
constexpr auto kRanges = std::to_array<Label<double>>(
    {{"x-low", 0.25}, {"low", 0.6}, {"medium", 1}, {"default", 1}, {"high", 1.4}, {"x-high", 1.8}});
constexpr double kMaxHertz = 2000;

// The W3C's names, and those that the cloud services have added.
constexpr auto kReadings = std::to_array<Label<SayAs>>({{"characters", SayAs::kCharacters},
                                                        {"spell-out", SayAs::kCharacters},
                                                        {"verbatim", SayAs::kCharacters},
                                                        {"letters", SayAs::kCharacters},
                                                        {"digits", SayAs::kDigits},
                                                        {"number_digit", SayAs::kDigits},
                                                        {"cardinal", SayAs::kCardinal},
                                                        {"number", SayAs::kCardinal},
                                                        {"ordinal", SayAs::kOrdinal},
                                                        {"date", SayAs::kDate},
                                                        {"time", SayAs::kTime},
                                                        {"telephone", SayAs::kTelephone},
                                                        {"fraction", SayAs::kFraction},
                                                        {"unit", SayAs::kUnit},
                                                        {"currency", SayAs::kCurrency}});

template <typename Value, size_t Count>
std::optional<Value> look_up(const std::array<Label<Value>, Count>& labels,
                             const std::string& name) {
  const auto found = std::ranges::find(labels, lowered(name), &Label<Value>::first);
  return found == labels.end() ? std::nullopt : std::optional(found->second);
}

// Such as "250ms" or "+6dB".
struct Quantity {
  double number = 0;
  bool has_sign = false;
  std::string unit;  // in lower case
};

std::optional<Quantity> parse_quantity(std::string_view text) {
  Quantity quantity = {.has_sign = text.starts_with('+') || text.starts_with('-')};
  const std::string_view rest = text.substr(quantity.has_sign ? 1 : 0);
  if (rest.find_first_of("0123456789.") != 0) return std::nullopt;
  const char* first = rest.data();
  const char* last = first + rest.size();
  const auto [end, error] =
      number_from_chars(first, last, quantity.number, std::chars_format::fixed);
  if (error != std::errc()) return std::nullopt;
  if (text.starts_with('-')) quantity.number = -quantity.number;
  quantity.unit = lowered({end, last});
  std::erase(quantity.unit, ' ');
  return quantity;
}

// With a sign, a quantity changes the `outer` factor; without, it replaces it. `normal` is the bare
// number that stands for a factor of 1.
std::optional<double> factor_of(const std::optional<Quantity>& value, double outer, double normal) {
  if (!value) return std::nullopt;
  if (value->unit.empty()) return (value->has_sign ? outer : 0) + value->number / normal;
  if (value->unit != "%") return std::nullopt;
  return value->has_sign ? outer * (1 + value->number / 100) : value->number / 100;
}

// Of a change in "st" or "%", on top of `outer` if it has a sign.
std::optional<double> semitones_of(const Quantity& value, double outer) {
  constexpr double kLeastFactor = 0.001;
  if (value.unit == "st") return (value.has_sign ? outer : 0) + value.number;
  if (value.unit != "%") return std::nullopt;
  return 12 * std::log2(std::max(*factor_of(value, std::exp2(outer / 12), 1), kLeastFactor));
}

}  // namespace

std::string lowered(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

std::optional<double> seconds_of(std::string_view text) {
  const std::optional<Quantity> time = parse_quantity(text);
  if (!time || time->number < 0) return std::nullopt;
  if (time->unit == "s") return time->number;
  if (time->unit == "ms" || time->unit.empty()) return time->number / 1000;
  return std::nullopt;
}

std::optional<double> seconds_of_strength(const std::string& text) {
  return look_up(kStrengthSeconds, text);
}

std::optional<SayAs> reading_of(const std::string& text) { return look_up(kReadings, text); }

std::optional<double> rate_of(const std::string& text, double outer) {
  const std::optional<double> labelled = look_up(kRates, text);
  return labelled ? labelled : factor_of(parse_quantity(text), outer, 1);
}

std::optional<double> volume_of(const std::string& text, double outer) {
  constexpr double kMaxDecibels = 1000;  // keeps the factor finite
  if (const std::optional<double> labelled = look_up(kVolumes, text)) return labelled;
  const std::optional<Quantity> value = parse_quantity(text);
  if (!value || value->unit != "db") return factor_of(value, outer, 100);
  return outer * std::pow(10, std::min(value->number, kMaxDecibels) / 20);
}

std::optional<VoiceShape> with_pitch(const std::string& text, VoiceShape shape) {
  const std::optional<double> labelled = look_up(kPitches, text);
  const std::optional<Quantity> value =
      labelled ? Quantity{*labelled, false, "st"} : parse_quantity(text);
  if (!value) return std::nullopt;
  if (!value->has_sign) shape.middle_hz = shape.pitch = shape.added_hz = 0;
  if (value->unit == "hz") {
    if (std::abs(value->number) > kMaxHertz || (!value->has_sign && value->number == 0))
      return std::nullopt;
    (value->has_sign ? shape.added_hz : shape.middle_hz) += value->number;
    return shape;
  }
  const std::optional<double> semitones = semitones_of(*value, shape.pitch);
  if (!semitones) return std::nullopt;
  shape.pitch = *semitones;
  return shape;
}

std::optional<VoiceShape> with_range(const std::string& text, VoiceShape shape) {
  constexpr double kMaxWidth = 48;
  const std::optional<double> labelled = look_up(kRanges, text);
  const std::optional<Quantity> value = labelled ? Quantity{*labelled} : parse_quantity(text);
  if (!value) return std::nullopt;
  if (value->unit == "st" && !value->has_sign) {
    shape.width = std::min(value->number, kMaxWidth);
    shape.range = value->number > 0 ? 1 : 0;
    return shape;
  }
  const std::optional<double> factor = factor_of(value, shape.range, 1);
  if (!factor) return std::nullopt;
  if (!value->has_sign) shape.width = 0;
  shape.range = std::max(*factor, 0.0);
  return shape;
}

std::optional<VoiceShape> with_formant(const std::string& text, VoiceShape shape) {
  const std::optional<Quantity> value = parse_quantity(text);
  const std::optional<double> semitones =
      value ? semitones_of(*value, shape.formant) : std::nullopt;
  if (!semitones) return std::nullopt;
  shape.formant = *semitones;
  return shape;
}

}  // namespace linnet::ssml
