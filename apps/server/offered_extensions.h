#pragma once

#include <set>
#include <vector>

#include "audio/plugin.h"
#include "formats/lefx/attachments.h"

namespace linnet::server {

// Deals the extensions that a server was given to the voices and models that they fit.
class OfferedExtensions {
 public:
  OfferedExtensions(std::vector<lefx::Request> requests, std::vector<Plugin> plugins)
      : requests_(std::move(requests)), plugins_(std::move(plugins)) {}

  const std::vector<lefx::Request>& all() const { return requests_; }
  const std::vector<Plugin>& plugins() const { return plugins_; }

  // Those for the model that has `none`. One without a base is for every voice.
  std::vector<lefx::Request> take_for(const lefx::Attachments& none, bool is_voice);

  // Throws if one has fitted nothing.
  void check_all_taken() const;

 private:
  std::vector<lefx::Request> requests_;
  std::vector<Plugin> plugins_;
  std::set<const lefx::Extension*> taken_;
};

}  // namespace linnet::server
