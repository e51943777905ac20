// Which system this build is for. docs/platforms.md explains this folder.
#pragma once

#include <cstdint>
#include <string_view>

namespace linnet::os {

enum class System : uint8_t { kLinux, kAndroid, kMacOs, kIos, kWindows, kWeb };

#if defined(__EMSCRIPTEN__)
inline constexpr System kSystem = System::kWeb;
#elif defined(_WIN32)
inline constexpr System kSystem = System::kWindows;
#elif defined(__ENVIRONMENT_MAC_OS_X_VERSION_MIN_REQUIRED__)
inline constexpr System kSystem = System::kMacOs;
#elif defined(__APPLE__)
inline constexpr System kSystem = System::kIos;
#elif defined(__ANDROID__)
inline constexpr System kSystem = System::kAndroid;
#elif defined(__linux__)
inline constexpr System kSystem = System::kLinux;
#else
#error "src/base/os has no folder for this system"
#endif

inline constexpr bool kIsApple = kSystem == System::kMacOs || kSystem == System::kIos;

// As it reads after "on".
constexpr std::string_view system_name() {
  switch (kSystem) {
    case System::kLinux:
      return "Linux";
    case System::kAndroid:
      return "Android";
    case System::kMacOs:
      return "macOS";
    case System::kIos:
      return "iOS";
    case System::kWindows:
      return "Windows";
    case System::kWeb:
      return "the web";
  }
  return "";
}

}  // namespace linnet::os
