#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hub/cache.h"
#include "hub/client.h"
#include "hub/settings.h"

namespace linnet {

// The main branch of a model repository: its cache, and the hub behind that.
class Repository {
 public:
  Repository(HubSettings settings, std::string name);

  const std::string& name() const { return name_; }
  const RepositoryCache& cache() const { return cache_; }

  // A snapshot folder that holds all of `paths`, if there is one. Makes no request.
  std::optional<std::filesystem::path> find(const std::vector<std::string>& paths) const;

  // The same, after downloading the newest `paths`, in order and all from one commit.
  std::filesystem::path update(const std::vector<std::string>& paths);

  std::vector<std::string> list();

 private:
  HubClient& client();

  HubSettings settings_;
  std::string name_;
  RepositoryCache cache_;
  std::optional<HubClient> client_;
  std::string revision_ = "main";  // a commit, once the hub has said which
};

}  // namespace linnet
