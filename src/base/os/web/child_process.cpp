// Nothing can be started, so nothing past start() is ever called.
#include "base/os/child_process.h"

#include <cerrno>

namespace linnet::os {

struct ChildProcess::State {};

ChildProcess::ChildProcess() = default;
ChildProcess::~ChildProcess() = default;

ChildProcess::Start ChildProcess::start(const std::filesystem::path& /*program*/,
                                        const std::string& /*argument*/) {
  return {ENOSYS};
}

ChildProcess::Transfer ChildProcess::send(std::string_view /*bytes*/,
                                          std::chrono::milliseconds /*patience*/) {
  return Transfer::kClosed;
}

ChildProcess::Transfer ChildProcess::receive(std::string& /*bytes*/,
                                             std::chrono::milliseconds /*patience*/) {
  return Transfer::kClosed;
}

std::string ChildProcess::stop() { return {}; }

}  // namespace linnet::os
