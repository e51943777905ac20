#include "hub/repository.h"

#include <utility>

#include "base/error.h"
#include "base/os/system.h"
#include "hub/download.h"

namespace linnet {

Repository::Repository(HubSettings settings, std::string name)
    : settings_(std::move(settings)), name_(std::move(name)), cache_(settings_.cache, name_) {
  if (os::kSystem == os::System::kWeb) {
    fail(ErrorCode::kIo, "{} is not among the files that the model was loaded from", name_);
  }
}

std::optional<std::filesystem::path> Repository::find(const std::vector<std::string>& paths) const {
  const auto commit = cache_.commit_with(paths);
  if (!commit) return std::nullopt;
  return cache_.snapshot(*commit);
}

std::filesystem::path Repository::update(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    try {
      const RemoteFile file = client().describe(revision_, path);
      revision_ = file.commit;
      download(client(), file, cache_, settings_);
    } catch (const Error& error) {
      throw error.within(fmt::format("cannot download {} from {}",
                                     std::filesystem::path(path).filename().string(), name_));
    }
  }
  cache_.set_main(revision_);
  return cache_.snapshot(revision_);
}

std::vector<std::string> Repository::list() {
  try {
    Listing listing = client().list();
    revision_ = listing.commit;
    return std::move(listing.paths);
  } catch (const Error& error) {
    throw error.within("cannot download from " + name_);
  }
}

HubClient& Repository::client() {
  if (!client_) client_.emplace(settings_, name_);
  return *client_;
}

}  // namespace linnet
