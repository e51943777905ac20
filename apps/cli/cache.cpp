#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/temporary_name.h"
#include "command.h"
#include "engine/cache/folder.h"
#include "print.h"

namespace linnet::cli {
namespace {

class Cache : public Command {
 public:
  void declare(Options& options) override {
    options.flag("--clear", clear_, "Remove every compiled model; running programs are not harmed");
    options.flag("--json", json_, "Print the result as JSON");
  }

  void run() override {
    const cache::Folder folder = cache::Folder::from_environment();
    if (clear_) clear(folder);
    const std::vector<cache::Folder::File> files = folder.files();
    uint64_t bytes = 0;
    for (const cache::Folder::File& file : files) bytes += file.size;
    const size_t kernels = std::ranges::count(files, true, &cache::Folder::File::is_kernel);
    if (json_) {
      return print_json(Json::object({{"folder", folder.path().string()},
                                      {"models", files.size() - kernels},
                                      {"kernels", kernels},
                                      {"bytes", bytes},
                                      {"limit_bytes", folder.limit()}}));
    }
    print(format_table(
        {{"folder", folder.path().empty() ? "none; set LINNET_CACHE_DIR" : folder.path().string()},
         {"models", std::to_string(files.size() - kernels)},
         {"GPU kernels", std::to_string(kernels)},
         {"size", fmt::format("{} MB of at most {} MB", bytes >> 20U, folder.limit() >> 20U)}},
        ""));
  }

 private:
  static void clear(const cache::Folder& folder) {
    remove_abandoned_files(folder.path());
    for (const cache::Folder::File& file : folder.files()) {
      std::error_code error;
      std::filesystem::remove(file.path, error);
      if (error) fail(ErrorCode::kIo, "cannot remove {}: {}", file.path.string(), error.message());
    }
  }

  bool clear_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> cache_command() { return std::make_unique<Cache>(); }

}  // namespace linnet::cli
