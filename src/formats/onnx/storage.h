#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/mapped_file.h"
#include "ir/constant.h"

namespace linnet::onnx {

// A file, such as a LEF, that holds a model and its external data. Immutable.
class Host {
 public:
  virtual ~Host() = default;

  virtual std::string identity() const = 0;  // as ModelSource's
  virtual std::optional<Constant> tensor(std::string_view location) const = 0;
  virtual void check() const = 0;  // throws, naming itself, if it is damaged
};

// The bytes of a message, in a mapped file or in memory. Copies share them.
struct Storage {
  std::string_view bytes;
  // One of these keeps them alive. Only a file's pages may be released: others would become zeros.
  std::shared_ptr<const MappedFile> file;
  std::shared_ptr<const void> owner;
  std::filesystem::path path;  // of the file, beside which external data lies
  std::shared_ptr<const Host> host;

  static Storage of(std::filesystem::path path, std::shared_ptr<const MappedFile> file) {
    const std::string_view bytes = file->text();
    return {bytes, std::move(file), nullptr, std::move(path)};
  }
};

}  // namespace linnet::onnx
