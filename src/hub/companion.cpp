#include "hub/companion.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "hub/names.h"
#include "hub/repository.h"

namespace linnet {

void fetch_companion(const std::string& model, const std::string& name) {
  const std::string owner_and_name = model.substr(0, model.find(':'));
  const HubSettings settings = HubSettings::from_environment();
  std::error_code absent;
  if (std::filesystem::exists(model, absent) || !is_repository_name(owner_and_name)) return;
  if (settings.offline) return;

  std::filesystem::path folder = model.substr(std::min(owner_and_name.size() + 1, model.size()));
  if (folder.has_extension()) folder = folder.parent_path();
  const std::string path = (folder / name).string();
  Repository repository(settings, owner_and_name);
  const std::vector<std::string> commits = repository.cache().commits();
  if (commits.empty() || repository.find({path}) ||
      repository.cache().is_marked_absent(commits.front(), path)) {
    return;
  }
  try {
    if (std::ranges::count(repository.list(), path) > 0) {
      repository.update({path});
    } else {
      repository.cache().mark_absent(commits.front(), path);
    }
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kIo) throw;
    warn(fmt::format("going on without any {} of {}: {}", name, owner_and_name, error.what()));
  }
}

}  // namespace linnet
