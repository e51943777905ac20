#pragma once

#include <memory>
#include <string_view>

#include "linnet/scheduler.h"
#include "runtime/scheduler.h"

namespace linnet::api {

// Null gives null.
std::shared_ptr<Scheduler> scheduler_of(const linnet_scheduler* handle);

// That long from now. Negative, or beyond a year, means never.
Clock::time_point time_after(double milliseconds, std::string_view name);

Urgency urgency_of(linnet_priority priority, double deadline_ms);

}  // namespace linnet::api
