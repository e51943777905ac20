#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "backends/nnapi/nnapi_backend.h"
#include "support/scratch_folder.h"

namespace linnet::testing {

// Sets up the double, and afterwards checks that every object was freed and no rule broken.
class WithDouble : public ::testing::Test {
 public:
  WithDouble();
  ~WithDouble() override;

 protected:
  static std::string library(int level);
  static void set_devices(const std::string& names);
  // Those calls of the function, counted from 1, give `result`.
  static void inject(const std::string& function, int result, int first = 1, int last = 1 << 30);

  static std::unique_ptr<Backend> backend(const nnapi::Options& options, int level = 29);

  // How many lines of the double's log hold this text.
  int logged(const std::string& text) const;

  const std::string& warnings() const { return warnings_; }  // a line for each
  void allow_broken_rules() { allows_broken_rules_ = true; }

 private:
  ScratchFolder folder_;
  std::string warnings_;
  bool allows_broken_rules_ = false;
};

}  // namespace linnet::testing
