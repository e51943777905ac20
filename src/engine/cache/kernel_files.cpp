// A file holds a checksum of the rest, in 16 hexadecimal digits, then the key, then the binary.
#include "engine/cache/kernel_files.h"

#include <fstream>
#include <sstream>

#include "base/error.h"
#include "base/log.h"
#include "base/output_file.h"
#include "engine/cache/folder.h"
#include "engine/cache/unusable.h"
#include "kernels/checksum/checksum.h"

namespace linnet::cache {
namespace {

constexpr size_t kChecksumDigits = 16;

std::string checksum_of(std::string_view contents) {
  return fmt::format("{:016x}", kernels::checksum(std::as_bytes(std::span(contents))));
}

class KernelFiles : public gpu::KernelCache {
 public:
  explicit KernelFiles(Folder folder) : folder_(std::move(folder)) {}

  std::string find(const std::string& key) const override {
    const std::filesystem::path path = folder_.kernel_file_for(key);
    std::ostringstream read;
    read << std::ifstream(path, std::ios::binary).rdbuf();
    const std::string file = std::move(read).str();
    if (file.size() <= kChecksumDigits + key.size()) return {};
    const std::string_view contents = std::string_view(file).substr(kChecksumDigits);
    if (!contents.starts_with(key) || !file.starts_with(checksum_of(contents))) return {};
    std::error_code read_only;
    std::filesystem::last_write_time(path, std::filesystem::file_time_type::clock::now(),
                                     read_only);
    return std::string(contents.substr(key.size()));
  }

  void keep(const std::string& key, const std::string& binary) const override {
    const std::string contents = key + binary;
    const auto note = [](const std::exception& cause) {
      log_message(LogLevel::kInfo, fmt::format("a kernel is not cached: {}", cause.what()));
    };
    try {
      folder_.make_room(contents.size());
      OutputFile file(folder_.kernel_file_for(key));
      file.write(checksum_of(contents) + contents);
      file.commit();
    } catch (const Unusable& cause) {
      note(cause);
    } catch (const Error& cause) {
      note(cause);
    }
  }

 private:
  Folder folder_;
};

}  // namespace

std::shared_ptr<const gpu::KernelCache> open_kernel_files() {
  Folder folder = Folder::from_environment();
  return folder.is_on() ? std::make_shared<KernelFiles>(std::move(folder)) : nullptr;
}

}  // namespace linnet::cache
