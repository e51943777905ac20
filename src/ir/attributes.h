#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "ir/constant.h"
#include "ir/dim.h"

namespace linnet {

// An attribute with a structure of its own, such as a subgraph. It equals only itself.
class AttributeObject {
 public:
  virtual ~AttributeObject() = default;
};

// A list of integers is always Dims, since its entries may depend on symbols.
using Attribute =
    std::variant<int64_t, float, std::string, Dims, std::vector<float>, std::vector<std::string>,
                 Constant, std::shared_ptr<AttributeObject>>;

// A node's named settings. A getter throws if the attribute is of another kind, or is absent and
// has no fallback.
class Attributes {
 public:
  using Entry = std::pair<std::string, Attribute>;

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries);

  bool has(std::string_view name) const { return find(name) != nullptr; }
  const Attribute* find(std::string_view name) const;
  void set(std::string_view name, Attribute value);
  void erase(std::string_view name);

  int64_t integer(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t fallback) const;
  float real(std::string_view name, float fallback) const;
  std::string_view text(std::string_view name, std::string_view fallback) const;
  const Dims& dims(std::string_view name) const;
  std::vector<int64_t> integers(std::string_view name) const;  // throws if one is symbolic
  const std::vector<float>& reals(std::string_view name) const;
  const std::vector<std::string>& texts(std::string_view name) const;
  const Constant& tensor(std::string_view name) const;
  template <typename T>
  T& object(std::string_view name) const {
    T* found = dynamic_cast<T*>(any_object(name));
    if (found == nullptr) refuse_type(name);
    return *found;
  }

  // Sorted by name.
  const std::vector<Entry>& entries() const { return entries_; }

  bool operator==(const Attributes& other) const;

 private:
  template <typename T>
  const T& get(std::string_view name) const;
  AttributeObject* any_object(std::string_view name) const;
  [[noreturn]] static void refuse_type(std::string_view name);

  std::vector<Entry> entries_;
};

Dims to_dims(std::span<const int64_t> values);

}  // namespace linnet
