// The handle table and the checks of arguments.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <unordered_map>

#include "api/arguments.h"
#include "api/handles.h"
#include "base/error.h"
#include "linnet/base.h"

namespace linnet::api {
namespace {

constexpr size_t kMaxStructSize = 4096;

struct HandleTable {
  struct Entry {
    std::shared_ptr<void> object;
    HandleKind kind;
  };

  // The caller holds the mutex.
  Entry& at(const void* handle, HandleKind kind, std::string_view argument) {
    if (handle == nullptr) fail_null(argument);
    const auto found = entries.find(reinterpret_cast<uintptr_t>(handle));
    if (found == entries.end()) {
      fail(ErrorCode::kInvalidArgument, "'{}' has been destroyed, or never was a handle", argument);
    }
    if (*found->second.kind.type != *kind.type) {
      fail(ErrorCode::kInvalidArgument, "'{}' is a handle of the kind '{}', not '{}'", argument,
           found->second.kind.name, kind.name);
    }
    return found->second;
  }

  std::mutex mutex;
  std::unordered_map<uintptr_t, Entry> entries;
  // Odd and not small, so that neither an object's address nor a count passes for a handle.
  uintptr_t last_id = 0x1000001;
};

// Never destroyed, so that an application's static destructors can still destroy handles.
HandleTable& handles() {
  static auto* const table = new HandleTable;
  return *table;
}

size_t struct_size_of(const void* versioned, std::string_view name) {
  size_t size = 0;
  std::memcpy(&size, versioned, sizeof size);
  if (size == 0 || size > kMaxStructSize || size % alignof(size_t) != 0) {
    fail(
        ErrorCode::kInvalidArgument,
        "'{}' has a struct_size of {}; set that to the size of the struct, as its _INIT macro does",
        name, size);
  }
  return size;
}

// Copies the fields that both structs have, apart from struct_size.
void copy_fields(void* to, const void* from, size_t size) {
  std::memcpy(static_cast<char*>(to) + sizeof(size_t),
              static_cast<const char*>(from) + sizeof(size_t), size - sizeof(size_t));
}

}  // namespace

void* add_handle(std::shared_ptr<void> object, HandleKind kind) {
  HandleTable& table = handles();
  const std::lock_guard lock(table.mutex);
  do {
    table.last_id += 2;
  } while (table.entries.contains(table.last_id));  // 32-bit numbers can come round again
  // The entry is made first, so that running out of memory destroys no object under the lock.
  HandleTable::Entry& entry = table.entries[table.last_id];
  entry = {std::move(object), kind};
  return reinterpret_cast<void*>(table.last_id);  // NOLINT(performance-no-int-to-ptr)
}

std::shared_ptr<void> find_handle(const void* handle, HandleKind kind, std::string_view argument) {
  HandleTable& table = handles();
  const std::lock_guard lock(table.mutex);
  return table.at(handle, kind, argument).object;
}

std::shared_ptr<void> remove_handle(const void* handle, HandleKind kind) {
  if (handle == nullptr) return nullptr;
  HandleTable& table = handles();
  const std::lock_guard lock(table.mutex);
  std::shared_ptr<void> object = std::move(table.at(handle, kind, kind.name).object);
  table.entries.erase(reinterpret_cast<uintptr_t>(handle));
  return object;
}

void fail_null(std::string_view name) { fail(ErrorCode::kInvalidArgument, "'{}' is null", name); }

void check_array(const void* data, size_t count, size_t element_size, std::string_view name) {
  if (count > 0 && data == nullptr) fail_null(name);
  if (count > PTRDIFF_MAX / element_size) {
    fail(ErrorCode::kInvalidArgument, "'{}' cannot have {} elements", name, count);
  }
}

void check_index(size_t index, size_t count, std::string_view things) {
  if (index < count) return;
  fail(ErrorCode::kInvalidArgument, "'index' is {}, but the number of {} is {}", index, things,
       count);
}

void read_versioned(const void* given, void* known, size_t known_size, std::string_view name) {
  const size_t size = struct_size_of(given, name);
  const size_t common = std::min(size, known_size);
  const auto* bytes = static_cast<const char*>(given);
  if (std::any_of(bytes + common, bytes + size, [](char byte) { return byte != 0; })) {
    fail(ErrorCode::kNotImplemented, "'{}' sets a field that is newer than Linnet {}", name,
         linnet_version_string());
  }
  copy_fields(known, given, common);
}

void clear_versioned(void* result, std::string_view name) {
  const size_t size = struct_size_of(required(result, name), name);
  std::memset(static_cast<char*>(result) + sizeof size, 0, size - sizeof size);
}

void write_versioned(void* result, const void* known, size_t known_size) {
  copy_fields(result, known, std::min(struct_size_of(result, "result"), known_size));
}

}  // namespace linnet::api

size_t linnet_live_handle_count() {
  auto& table = linnet::api::handles();
  const std::lock_guard lock(table.mutex);
  return table.entries.size();
}
