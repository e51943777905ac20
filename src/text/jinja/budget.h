// The limits that keep a template from crashing, hanging or filling the memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace linnet::jinja {

constexpr size_t kMaxTemplateBytes = size_t{1} << 20;
constexpr size_t kMaxNameBytes = 200;
constexpr size_t kMaxArguments = 200;

// These three keep the stack under a megabyte.
constexpr int kMaxSyntaxDepth = 64;  // of tags and brackets; Jinja2 itself fails soon after
constexpr int kMaxNesting = 200;     // of an expression's tree, and of lists and dicts
constexpr int kMaxDepth = 600;       // of statements and expressions under way, through macro calls

constexpr int64_t kMaxRange = 100'000;              // as in Jinja's sandbox
constexpr size_t kMaxTextBytes = size_t{16} << 20;  // of any string, and of the output
constexpr size_t kMaxSteps = 20'000'000;
constexpr size_t kBytesPerStep = 16;

// While it lives, this thread may spend kMaxSteps. Bytes that are read or allocated count as steps
// too, so the one figure bounds both time and memory. Outside any budget, spending is free.
class Budget {
 public:
  Budget();
  ~Budget();
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

 private:
  friend void spend_bytes(size_t bytes);

  Budget* outer_;
  size_t bytes_left_ = kMaxSteps * kBytesPerStep;
};

void spend_bytes(size_t bytes);
inline void spend_step() { spend_bytes(kBytesPerStep); }

void check_text_size(size_t bytes);
void append(std::string& text, std::string_view more);  // within the limits

// For what Jinja can do and this subset cannot.
[[noreturn]] void unsupported(std::string_view what);

}  // namespace linnet::jinja
