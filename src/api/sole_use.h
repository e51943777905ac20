#pragma once

#include <atomic>
#include <string_view>

#include "base/error.h"

namespace linnet::api {

// Claims an object that serves one call at a time. A second call fails, where a lock could
// deadlock.
class SoleUse {
 public:
  SoleUse(std::atomic<bool>& is_busy, std::string_view refusal) : is_busy_(is_busy) {
    if (is_busy.exchange(true)) fail(ErrorCode::kInvalidArgument, "{}", refusal);
  }
  ~SoleUse() { is_busy_ = false; }
  SoleUse(const SoleUse&) = delete;
  SoleUse& operator=(const SoleUse&) = delete;

 private:
  std::atomic<bool>& is_busy_;
};

}  // namespace linnet::api
