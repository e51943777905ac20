#include "base/os/self.h"

#include <span>
#include <string_view>

#include "base/os/windows/win32.h"

namespace linnet::os {
namespace {

namespace fs = std::filesystem;

// It also pins the module, since the library's threads may outlive a FreeLibrary.
HMODULE own_module() {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<const wchar_t*>(&own_module), &module);
  return module;
}

[[maybe_unused]] const HMODULE kPinnedAtLoad = own_module();

fs::path file_of(HMODULE module) {
  return text_from(
      [&](wchar_t* buffer, DWORD size) { return GetModuleFileNameW(module, buffer, size); });
}

// From the CodeView record: "RSDS", a GUID and a count of the links that have kept that GUID.
std::string read_debug_id() {
  constexpr std::string_view kMark = "RSDS";
  constexpr size_t kIdBytes = 16 + 4;
  const auto* base = reinterpret_cast<const char*>(own_module());
  if (base == nullptr) return {};
  const auto* headers = reinterpret_cast<const IMAGE_NT_HEADERS*>(
      base + reinterpret_cast<const IMAGE_DOS_HEADER*>(base)->e_lfanew);
  const auto& table = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_DEBUG];
  const std::span entries(
      reinterpret_cast<const IMAGE_DEBUG_DIRECTORY*>(base + table.VirtualAddress),
      table.Size / sizeof(IMAGE_DEBUG_DIRECTORY));
  for (const IMAGE_DEBUG_DIRECTORY& entry : entries) {
    if (entry.Type != IMAGE_DEBUG_TYPE_CODEVIEW || entry.AddressOfRawData == 0) continue;
    const std::string_view record(base + entry.AddressOfRawData, entry.SizeOfData);
    if (record.starts_with(kMark)) return std::string(record.substr(kMark.size(), kIdBytes));
  }
  return {};
}

}  // namespace

fs::path own_file() { return file_of(own_module()); }

fs::path program_file() { return file_of(nullptr); }

const std::string& build_id() {
  static const std::string id = read_debug_id();
  return id;
}

int64_t process_id() { return GetCurrentProcessId(); }

}  // namespace linnet::os
