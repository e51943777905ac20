// The matrix codings, against bytes that are written out by hand from docs/lef.md.
#include <gmock/gmock.h>

#include <random>

#include "base/error.h"
#include "formats/lef/coding_matrix.h"

namespace linnet::lef {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using namespace std::string_literals;

CodedTensor coded(const Shape& shape, const Coding& coding, std::string bytes) {
  bytes.reserve(64);  // a short string's own room is not aligned
  return {DType::kF32, shape, coding, Bytes::of(std::move(bytes))};
}

std::vector<float> decoded(const CodedTensor& tensor) {
  const Tensor elements = decode(tensor);
  return {elements.span<float>().begin(), elements.span<float>().end()};
}

TEST(LefCodings, BytesHaveAScaleForEachGroup) {
  // Two columns, along the last axis, with the scales 0.5 and 2.
  const std::string bytes = "\x00\x38\x00\x40"s + "\x01\xFF\x7F" + "\x81\x00\x03"s;
  EXPECT_THAT(decoded(coded({3, 2}, {"int8", {3, 2, 0}}, bytes)),
              ElementsAre(0.5, -254, -0.5, 0, 63.5, 6));
}

TEST(LefCodings, NibblesRunOnAcrossColumns) {
  const std::string factors = "\x00\x00\x80\x3F\x00\x00\x00\x40\x00\x00\x80\x40"s;  // 1, 2, 4
  const std::string bytes = factors + "\x00\x3C\x00\x38"s + "\x87\x21\x0F";
  EXPECT_THAT(decoded(coded({2, 3}, {"int4", {1, 2, 2}}, bytes)), ElementsAre(7, -16, 4, 1, -1, 0));
}

TEST(LefCodings, PrunedUniformCodesHaveTwoPlanes) {
  const std::string bytes = "\x05\x00\x00\x00"s + "\x00\x00\x00\x3F"s + "\xC8\xFE" + "\x01\x00"s;
  EXPECT_THAT(decoded(coded({1, 3}, {"uniform", {1, 1, 5}}, bytes)), ElementsAre(100, 0, -1));
}

// With a partial group, a partial block, and a column that starts in the middle of a byte.
TEST(LefCodings, EachKindComesBackAsItWasWritten) {
  const MatrixLayout layout = {13, 19, 5};
  std::mt19937 random(1);
  for (const auto& [numbers, largest] : {std::pair(Numbers::kInt4, 7),
                                         {Numbers::kInt8, 127},
                                         {Numbers::kUniform, 100},
                                         {Numbers::kUniform, kLargestUniformCode},
                                         {Numbers::kF32, 9999},
                                         {Numbers::kF16, 999},
                                         {Numbers::kBF16, 99}}) {
    for (const bool prunes : {false, true}) {
      const bool is_integer = numbers >= Numbers::kInt8;
      const int64_t groups = numbers == Numbers::kUniform ? 1 : 3;
      CodedMatrix matrix = {numbers, layout};
      for (int64_t i = 0; prunes && i < 2 * layout.depth(); ++i)
        matrix.kept.push_back(random() % 3 == 0);
      for (int64_t i = 0; is_integer && i < layout.columns * groups; ++i)
        matrix.scales.push_back(static_cast<float>(1 + random() % 9));
      std::vector<float> expected(layout.elements());
      for (int64_t i = 0; i < layout.elements(); ++i) {
        const int64_t column = i / layout.depth();
        const int64_t step = i % layout.depth();
        const auto code =
            static_cast<int16_t>(std::uniform_int_distribution(-largest, largest)(random));
        matrix.codes.push_back(code);
        matrix.values.push_back(code);
        const float scale = is_integer ? matrix.scales[column * groups + step / 32 % groups] : 1;
        if (!prunes || matrix.kept[column / 16 * layout.depth() + step])
          expected[(step / 5 * 19 + column) * 5 + step % 5] = static_cast<float>(code) * scale;
      }
      const CodedTensor tensor = encode_matrix(matrix, DType::kF32, {13, 19, 5});
      EXPECT_EQ(decoded(tensor), expected) << tensor.coding.to_string();
    }
  }
}

TEST(LefCodings, WhatDoesNotFitIsRefused) {
  const std::string bytes = "\x00\x38\x00\x40"s + "\x01\x02\x03\x04\x05\x06";
  const auto refuses = [](const CodedTensor& tensor, const char* words) {
    EXPECT_THAT([&] { decode(tensor); }, ThrowsMessage<Error>(HasSubstr(words)));
  };
  refuses(coded({3, 2}, {"int8", {3, 2, 0}}, bytes + "x"), "more bytes");
  refuses(coded({3, 2}, {"int8", {3, 2, 0}}, bytes.substr(1)), "fewer bytes");
  refuses(coded({3, 2}, {"int8", {3, 2, 0}}, bytes.substr(0, 9) + "\x80"), "-128");
  refuses(coded({3, 2}, {"int3", {3, 2, 0}}, bytes), "unknown");
  refuses(coded({3, 2}, {"int8", {3, 2, 8}}, bytes), "does not suit");
  for (const std::vector<int64_t>& parameters :
       std::vector<std::vector<int64_t>>{{0, 2, 0},
                                         {-3, -2, 0},
                                         {4, 2, 0},
                                         {3, 3, 0},
                                         {3, 2, 2},
                                         {3, 2},
                                         {INT64_MAX, INT64_MAX, 0}}) {
    refuses(coded({3, 2}, {"int8", parameters}, bytes), "does not suit");
  }
  refuses(coded({0, 2}, {"int8", {1, 2, 0}}, ""), "does not suit");
}

}  // namespace
}  // namespace linnet::lef
