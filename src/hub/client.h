#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "hub/http.h"
#include "hub/settings.h"

namespace linnet {

// A file at one commit. The commit and the etag have passed hub/names.h.
struct RemoteFile {
  std::string path;
  std::string commit;
  std::string etag;
  uint64_t size = 0;
};

struct Listing {
  std::string commit;
  std::vector<std::string> paths;
};

// Asks the hub about one repository, with redirects and retries. It knows nothing of the cache.
class HubClient {
 public:
  // Throws if the settings say to stay offline.
  HubClient(HubSettings settings, std::string repository);

  Listing list();
  RemoteFile describe(const std::string& revision, const std::string& path);

  // Gives `write` each byte of the file from `offset` on, once and in order, resuming if the
  // connection breaks.
  void read(const RemoteFile& file, uint64_t offset,
            const std::function<void(std::string_view)>& write);

 private:
  // `settles` sees each response, and may end the chain of redirects by returning true.
  HttpResponse follow(HttpRequest request,
                      const std::function<bool(const HttpResponse&)>& settles = {});
  void retry(const std::function<void()>& attempt);
  [[noreturn]] void refuse(const HttpResponse& response, const std::string& url) const;
  std::string url_of(const std::string& revision, const std::string& path) const;

  HubSettings settings_;
  std::string repository_;
  std::string token_;
  bool answered_ = false;
  int failures_ = 0;  // since the last progress
};

}  // namespace linnet
