// libFuzzer's entry points: linnet_fuzzer --target=NAME [libFuzzer's flags] [FOLDER... | FILE...]
#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string>
#include <string_view>

#include "fuzz/mutators.h"
#include "fuzz/target.h"

namespace {

linnet::fuzz::Target chosen = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

// libFuzzer ignores flags that begin with two dashes.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  for (const std::string_view argument : std::span(*arguments, *count)) {
    for (const auto& [name, target] : linnet::fuzz::targets()) {
      if (argument == "--target=" + name) chosen = target;
    }
  }
  if (chosen != nullptr) return 0;
  fmt::print(stderr, "Give one of:\n");
  for (const auto& entry : linnet::fuzz::targets()) {
    fmt::print(stderr, "  --target={}\n", entry.first);
  }
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  linnet::fuzz::accepts(chosen, {reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  using linnet::fuzz::with_changed_field, linnet::fuzz::with_changed_number;
  linnet::fuzz::Random random(seed);
  const bool is_protobuf = chosen == linnet::fuzz::targets().at("onnx");
  if (random() % 8 < (is_protobuf ? 7 : 2)) {
    const std::string_view bytes(reinterpret_cast<const char*>(data), size);
    const std::string changed =
        is_protobuf ? with_changed_field(bytes, random) : with_changed_number(bytes, random);
    if (changed != bytes && !changed.empty() && changed.size() <= max_size) {
      std::ranges::copy(changed, data);
      return changed.size();
    }
  }
  return LLVMFuzzerMutate(data, size, max_size);
}

// NOLINTEND(readability-identifier-naming)
