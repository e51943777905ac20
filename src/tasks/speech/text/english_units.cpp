#include "tasks/speech/text/english_units.h"

#include <algorithm>
#include <utility>

#include "base/unicode.h"

namespace linnet::text::english {
namespace {

constexpr size_t kNone = std::string_view::npos;

// clang-format off
constexpr Name kUnits[] = {
    {"%", "percent", "percent"}, {"‰", "per mille", "per mille"}, {"° º deg", "degree"},
    {"°C ºC °c", "degree Celsius", "degrees Celsius"},
    {"°F ºF °f", "degree Fahrenheit", "degrees Fahrenheit"},
    {"°N", "degree north", "degrees north"}, {"°S", "degree south", "degrees south"},
    {"°E", "degree east", "degrees east"}, {"°W", "degree west", "degrees west"},
    {"nm", "nanometer"}, {"µm μm", "micrometer"}, {"mm", "millimeter"}, {"cm", "centimeter"},
    {"m", "meter"}, {"km Km KM kms", "kilometer"}, {"in ″", "inch", "inches"},
    {"ft ′", "foot", "feet"}, {"yd yds", "yard"}, {"mi", "mile"}, {"ha", "hectare"},
    {"sqft", "square foot", "square feet"}, {"px", "pixel"},
    {"µg μg mcg", "microgram"}, {"mg", "milligram"}, {"g", "gram"}, {"kg Kg KG kgs", "kilogram"},
    {"oz", "ounce"}, {"lb lbs", "pound"},
    {"ml mL", "milliliter"}, {"cl cL", "centiliter"}, {"dl dL", "deciliter"}, {"l L", "liter"},
    {"gal", "gallon"}, {"qt", "quart"}, {"tsp", "teaspoon"}, {"tbsp Tbsp", "tablespoon"},
    {"ns", "nanosecond"}, {"µs μs", "microsecond"}, {"ms", "millisecond"},
    {"s sec secs", "second"}, {"min mins", "minute"}, {"h hr hrs", "hour"}, {"wk wks", "week"},
    {"mo mos", "month"}, {"yr yrs", "year"},
    {"mph MPH", "mile per hour", "miles per hour"},
    {"kph kmh", "kilometer per hour", "kilometers per hour"},
    {"mpg", "mile per gallon", "miles per gallon"},
    {"rpm", "revolution per minute", "revolutions per minute"},
    {"bpm", "beat per minute", "beats per minute"},
    {"fps", "frame per second", "frames per second"},
    {"ppm", "part per million", "parts per million"},
    {"Hz", "hertz", "hertz"}, {"kHz KHz", "kilohertz", "kilohertz"},
    {"MHz", "megahertz", "megahertz"}, {"GHz", "gigahertz", "gigahertz"}, {"dB", "decibel"},
    {"kB KB", "kilobyte"}, {"MB", "megabyte"}, {"GB", "gigabyte"}, {"TB", "terabyte"},
    {"PB", "petabyte"}, {"KiB", "kibibyte"}, {"MiB", "mebibyte"}, {"GiB", "gibibyte"},
    {"TiB", "tebibyte"}, {"kbit", "kilobit"}, {"Mb Mbit", "megabit"}, {"Gb Gbit", "gigabit"},
    {"kbps Kbps", "kilobit per second", "kilobits per second"},
    {"Mbps", "megabit per second", "megabits per second"},
    {"Gbps", "gigabit per second", "gigabits per second"},
    {"mW", "milliwatt"}, {"W", "watt"}, {"kW", "kilowatt"}, {"MW", "megawatt"}, {"GW", "gigawatt"},
    {"Wh", "watt hour"}, {"kWh", "kilowatt hour"}, {"MWh", "megawatt hour"},
    {"GWh", "gigawatt hour"}, {"TWh", "terawatt hour"}, {"hp", "horsepower", "horsepower"},
    {"mV", "millivolt"}, {"V", "volt"}, {"kV", "kilovolt"}, {"mA", "milliamp"}, {"A", "amp"},
    {"mAh", "milliamp hour"}, {"Ah", "amp hour"}, {"Ω", "ohm"}, {"kΩ", "kilo-ohm"},
    {"J", "joule"}, {"kJ", "kilojoule"}, {"cal", "calorie"}, {"kcal", "kilocalorie"},
    {"Pa", "pascal"}, {"hPa", "hectopascal"}, {"kPa", "kilopascal"}, {"MPa", "megapascal"},
    {"mbar", "millibar"}, {"mmHg", "millimeter of mercury", "millimeters of mercury"},
    {"Nm", "newton meter"}, {"kN", "kilonewton"}, {"mol", "mole"}, {"mmol", "millimole"},
    {"lx", "lux", "lux"}, {"lm", "lumen"}, {"¢", "cent"}};

constexpr Name kUnitPrefixes[] = {{"sq", "square"}, {"cu", "cubic"}, {"fl", "fluid"}};
// clang-format on

Reading read_simple_unit(std::string_view word, bool is_singular) {
  if (const Name* unit = find_name(kUnits, word)) return unit->for_count(is_singular);
  const size_t at = word.find_first_of("23^\xC2", 1);
  if (at == kNone || !is_listed(word.substr(0, at), "mm cm m km in ft yd mi s")) return {};
  const std::string base = find_name(kUnits, word.substr(0, at))->for_count(is_singular);
  if (is_listed(word.substr(at), "³ 3 ^3")) return "cubic " + base;
  if (!is_listed(word.substr(at), "² 2 ^2")) return {};
  return word[0] == 's' ? base + " squared" : "square " + base;
}

}  // namespace

const Name* find_name(std::span<const Name> names, std::string_view form) {
  const auto found =
      std::ranges::find_if(names, [&](const Name& name) { return is_listed(form, name.forms); });
  return found == names.end() ? nullptr : &*found;
}

Reading read_divisors(std::string_view text) {
  std::string words;
  if (text.empty()) return words;
  if (!take(text, "/")) return {};
  for (const std::string_view part : split(text, '/')) {
    Reading unit = read_simple_unit(part, /*is_singular=*/true);
    if (!unit && part.size() > 2 &&
        std::ranges::all_of(part, [](char c) { return c >= 'a' && c <= 'z'; }))
      unit = part;
    if (!unit) return {};
    words = joined(words, "per " + *unit);
  }
  return words;
}

Reading read_unit(std::string_view word, bool is_singular) {
  const std::string_view first = word.substr(0, word.find('/'));
  const Reading unit = read_simple_unit(first, is_singular);
  const Reading divisors = unit ? read_divisors(word.substr(first.size())) : std::nullopt;
  return divisors ? Reading(joined(*unit, *divisors)) : std::nullopt;
}

bool read_unit_after(const Context& context, bool is_singular, ptrdiff_t offset) {
  const std::string_view word = context.beside(offset);
  if (word.empty()) return false;
  Token& token = context.token(offset);
  const bool goes_on = context.has(offset + 1);
  // These are words and initials too.
  if (word == "in" && !(token.has_dot() && goes_on)) return false;
  if (word == "A" && !context.beside(offset + 1).empty()) return false;
  if (word.size() == 1 && is_upper_case(word[0]) && goes_on && token.trail != "," &&
      (is_upper_case(context.token(offset + 1).initial()) ||
       read_ordinal(context.near(offset + 1), context.dialect()))) {
    return false;
  }
  // "sq ft" and "° C" are two words.
  const std::string_view second = context.near(offset + 1);
  const Name* first = find_name(kUnitPrefixes, word);
  Reading unit = read_unit(first != nullptr ? second : word, is_singular);
  if (!unit) return false;
  if (word == "°" && is_listed(second, "C F")) {
    context.token(offset + 1).say(second == "C" ? "Celsius" : "Fahrenheit");
  } else if (first != nullptr) {
    context.token(offset + 1).say(*std::exchange(unit, first->one));
    context.token(offset + 1).abbreviate();
  }
  token.say(*unit);
  if (is_dotted_unit(word) && goes_on) token.abbreviate();
  return true;
}

Reading read_rate(std::string_view word) {
  if (!is_listed(word, "km/h m/s MB/s GB/s mg/dL °C °F")) return {};
  return read_unit(word, /*is_singular=*/false);
}

bool is_unit(std::string_view word) { return read_unit(word, /*is_singular=*/false).has_value(); }

bool is_dotted_unit(std::string_view word) {
  return is_listed(word,
                   "in ft yd yds mi oz lb lbs gal qt tsp tbsp Tbsp sec secs min mins hr hrs "
                   "wk wks mo mos yr yrs sq cu fl deg");
}

}  // namespace linnet::text::english
