// The small parts of the canonical graph, to and from JSON. Readers throw on anything else.
#pragma once

#include <functional>
#include <span>

#include "base/json.h"
#include "base/json_field.h"
#include "formats/lef/stored_operators.h"
#include "formats/onnx/ports.h"
#include "ir/outline.h"

namespace linnet::lef {

// A stored graph numbers its symbols in the order in which they get their values.
using SymbolNumber = std::function<size_t(SymbolId)>;

Json size_to_json(const Dim& size, const SymbolNumber& number_of);
Dim read_size(const JsonField& field, std::span<const Dim> symbols);
Dims read_sizes(const JsonField& field, std::span<const Dim> symbols);

Json real_to_json(float real);
Attribute read_attribute(const JsonField& field, AttributeKind kind, std::span<const Dim> symbols);

// "type", "container" and "shape".
Json::Members outline_to_json(const Outline& outline, const SymbolNumber& number_of);
Outline read_outline(const JsonField& field, std::span<const Dim> symbols);

Json port_to_json(const DeclaredPort& port);
DeclaredPort read_port(const JsonField& field);

Json requirement_to_json(const Requirement& requirement, const SymbolNumber& number_of);
Requirement read_requirement(const JsonField& field, std::span<const Dim> symbols);

}  // namespace linnet::lef
