#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "base/os/system.h"

namespace linnet::os {

inline constexpr bool kCanStartProcesses = kSystem != System::kIos && kSystem != System::kWeb;

inline constexpr const char* kProgramSuffix = kSystem == System::kWindows ? ".exe" : "";

// A program whose standard input and output are a channel to this object. The channel closes
// however this process ends. The program shares its standard error and no other file, and outlives
// a Ctrl-C that the application handles. For one thread at a time.
class ChildProcess {
 public:
  struct Start {
    int error = 0;                // an errno value; ENOSYS without kCanStartProcesses
    bool blames_program = false;  // and not the lack of a channel
  };

  enum class Transfer : uint8_t { kDone, kTimedOut, kClosed };

  ChildProcess();
  ~ChildProcess();  // stops it
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  // Once. A name without a folder is looked for in PATH.
  Start start(const std::filesystem::path& program, const std::string& argument);

  // From start() to stop(), even if it has ended by itself. The next three need it.
  bool is_started() const { return state_ != nullptr; }

  // `patience` is the longest wait for any progress.
  Transfer send(std::string_view bytes, std::chrono::milliseconds patience);
  // Appends at least one byte.
  Transfer receive(std::string& bytes, std::chrono::milliseconds patience);

  // Kills it, unless it has ended. Says how it ended: "exit status 1" or "signal 9".
  std::string stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace linnet::os
