#include "ir/attributes.h"

#include <algorithm>
#include <type_traits>

#include "base/error.h"

namespace linnet {
namespace {

template <typename T>
bool same_value(const T& a, const T& b) {
  if constexpr (std::is_same_v<T, Constant>) {
    return a.bytes() == b.bytes() && a.dtype() == b.dtype() && a.shape() == b.shape();
  } else {
    return a == b;
  }
}

}  // namespace

Attributes::Attributes(std::initializer_list<Entry> entries) {
  for (const auto& [name, value] : entries) set(name, value);
}

const Attribute* Attributes::find(std::string_view name) const {
  for (const auto& [key, value] : entries_) {
    if (key == name) return &value;
  }
  return nullptr;
}

void Attributes::set(std::string_view name, Attribute value) {
  const auto position =
      std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.first >= name; });
  if (position != entries_.end() && position->first == name) {
    position->second = std::move(value);
  } else {
    entries_.emplace(position, std::string(name), std::move(value));
  }
}

void Attributes::erase(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
}

template <typename T>
const T& Attributes::get(std::string_view name) const {
  const Attribute* attribute = find(name);
  if (attribute == nullptr) fail(ErrorCode::kModel, "'{}' is required, but is missing", name);
  const T* value = std::get_if<T>(attribute);
  if (value == nullptr) refuse_type(name);
  return *value;
}

AttributeObject* Attributes::any_object(std::string_view name) const {
  return get<std::shared_ptr<AttributeObject>>(name).get();
}

void Attributes::refuse_type(std::string_view name) {
  fail(ErrorCode::kModel, "the attribute '{}' has the wrong type", name);
}

int64_t Attributes::integer(std::string_view name) const { return get<int64_t>(name); }

int64_t Attributes::integer(std::string_view name, int64_t fallback) const {
  return has(name) ? get<int64_t>(name) : fallback;
}

float Attributes::real(std::string_view name, float fallback) const {
  return has(name) ? get<float>(name) : fallback;
}

std::string_view Attributes::text(std::string_view name, std::string_view fallback) const {
  return has(name) ? std::string_view(get<std::string>(name)) : fallback;
}

const Dims& Attributes::dims(std::string_view name) const { return get<Dims>(name); }

std::vector<int64_t> Attributes::integers(std::string_view name) const {
  const Dims& list = dims(name);
  std::vector<int64_t> values;
  values.reserve(list.size());
  for (const Dim& dim : list) {
    const auto value = dim.constant();
    if (!value) fail(ErrorCode::kNotImplemented, "'{}' must not change from run to run", name);
    values.push_back(*value);
  }
  return values;
}

const std::vector<float>& Attributes::reals(std::string_view name) const {
  return get<std::vector<float>>(name);
}

const std::vector<std::string>& Attributes::texts(std::string_view name) const {
  return get<std::vector<std::string>>(name);
}

const Constant& Attributes::tensor(std::string_view name) const { return get<Constant>(name); }

bool Attributes::operator==(const Attributes& other) const {
  return std::ranges::equal(entries_, other.entries_, [](const Entry& a, const Entry& b) {
    if (a.first != b.first || a.second.index() != b.second.index()) return false;
    return std::visit(
        [&]<typename T>(const T& value) { return same_value(value, std::get<T>(b.second)); },
        a.second);
  });
}

Dims to_dims(std::span<const int64_t> values) { return {values.begin(), values.end()}; }

}  // namespace linnet
