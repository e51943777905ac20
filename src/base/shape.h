#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace linnet {

inline constexpr size_t kMaxRank = 10;
inline constexpr int64_t kMaxElements = int64_t{1} << 40;

// One integer per axis (sizes, strides or an index), stored inline so that runs do not allocate.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes) : Shape(std::span(sizes.begin(), sizes.size())) {}
  explicit Shape(std::span<const int64_t> sizes);
  static Shape filled(size_t rank, int64_t value);

  size_t rank() const { return rank_; }
  int64_t operator[](size_t axis) const { return sizes_[axis]; }
  int64_t& operator[](size_t axis) { return sizes_[axis]; }
  int64_t back() const { return sizes_[rank_ - 1]; }
  const int64_t* begin() const { return sizes_.data(); }
  const int64_t* end() const { return sizes_.data() + rank_; }
  void push_back(int64_t size);  // throws past kMaxRank

  // The product of the sizes of axes [first, last).
  int64_t elements(size_t first, size_t last) const;
  int64_t elements() const { return elements(0, rank_); }

  // As elements(), for sizes not yet trusted: throws if one is negative, or if the non-zero ones
  // multiply past kMaxElements.
  int64_t checked_elements() const;

  // Row-major, in elements.
  Shape strides() const;

  bool operator==(const Shape& other) const;
  std::string to_string() const;  // "[1, 80]"

 private:
  std::array<int64_t, kMaxRank> sizes_{};
  size_t rank_ = 0;
};

}  // namespace linnet
