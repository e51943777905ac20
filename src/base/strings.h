// The elements of string tensors. Operators move them as they move numbers, by their bytes, so the
// text belongs not to a tensor but to a pool that outlives every tensor of a run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace linnet {

// A handle to text in a pool. All zero bytes are the empty string. Equal texts may have different
// handles.
class String {
 public:
  String() = default;

  // Copies the text into the pool of this thread's innermost StringScope. Outside any scope, as
  // for a model's constants, the process keeps one copy of each distinct text.
  static String of(std::string_view text);

  std::string_view text() const;

 private:
  friend class StringPool;
  explicit String(const char* record) : record_(record) {}

  const char* record_ = nullptr;  // a uint32_t length, and then the text
};

// For one thread at a time.
class StringPool {
 public:
  static constexpr size_t kMaxBytes = size_t{1} << 31;

  String add(std::string_view text);  // throws past kMaxBytes in all
  void clear();                       // ends the life of its strings

 private:
  std::vector<std::vector<char>> blocks_;  // none grows past the capacity that it starts with
  size_t bytes_ = 0;
};

// While it lives, the strings that this thread makes go to `pool`.
class StringScope {
 public:
  explicit StringScope(StringPool& pool);
  ~StringScope();
  StringScope(const StringScope&) = delete;
  StringScope& operator=(const StringScope&) = delete;

 private:
  StringPool* outer_;
};

}  // namespace linnet
