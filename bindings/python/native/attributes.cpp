#include "attributes.h"

#include <span>

#include "values.h"

namespace linnet::python {
namespace {

template <typename Number>
std::vector<Number> numbers_of(nb::handle values) {
  std::vector<Number> numbers;
  for (const nb::handle value : values) numbers.push_back(nb::cast<Number>(value));
  return numbers;
}

nb::object value_of(const linnet_attribute& attribute) {
  switch (attribute.kind) {
    case LINNET_ATTRIBUTE_INTEGER:
      return nb::cast(attribute.integer);
    case LINNET_ATTRIBUTE_REAL:
      return nb::cast(attribute.real);
    case LINNET_ATTRIBUTE_TEXT:
      return decoded({attribute.text, attribute.count});
    case LINNET_ATTRIBUTE_INTEGERS:
      return list_of(attribute.integers, attribute.count);
    case LINNET_ATTRIBUTE_REALS:
      return list_of(attribute.reals, attribute.count);
    case LINNET_ATTRIBUTE_TEXTS:
      return list_of(attribute.texts, attribute.count);
    default:
      if (attribute.tensor == nullptr) return nb::none();
      return array_from(
          [&](linnet_tensor** copy) { return linnet_tensor_copy(attribute.tensor, copy); });
  }
}

}  // namespace

Attributes::Attributes(nb::tuple given) : given_(std::move(given)) {
  for (const nb::handle entry : given_) {
    linnet_attribute& attribute = list.emplace_back();
    attribute.name = text_of(entry[0], "an attribute's name");
    attribute.kind = static_cast<linnet_attribute_kind>(nb::cast<int>(entry[1]));
    const nb::object value = entry[2];
    switch (attribute.kind) {
      case LINNET_ATTRIBUTE_INTEGER:
        attribute.integer = nb::cast<int64_t>(value);
        break;
      case LINNET_ATTRIBUTE_REAL:
        attribute.real = nb::cast<float>(value);
        break;
      case LINNET_ATTRIBUTE_TEXT:
        attribute.text = text_of(value, attribute.name);
        break;
      case LINNET_ATTRIBUTE_INTEGERS:
        attribute.integers = integers_.emplace_back(numbers_of<int64_t>(value)).data();
        attribute.count = nb::len(value);
        break;
      case LINNET_ATTRIBUTE_REALS:
        attribute.reals = reals_.emplace_back(numbers_of<float>(value)).data();
        attribute.count = nb::len(value);
        break;
      case LINNET_ATTRIBUTE_TEXTS:
        attribute.texts =
            texts_.emplace_back(texts_of(nb::cast<nb::tuple>(value), attribute.name)).data();
        attribute.count = nb::len(value);
        break;
      case LINNET_ATTRIBUTE_TENSOR:
        if (value.is_none()) break;
        attribute.tensor =
            tensors_.emplace_back(value, LINNET_DTYPE_UNDEFINED, "the attribute", attribute.name)
                .get();
        break;
      case LINNET_ATTRIBUTE_GRAPH:
        attribute.graph = graph_in(value);
        break;
    }
  }
}

nb::dict attributes_to_python(const linnet_attribute* attributes, size_t count) {
  nb::dict values;
  for (const linnet_attribute& attribute : std::span(attributes, count)) {
    values[attribute.name] = value_of(attribute);
  }
  return values;
}

}  // namespace linnet::python
