// Small ONNX files for tests. The field numbers are those of onnx.proto.
#pragma once

#include <cstdint>

#include <functional>
#include <string>

#include <variant>
#include <vector>

namespace linnet::test {

// TensorProto.DataType.
inline constexpr int kFloat = 1;
inline constexpr int kInt8 = 3;
inline constexpr int kInt64 = 7;
inline constexpr int kString = 8;
inline constexpr int kComplex64 = 14;
inline constexpr int kFloat16 = 10;
inline constexpr int kDouble = 11;
inline constexpr int kUint32 = 12;

// One encoded field. A message is the concatenation of its fields.
std::string integer_field(uint32_t number, int64_t value);
std::string float_field(uint32_t number, float value);
std::string bytes_field(uint32_t number, const std::string& bytes);

template <typename T>
std::string bytes_of(const std::vector<T>& values) {
  const auto* first = reinterpret_cast<const char*>(values.data());
  return {first, first + values.size() * sizeof(T)};
}

// A TensorProto, to which the fields that hold its elements are to be appended.
std::string tensor(const std::string& name, int type, const std::vector<int64_t>& dims);
std::string float_tensor(const std::string& name, const std::vector<float>& values);
std::string int64_tensor(const std::string& name, const std::vector<int64_t>& values);

// Fields of a NodeProto.
std::string int_attribute(const std::string& name, int64_t value);
std::string ints_attribute(const std::string& name, const std::vector<int64_t>& values);
std::string graph_attribute(const std::string& name, const std::string& graph);

// Fields of a GraphProto.
using Size = std::variant<int, std::string>;
std::string input(const std::string& name, int type, const std::vector<Size>& shape);
std::string input_of_any_rank(const std::string& name, int type);
std::string output(const std::string& name);
std::string initializer(const std::string& tensor_proto);
std::string node(const std::string& op, const std::vector<std::string>& inputs,
                 const std::vector<std::string>& outputs, const std::string& more_fields = {});

std::string model(const std::string& graph, int64_t opset = 17, int64_t ir_version = 8);

// The message of the Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

}  // namespace linnet::test

#define EXPECT_CONTAINS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)
