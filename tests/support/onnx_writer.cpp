#include "support/onnx_writer.h"

#include <protozero/pbf_writer.hpp>

#include "base/error.h"

namespace linnet::test {
namespace {

std::string typed_input(const std::string& name, int type, const std::string& shape_field) {
  const std::string type_proto = bytes_field(1, integer_field(1, type) + shape_field);
  return bytes_field(11, bytes_field(1, name) + bytes_field(2, type_proto));
}

std::string attribute(const std::string& name, int type, const std::string& value) {
  return bytes_field(5, bytes_field(1, name) + value + integer_field(20, type));
}

}  // namespace

std::string integer_field(uint32_t number, int64_t value) {
  std::string field;
  protozero::pbf_writer(field).add_int64(number, value);
  return field;
}

std::string float_field(uint32_t number, float value) {
  std::string field;
  protozero::pbf_writer(field).add_float(number, value);
  return field;
}

std::string bytes_field(uint32_t number, const std::string& bytes) {
  std::string field;
  protozero::pbf_writer(field).add_bytes(number, bytes);
  return field;
}

std::string tensor(const std::string& name, int type, const std::vector<int64_t>& dims) {
  std::string message;
  for (const int64_t size : dims) message += integer_field(1, size);
  return message + integer_field(2, type) + bytes_field(8, name);
}

std::string float_tensor(const std::string& name, const std::vector<float>& values) {
  return tensor(name, kFloat, {std::ssize(values)}) + bytes_field(9, bytes_of(values));
}

std::string int64_tensor(const std::string& name, const std::vector<int64_t>& values) {
  return tensor(name, kInt64, {std::ssize(values)}) + bytes_field(9, bytes_of(values));
}

std::string int_attribute(const std::string& name, int64_t value) {
  return attribute(name, 2, integer_field(3, value));
}

std::string ints_attribute(const std::string& name, const std::vector<int64_t>& values) {
  std::string fields;
  for (const int64_t value : values) fields += integer_field(8, value);
  return attribute(name, 7, fields);
}

std::string graph_attribute(const std::string& name, const std::string& graph) {
  return attribute(name, 5, bytes_field(6, graph));
}

std::string input(const std::string& name, int type, const std::vector<Size>& shape) {
  std::string dims;
  for (const Size& size : shape) {
    const int* fixed = std::get_if<int>(&size);
    dims += bytes_field(1, fixed != nullptr ? integer_field(1, *fixed)
                                            : bytes_field(2, std::get<std::string>(size)));
  }
  return typed_input(name, type, bytes_field(2, dims));
}

std::string input_of_any_rank(const std::string& name, int type) {
  return typed_input(name, type, {});
}

std::string output(const std::string& name) { return bytes_field(12, bytes_field(1, name)); }

std::string initializer(const std::string& tensor_proto) { return bytes_field(5, tensor_proto); }

std::string node(const std::string& op, const std::vector<std::string>& inputs,
                 const std::vector<std::string>& outputs, const std::string& more_fields) {
  std::string message;
  for (const std::string& name : inputs) message += bytes_field(1, name);
  for (const std::string& name : outputs) message += bytes_field(2, name);
  return bytes_field(1, message + bytes_field(4, op) + more_fields);
}

std::string model(const std::string& graph, int64_t opset, int64_t ir_version) {
  return integer_field(1, ir_version) + bytes_field(7, graph) +
         bytes_field(8, integer_field(2, opset));
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace linnet::test
