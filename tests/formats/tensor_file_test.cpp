#include "formats/tensor_file.h"

#include <gtest/gtest.h>

#include <random>

#include "base/convert.h"
#include "support/onnx_writer.h"
#include "support/scratch_folder.h"

namespace linnet::test {
namespace {

using namespace std::string_literals;
using Numbers = std::vector<double>;

Numbers numbers_of(const TensorView& view) {
  Numbers numbers(static_cast<size_t>(view.elements()));
  convert(view.dtype, view.data, 1, DType::kF64, numbers.data(), view.elements());
  return numbers;
}

std::string npy(const std::string& header, const std::string& data) {
  return "\x93NUMPY\x01\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

class TensorFile : public testing::Test {
 protected:
  Tensor read(const std::string& name, const std::string& bytes, const char* shape = "[...]") {
    return read_tensor_file(folder_.write(name, bytes), DeclaredShape::parse(shape));
  }

  std::string refusal(const std::string& name, const std::string& bytes,
                      const char* shape = "[...]") {
    return error_of([&] { read(name, bytes, shape); });
  }

  ScratchFolder folder_;
};

TEST_F(TensorFile, DecodesTypedFieldsPackedOrNot) {
  const auto numbers = [&](int type, const std::string& fields) {
    return numbers_of(read("t.pb", tensor("t", type, {2}) + fields));
  };
  EXPECT_EQ(numbers(kFloat, bytes_field(4, bytes_of<float>({1.5, -2}))), (Numbers{1.5, -2}));
  EXPECT_EQ(numbers(kFloat, float_field(4, 1.5) + float_field(4, -2)), (Numbers{1.5, -2}));
  EXPECT_EQ(numbers(kDouble, bytes_field(10, bytes_of<double>({0.1, 3}))), (Numbers{0.1, 3}));
  EXPECT_EQ(numbers(kInt64, bytes_field(7, "\xAC\x02") + integer_field(7, -1)), (Numbers{300, -1}));
  EXPECT_EQ(numbers(kInt8, integer_field(5, -128) + integer_field(5, 5)), (Numbers{-128, 5}));
  EXPECT_EQ(numbers(kUint32, integer_field(11, 4'000'000'000) + integer_field(11, 0)),
            (Numbers{4e9, 0}));
  EXPECT_EQ(numbers(kFloat16, integer_field(5, 0x3C00) + integer_field(5, 0xC100)),
            (Numbers{1, -2.5}));
}

TEST_F(TensorFile, ChecksSizesBeforeAllocating) {
  EXPECT_CONTAINS(refusal("t.pb", tensor("t", kFloat, {3}) + bytes_field(9, "abcd")),
                  "t.pb: it holds 4 bytes, but float32[3] takes 12");
  EXPECT_CONTAINS(refusal("t.pb", tensor("t", kFloat, {1 << 20, 1 << 19})), "it holds 0 elements");
  EXPECT_CONTAINS(refusal("t.pb", tensor("t", kFloat, {1 << 30, 1 << 30, 1 << 30})), "the limit");
  EXPECT_CONTAINS(refusal("t.pb", tensor("t", kFloat, {-1})), "negative");
  EXPECT_CONTAINS(refusal("t.npy", npy("{'descr': '<f4', 'shape': (1000000000,)}", "abcd")),
                  "cut off");
}

TEST_F(TensorFile, ReadsBigEndianFortranOrder) {
  const Tensor result =
      read("t.npy", npy("{'shape': (2L, 3L), \"fortran_order\": True, 'descr': '>i2'}\n",
                        "\0\1\0\4\0\2\0\5\0\3\1\0"s));
  EXPECT_EQ(result.describe(), "int16[2, 3]");
  EXPECT_EQ(numbers_of(result), (Numbers{1, 2, 3, 4, 5, 256}));
}

TEST_F(TensorFile, ReadsWhatItWrites) {
  for (const Tensor& original : {Tensor::floats({2, 2}, {1, 2, 3, 4}), Tensor::integers({}, {-7}),
                                 Tensor::floats({3, 0}, {})}) {
    const std::string data(original.as<char>(), original.byte_size());
    for (const char* name : {"t.npy", "t.pb"}) {
      const Tensor copy = read(name, tensor_file_header(name, {"t", original}) + data);
      EXPECT_EQ(copy.describe(), original.describe());
      EXPECT_EQ(numbers_of(copy), numbers_of(original));
    }
    EXPECT_EQ(tensor_file_header("t.npy", {"t", original}).size() % 64, 0U);
  }
}

TEST_F(TensorFile, ARawFileTakesTheDeclaredShape) {
  const std::string six(24, '\0');
  EXPECT_EQ(read("t.f32", six, "[2, 3]").describe(), "float32[2, 3]");
  EXPECT_EQ(read("t.i32", six, "[1, n, 2]").describe(), "int32[1, 3, 2]");
  EXPECT_EQ(read("t.f32", "", "[?, 2]").describe(), "float32[0, 2]");
  EXPECT_CONTAINS(refusal("t.f32", six, "[n, 4]"), "6 elements do not make the shape [n, 4]");
  EXPECT_CONTAINS(refusal("t.f32", six, "[n, 0]"), "6 elements do not make the shape [n, 0]");
  EXPECT_CONTAINS(refusal("t.f32", six, "[n, m]"), "more than one size open");
  EXPECT_CONTAINS(refusal("t.f32", "abcde", "[n]"), "not a whole number");
}

TEST_F(TensorFile, AMutatedFileIsReadOrGivesAnError) {
  const Tensor original = Tensor::floats({2, 3}, {1, 2, 3, 4, 5, 6});
  const std::string data(original.as<char>(), original.byte_size());
  std::mt19937 random(2);
  for (const char* name : {"t.npy", "t.pb"}) {
    const std::string whole = tensor_file_header(name, {"t", original}) + data;
    for (size_t size = 0; size < whole.size(); ++size) {
      EXPECT_CONTAINS(refusal(name, whole.substr(0, size)), name);
    }
    for (int trial = 0; trial < 500; ++trial) {
      std::string bytes = whole;
      bytes[random() % bytes.size()] = static_cast<char>(random());
      const std::string message = refusal(name, bytes);
      if (message != "no error") {
        EXPECT_CONTAINS(message, name);
      }
    }
  }
}

}  // namespace
}  // namespace linnet::test
