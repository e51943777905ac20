#pragma once

namespace linnet::os {

// The processors that this process may run on, capped by its container's quota. 0 if unknown.
int processor_count();

// Arm's SDOT and UDOT. False on any other architecture.
bool has_arm_dot_product();

}  // namespace linnet::os
