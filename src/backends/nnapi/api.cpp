#include "backends/nnapi/api.h"

#include <array>
#include <string_view>

namespace linnet::nnapi {

void check_result(const char* function, int result) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"NO_ERROR", "OUT_OF_MEMORY", "INCOMPLETE", "UNEXPECTED_NULL", "BAD_DATA", "OP_FAILED",
       "BAD_STATE", "UNMAPPABLE", "OUTPUT_INSUFFICIENT_SIZE", "UNAVAILABLE_DEVICE",
       "MISSED_DEADLINE_TRANSIENT", "MISSED_DEADLINE_PERSISTENT", "RESOURCE_EXHAUSTED_TRANSIENT",
       "RESOURCE_EXHAUSTED_PERSISTENT", "DEAD_OBJECT"});
  if (result == 0) return;
  if (result < 0 || result >= std::ssize(kNames)) {
    fail(ErrorCode::kHardware, "NNAPI's {} failed with the code {}", function, result);
  }
  fail(ErrorCode::kHardware, "NNAPI's {} failed with {}", function, kNames[result]);
}

}  // namespace linnet::nnapi
