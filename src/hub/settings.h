#pragma once

#include <chrono>
#include <filesystem>
#include <string>

#include "base/environment.h"

namespace linnet {

// How to reach the hub and where its files are kept. docs/hub.md lists the variables.
struct HubSettings {
  std::filesystem::path cache;
  std::string endpoint;  // without a final slash
  bool offline = false;
  bool symlinks = true;
  bool progress = true;

  // The longest silence before a request is given up.
  std::chrono::milliseconds metadata_timeout{};
  std::chrono::milliseconds download_timeout{};

  static HubSettings from_environment();
};

// The user's access token, or nothing. It is read only when a request is about to be made.
std::string hub_token();

}  // namespace linnet
