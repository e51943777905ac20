#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace linnet::packing {

// real = (code - zero) * scale, for codes from 0 to 255.
struct CodeScale {
  float scale = 1;
  uint8_t zero = 0;
};

// Finds the codes that suit some numbers, which it must see twice.
class ValueRange {
 public:
  // The first time. False if one is not finite.
  bool cover(std::span<const float> numbers);

  // The second time.
  void count(std::span<const float> numbers);

  // Those with the least squared error, which may clip a few numbers to round the rest more finely.
  CodeScale best_codes() const;

 private:
  double error_with(const CodeScale& codes) const;

  double low_ = 0;  // zero is always inside, so that padding has a code
  double high_ = 0;
  std::vector<int64_t> counts_;  // of all but exact zeros, which cost nothing
};

}  // namespace linnet::packing
