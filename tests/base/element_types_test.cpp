#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "base/convert.h"
#include "base/error.h"
#include "base/packing.h"
#include "base/small_floats.h"
#include "base/strings.h"

namespace linnet {
namespace {

using ::testing::ElementsAre;

TEST(SmallFloats, TheQuickConversionsAgreeWithTheGeneralOnes) {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const auto half = static_cast<uint16_t>(bits);
    const double exact = decode_float(DType::kF16, bits);
    if (std::isnan(exact)) {
      ASSERT_TRUE(std::isnan(from_float16(to_float16(from_float16(half)))));
      continue;
    }
    ASSERT_EQ(from_float16(half), exact);
    for (const double factor : {1.0, 1 + 0x1p-11, 1 + 0x1p-12, 0.5, 1.5}) {
      const auto value = static_cast<float>(exact * factor);
      ASSERT_EQ(to_float16(value), encode_float(DType::kF16, value, {.saturate = false})) << value;
      ASSERT_EQ(to_bfloat16(value), encode_float(DType::kBF16, value, {.saturate = false}));
    }
  }
}

TEST(Packing, TheFirstElementIsInTheLowestBits) {
  const std::array<int8_t, 3> elements = {-8, 7, -1};
  std::array<uint8_t, 2> packed{};
  pack_elements(DType::kI4, elements.data(), packed.data(), 3);
  EXPECT_THAT(packed, ElementsAre(0x78, 0x0f));
  std::array<int8_t, 3> again{};
  unpack_elements(DType::kI4, packed.data(), again.data(), 3);
  EXPECT_EQ(again, elements);
}

TEST(Packing, EveryWidthAndLengthComesBack) {
  for (int bits = 1; bits <= 8; ++bits) {
    for (int count = 0; count < 70; ++count) {
      std::vector<uint8_t> codes;
      for (int i = 0; i < count; ++i) codes.push_back((i * 37 + 11) % (1 << bits));
      std::vector<uint8_t> packed((count * bits + 7) / 8);
      std::vector<uint8_t> again(count);
      pack_bits(bits, codes.data(), packed.data(), count);
      unpack_bits(bits, packed.data(), again.data(), count);
      ASSERT_EQ(again, codes) << bits;
    }
  }
}

TEST(Convert, IntegersWrapWhenNarrowedToFourBits) {
  const std::array<int64_t, 4> wide = {7, 8, -9, 17};
  std::array<int8_t, 4> narrow{};
  convert(DType::kI64, wide.data(), 1, DType::kI4, narrow.data(), 4);
  EXPECT_THAT(narrow, ElementsAre(7, -8, 7, 1));
}

TEST(Strings, AreNotNumbers) {
  const String one = String::of("1");
  EXPECT_THROW(read_as<double>(DType::kString, &one), Error);
}

TEST(Strings, ThoseMadeOutsideAScopeOutliveItAndAreKeptOnce) {
  const String lasting = String::of("constant");
  StringPool pool;
  {
    const StringScope scope(pool);
    EXPECT_NE(String::of("constant").text().data(), lasting.text().data());
  }
  pool.clear();
  EXPECT_EQ(lasting.text(), "constant");
  EXPECT_EQ(String::of("constant").text().data(), lasting.text().data());
}

TEST(Strings, StayPutAsThePoolGrows) {
  StringPool pool;
  std::vector<String> strings;
  for (size_t i = 0; i < 100; ++i) strings.push_back(pool.add(std::string(i * i * 9, 'x')));
  for (size_t i = 0; i < 100; ++i) ASSERT_EQ(strings[i].text(), std::string(i * i * 9, 'x'));
}

}  // namespace
}  // namespace linnet
