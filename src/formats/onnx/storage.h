#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "base/mapped_file.h"

namespace linnet::onnx {

// The bytes of a message, in a mapped file or in memory. Copies share them.
struct Storage {
  std::string_view bytes;
  // One of these keeps them alive. Only a file's pages may be released: others would become zeros.
  std::shared_ptr<const MappedFile> file;
  std::shared_ptr<const void> owner;
  std::filesystem::path path;  // of the file, beside which external data lies

  static Storage of(std::filesystem::path path, std::shared_ptr<const MappedFile> file) {
    const std::string_view bytes = file->text();
    return {bytes, std::move(file), nullptr, std::move(path)};
  }
};

}  // namespace linnet::onnx
