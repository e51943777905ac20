#include "with_double.h"

#include <cstdlib>
#include <sstream>

#include "backends/cpu/cpu_backend.h"
#include "backends/nnapi/system.h"
#include "base/log.h"
#include "base/own_folder.h"

namespace linnet::testing {

WithDouble::WithDouble() {
  setenv("NNAPI_DOUBLE_LOG", (folder_ / "log").c_str(), 1);
  unsetenv("NNAPI_DOUBLE_DEVICES");
  unsetenv("NNAPI_DOUBLE_FAIL");
  set_log_sink([this](LogLevel /*level*/, const std::string& text) { warnings_ += text + "\n"; });
}

WithDouble::~WithDouble() {
  set_log_sink({});
  EXPECT_EQ(logged("create "), logged("free "));
  if (allows_broken_rules_) return;
  EXPECT_EQ(logged("broken "), 0) << folder_.read("log");
}

std::string WithDouble::library(int level) {
  return own_folder() / fmt::format("libnnapi_double_{}.so", level);
}

void WithDouble::set_devices(const std::string& names) {
  setenv("NNAPI_DOUBLE_DEVICES", names.c_str(), 1);
}

void WithDouble::inject(const std::string& function, int result, int first, int last) {
  setenv("NNAPI_DOUBLE_FAIL", fmt::format("{} {} {} {}", function, result, first, last).c_str(), 1);
}

std::unique_ptr<Backend> WithDouble::backend(const nnapi::Options& options, int level) {
  return make_nnapi_backend(std::make_shared<const nnapi::System>(library(level), ""),
                            make_cpu_backend(kernels::default_isa()), options);
}

int WithDouble::logged(const std::string& text) const {
  std::istringstream log(folder_.read("log"));
  int count = 0;
  for (std::string line; std::getline(log, line);) {
    if (line.find(text) != std::string::npos) ++count;
  }
  return count;
}

}  // namespace linnet::testing
