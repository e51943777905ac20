#pragma once

#include <memory>

#include "backends/webnn/host.h"

namespace linnet::webnn {

// The Host of the JavaScript around this code, which only the web has.
std::shared_ptr<Host> open_script_host();

}  // namespace linnet::webnn
