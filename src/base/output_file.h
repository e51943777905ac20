#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace linnet {

// A file that appears whole, at commit(), or not at all. Until then its bytes are in a file with no
// name, so an error, a signal or a kill leaves nothing behind and an older file stays as it was.
//
// A symbolic link is written through. What cannot be replaced (a device, a FIFO, /dev/stdout) is
// written in place. Errors name the path.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  // Appends, without buffering.
  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }

  // False for pipes, devices and descriptors opened for appending.
  bool seekable() const { return origin_.has_value(); }

  // Overwrites bytes written earlier. Needs seekable().
  void write_at(uint64_t offset, std::span<const std::byte> bytes);

  // Call once, last.
  void commit();

 private:
  void open_in_place(int descriptor);
  void open_nameless();
  bool link_as(const std::filesystem::path& name) const;
  void copy_as(const std::filesystem::path& name) const;
  [[noreturn]] void fail_with(int error_number) const;

  std::string name_;              // as the user gave it
  std::filesystem::path target_;  // what commit() creates or replaces; empty if written in place
  int descriptor_ = -1;
  std::optional<int64_t> origin_;  // the position of our first byte
};

// Writes all of `bytes`, whatever interrupts. Returns 0 or an errno value.
int write_fully(int descriptor, std::span<const std::byte> bytes);

}  // namespace linnet
