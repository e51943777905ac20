// A tensor that is a function of one tensor of 8-bit codes is known by its 256 values. The graph
// itself carries that knowledge, as linnet.Lookup nodes, most of which end up unread.
#pragma once

#include <functional>
#include <optional>

#include "ir/builder.h"

namespace linnet::passes {

inline constexpr std::string_view kLookup = "linnet.Lookup";

// real = (code - zero) * scale
struct Affine {
  float scale = 1;
  int64_t zero = 0;
};

struct Coded {
  Value* codes = nullptr;  // uint8, or int8 that stands for the codes 128 higher
  Tensor table;            // float32, uint8 or int8, by unsigned code

  // A constant is not coded.
  static std::optional<Coded> of(Value* value);

  // The same tensor, in terms of the first codes that its own were looked up from.
  Coded from_origin() const;

  std::optional<Affine> affine() const;
  bool has_table_of(const Coded& other) const;
  Value* unsigned_codes(Builder& builder) const;

  // The tensor itself. Bytes are looked up as uint8 first, so that integer layers can read them.
  Value* add_to(Builder& builder) const;
};

// Entry i is outer[inner[i]], for an inner table of bytes.
Tensor composed(const Tensor& inner, const Tensor& outer);

// From uint8 codes to those of a model's own type.
Value* as_model_codes(Builder& builder, Value* codes, DType dtype);

// Whether it is a QuantizeLinear to bytes, with one constant scale, in float32.
bool is_plain_quantize(const Node& node);

// Whether its plain loop can be applied to tables.
bool works_on_tables(const Node& node);

// `table_of` is asked about each input that is not a constant with one element.
Tensor apply_to_tables(const Node& node, const std::function<Tensor(size_t input)>& table_of);

}  // namespace linnet::passes
