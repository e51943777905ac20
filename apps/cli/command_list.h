// Every command, and its options as data.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "command.h"

namespace linnet::cli {

struct CommandEntry {
  const char* name;
  const char* summary;
  std::unique_ptr<Command> (*create)();
};

// In the order of the help.
std::span<const CommandEntry> all_commands();

struct OptionInfo {
  std::vector<std::string> names;  // "-o" and "--output"; or "MODEL" for a positional argument
  std::string value_name;          // empty for a flag
  std::string help;
  bool is_required = false;
  bool is_repeatable = false;

  bool is_positional() const { return !names.front().starts_with('-'); }
  std::vector<std::string> choices() const;  // empty unless only these are allowed
};

// Without the hidden ones.
std::vector<OptionInfo> options_of(const CommandEntry& entry);

// These two describe the others.
std::unique_ptr<Command> completion_command();
std::unique_ptr<Command> manual_command();

}  // namespace linnet::cli
