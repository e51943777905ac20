#include "formats/lef/graph_terms.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "ir/dim_form.h"

namespace linnet::lef {
namespace {

constexpr int kMaxSizeDepth = 256;
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

// These words are the format's, whatever the enums are called elsewhere.
template <typename T, size_t kCount>
using Words = std::array<std::pair<T, std::string_view>, kCount>;

constexpr Words<Container, 5> kContainers = {{
    {Container::kNone, "tensor"},
    {Container::kSequence, "sequence"},
    {Container::kOptional, "optional"},
    {Container::kOptionalSequence, "optional sequence"},
    {Container::kMaps, "maps"},
}};

constexpr Words<Atom::Kind, 4> kFunctions = {{
    {Atom::Kind::kFloorDiv, "floor_div"},
    {Atom::Kind::kMin, "min"},
    {Atom::Kind::kMax, "max"},
    {Atom::Kind::kBroadcast, "broadcast"},
}};

constexpr Words<Requirement::Kind, 3> kRelations = {{
    {Requirement::Kind::kEqual, "equal"},
    {Requirement::Kind::kAtLeast, "at least"},
    {Requirement::Kind::kOneOrEqual, "one or equal"},
}};

// JSON has no numbers for these.
constexpr Words<float, 4> kOddReals = {{
    {std::numeric_limits<float>::quiet_NaN(), "nan"},
    {std::numeric_limits<float>::infinity(), "inf"},
    {-std::numeric_limits<float>::infinity(), "-inf"},
    {-0.0F, "-0"},
}};

template <typename T, size_t kCount>
std::string_view word_for(const Words<T, kCount>& words, T meaning) {
  return std::ranges::find(words, meaning, &std::pair<T, std::string_view>::first)->second;
}

template <typename T, size_t kCount>
T meaning_of(const Words<T, kCount>& words, const JsonField& field) {
  const std::string text = field.text();
  for (const auto& [meaning, word] : words) {
    if (word == text) return meaning;
  }
  field.reject(fmt::format("a known word such as '{}', not '{}'", words[0].second, text));
}

// One operand stands for itself.
Json combined(std::string_view function, std::vector<Json> operands) {
  if (operands.size() == 1) return operands[0];
  operands.insert(operands.begin(), function);
  return operands;
}

Json atom_to_json(const Atom& atom, const SymbolNumber& number_of) {
  if (atom.kind == Atom::Kind::kSymbol) return fmt::format("#{}", number_of(atom.symbol));
  return combined(word_for(kFunctions, atom.kind),
                  {size_to_json(atom.a, number_of), size_to_json(atom.b, number_of)});
}

Dim read_symbol(const std::string& text, std::span<const Dim> symbols) {
  size_t number = symbols.size();
  const char* end = text.data() + text.size();
  const bool is_number =
      text.starts_with('#') && std::from_chars(text.data() + 1, end, number).ptr == end;
  if (!is_number || number >= symbols.size()) {
    fail(ErrorCode::kModel, "'{}' is not a symbol that has a value yet", text);
  }
  return symbols[number];
}

Dim read_size_at(int depth, const JsonField& field, std::span<const Dim> symbols) {
  if (field.is_text()) return read_symbol(field.text(), symbols);
  if (!field.is_list()) return field.integer(kLowest, kHighest);
  if (depth == kMaxSizeDepth) {
    fail(ErrorCode::kModel, "a size is nested over {} deep, the limit", kMaxSizeDepth);
  }
  const std::vector<JsonField> parts = field.called("a size").elements();
  if (parts.size() < 3) field.reject("a function and its operands");
  const auto operand = [&](size_t i) { return read_size_at(depth + 1, parts[i], symbols); };
  const std::string function = parts[0].text();
  Dim result = operand(1);
  if (function == "+" || function == "*") {
    for (size_t i = 2; i < parts.size(); ++i) {
      result = function == "+" ? result + operand(i) : result * operand(i);
    }
    return result;
  }
  if (parts.size() != 3) field.reject("a function and two operands");
  switch (meaning_of(kFunctions, parts[0])) {
    case Atom::Kind::kMin:
      return min(result, operand(2));
    case Atom::Kind::kMax:
      return max(result, operand(2));
    case Atom::Kind::kBroadcast:
      return broadcast(result, operand(2));
    default:
      return floor_div(result, operand(2));
  }
}

float read_real(const JsonField& field) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  if (field.is_text()) return meaning_of(kOddReals, field);
  return static_cast<float>(field.number(-kLargest, kLargest));
}

Json::Members kind_to_json(DType dtype, Container container) {
  Json::Members members = {{"type", onnx_code(dtype)}};
  if (container != Container::kNone)
    members.emplace_back("container", word_for(kContainers, container));
  return members;
}

DType read_dtype(const JsonField& field) {
  const std::optional<DType> dtype = dtype_from_onnx(field["type"].integer(0, kHighest));
  if (!dtype) field["type"].reject("the number of an element type");
  return *dtype;
}

Container read_container(const JsonField& field) {
  return field["container"].present() ? meaning_of(kContainers, field["container"])
                                      : Container::kNone;
}

}  // namespace

Json size_to_json(const Dim& size, const SymbolNumber& number_of) {
  std::vector<Json> terms;
  for (const Monomial& term : DimForm::terms(size)) {
    std::vector<Json> factors;
    if (term.coefficient != 1) factors.emplace_back(term.coefficient);
    for (const auto& atom : term.factors) factors.push_back(atom_to_json(*atom, number_of));
    terms.push_back(combined("*", std::move(factors)));
  }
  if (terms.empty() || DimForm::offset(size) != 0) terms.emplace_back(DimForm::offset(size));
  return combined("+", std::move(terms));
}

Dim read_size(const JsonField& field, std::span<const Dim> symbols) {
  return read_size_at(0, field, symbols);
}

Dims read_sizes(const JsonField& field, std::span<const Dim> symbols) {
  Dims sizes;
  for (const JsonField& size : field.elements()) sizes.push_back(read_size(size, symbols));
  return sizes;
}

Json real_to_json(float real) {
  if (std::isnan(real)) return kOddReals[0].second;
  if (std::isinf(real) || (real == 0 && std::signbit(real))) return word_for(kOddReals, real);
  return double{real};
}

Attribute read_attribute(const JsonField& field, AttributeKind kind, std::span<const Dim> symbols) {
  const auto list_of = [&](auto read) {
    if (!field.is_list()) field.reject("a list");
    std::vector<decltype(read(field))> list;
    for (const JsonField& element : field.elements()) list.push_back(read(element));
    return list;
  };
  switch (kind) {
    case AttributeKind::kInt:
      return field.integer(kLowest, kHighest);
    case AttributeKind::kFlag:
      return field.integer(0, 1);
    case AttributeKind::kFloat:
      return read_real(field);
    case AttributeKind::kString:
      return field.text();
    case AttributeKind::kInts:
      return list_of(
          [](const JsonField& element) { return Dim(element.integer(kLowest, kHighest)); });
    case AttributeKind::kSizes:
      return list_of([&](const JsonField& element) { return read_size(element, symbols); });
    case AttributeKind::kFloats:
      return list_of(read_real);
    case AttributeKind::kStrings:
      return list_of([](const JsonField& element) { return element.text(); });
    case AttributeKind::kType:
      break;
  }
  return std::make_shared<OutlineAttribute>(read_outline(field, symbols));
}

Json::Members outline_to_json(const Outline& outline, const SymbolNumber& number_of) {
  Json::Members members = kind_to_json(outline.dtype, outline.container);
  if (outline.rank == Outline::Rank::kNoTensors) members.emplace_back("empty", true);
  if (outline.rank != Outline::Rank::kShared) return members;
  std::vector<Json> sizes;
  sizes.reserve(outline.sizes.size());
  for (const std::optional<Dim>& size : outline.sizes) {
    sizes.push_back(size ? size_to_json(*size, number_of) : Json());
  }
  members.emplace_back("shape", sizes);
  return members;
}

Outline read_outline(const JsonField& field, std::span<const Dim> symbols) {
  Outline outline = {read_container(field), read_dtype(field)};
  const JsonField shape = field["shape"];
  if (!shape.present()) {
    if (outline.container == Container::kNone) shape.reject("a list");
    const bool is_empty = field["empty"].present() && field["empty"].boolean();
    outline.rank = is_empty ? Outline::Rank::kNoTensors : Outline::Rank::kMixed;
  }
  for (const JsonField& size : shape.elements()) {
    outline.sizes.push_back(size.present() ? std::optional(read_size(size, symbols))
                                           : std::nullopt);
  }
  if (outline.sizes.size() > kMaxRank) shape.reject(fmt::format("at most {} sizes", kMaxRank));
  return outline;
}

Json port_to_json(const DeclaredPort& port) {
  Json::Members members = kind_to_json(port.dtype, port.container);
  members.insert(members.begin(), {"name", port.name});
  std::vector<Json> sizes;
  for (const DeclaredSize& size : port.shape.sizes) {
    const Json open = size.name.empty() ? Json() : Json(size.name);
    sizes.push_back(size.fixed ? Json(*size.fixed) : open);
  }
  if (port.shape.has_rank) members.emplace_back("shape", sizes);
  return Json::object(members);
}

DeclaredPort read_port(const JsonField& field) {
  DeclaredPort port = {
      field["name"].text(), read_dtype(field), {field["shape"].present()}, read_container(field)};
  for (const JsonField& size : field["shape"].elements()) {
    DeclaredSize& declared = port.shape.sizes.emplace_back();
    if (size.is_text()) {
      declared.name = size.text();
    } else if (size.present()) {
      declared.fixed = size.integer(0, kHighest);
    }
  }
  return port;
}

Json requirement_to_json(const Requirement& requirement, const SymbolNumber& number_of) {
  return Json::object({{"require", word_for(kRelations, requirement.kind)},
                       {"a", size_to_json(requirement.a, number_of)},
                       {"b", size_to_json(requirement.b, number_of)},
                       {"message", requirement.message}});
}

Requirement read_requirement(const JsonField& field, std::span<const Dim> symbols) {
  return {meaning_of(kRelations, field["require"]), read_size(field["a"], symbols),
          read_size(field["b"], symbols), field["message"].text()};
}

}  // namespace linnet::lef
