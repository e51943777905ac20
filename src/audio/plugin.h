#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "audio/effect.h"

struct linnet_plugin;  // NOLINT(readability-identifier-naming)

namespace linnet {

// A library that follows linnet/plugin.h. It is never closed, so copies are cheap and safe.
class Plugin {
 public:
  // This runs the library's code, so `library` must come from the user, and never from a model.
  explicit Plugin(const std::filesystem::path& library);

  std::string name() const;

  // `data` must outlive the effect. Throws if the plug-in refuses it.
  std::unique_ptr<Effect> make_effect(std::string_view data, int sample_rate) const;

 private:
  const linnet_plugin* functions_ = nullptr;
};

}  // namespace linnet
