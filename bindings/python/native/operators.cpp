#include "operators.h"

#include <cstring>
#include <span>

#include "attributes.h"
#include "values.h"

namespace linnet::python {
namespace {

size_t byte_count(const linnet_operand& operand) {
  return operand.element_count * ((linnet_dtype_bits(operand.dtype) + 7) / 8);
}

// Each is None, or (type, shape, elements or None). The elements are a copy, since Python may keep
// them.
nb::list operands_to_python(std::span<const linnet_operand> operands, bool with_elements) {
  nb::list list;
  for (const linnet_operand& operand : operands) {
    if (operand.dtype == LINNET_DTYPE_UNDEFINED) {
      list.append(nb::none());
      continue;
    }
    const nb::object elements = with_elements && operand.data != nullptr
                                    ? nb::object(nb::bytearray(operand.data, byte_count(operand)))
                                    : nb::none();
    list.append(nb::make_tuple(static_cast<int>(operand.dtype),
                               list_of(operand.shape, operand.rank), elements));
  }
  return list;
}

nb::object ask(void* user, const char* method, const linnet_operator_call& call, bool computes) {
  return nb::handle(static_cast<PyObject*>(user))
      .attr(method)(operands_to_python({call.inputs, call.input_count}, computes),
                    operands_to_python({call.outputs, call.output_count}, false),
                    attributes_to_python(call.attributes, call.attribute_count));
}

// Python has checked the number, types and shapes of both methods' results.
linnet_status infer(const linnet_operator_call* call, void* user) {
  return shielded([&] {
    const nb::object answers = ask(user, "_infer", *call, /*computes=*/false);
    for (size_t index = 0; index < call->output_count; ++index) {
      linnet_operand& output = call->outputs[index];
      output.dtype = static_cast<linnet_dtype>(nb::cast<int>(answers[index][0]));
      output.rank = 0;
      for (const nb::handle size : answers[index][1]) {
        if (output.rank == LINNET_MAX_RANK) throw nb::value_error("an output has too many axes");
        output.shape[output.rank++] = nb::cast<int64_t>(size);
      }
    }
  });
}

linnet_status compute(const linnet_operator_call* call, void* user) {
  return shielded([&] {
    const nb::object results = ask(user, "_compute", *call, /*computes=*/true);
    for (size_t index = 0; index < call->output_count; ++index) {
      const auto elements = nb::cast<nb::bytes>(results[index]);
      const linnet_operand& output = call->outputs[index];
      if (elements.size() != byte_count(output)) throw nb::value_error("an output has wrong bytes");
      if (elements.size() > 0) std::memcpy(output.data, elements.data(), elements.size());
    }
  });
}

}  // namespace

OperatorsHandle make_operators(const nb::tuple& operators) {
  OperatorsHandle set;
  if (operators.empty()) return set;
  call([&] { return linnet_operators_create(set.out()); });
  for (const nb::handle one : operators) {
    Options facts(nb::cast<nb::dict>(one.attr("_definition")));
    const Attributes attributes(nb::cast<nb::tuple>(facts.take("attributes")));
    linnet_operator_definition definition = LINNET_OPERATOR_DEFINITION_INIT;
    facts.read("domain", definition.domain);
    facts.read("name", definition.name);
    facts.read("min_inputs", definition.min_inputs);
    facts.read("max_inputs", definition.max_inputs);
    facts.read("outputs", definition.max_outputs);
    definition.min_outputs = definition.max_outputs;
    facts.read("required_attributes", definition.required_attribute_count);
    facts.read("pure", definition.is_pure);
    bool has_shapes = false;
    facts.read("has_shapes", has_shapes);
    definition.attributes = attributes.list.data();
    definition.attribute_count = attributes.list.size();
    definition.infer = has_shapes ? infer : nullptr;
    definition.compute = compute;
    definition.user = one.ptr();
    check(linnet_operators_add(set.get(), &definition));
  }
  return set;
}

}  // namespace linnet::python
