#pragma once

#include <optional>
#include <string>
#include <vector>

#include "audio/plugin.h"
#include "base/model_path.h"
#include "formats/lefx/attachments.h"
#include "options.h"

namespace linnet::cli {

// The options of every command whose model may have extensions.
struct ExtensionFlags {
  std::vector<std::string> files;
  std::vector<std::string> blends;
  std::vector<std::string> libraries;

  void declare(Options& options);
  void declare_plugins(Options& options);  // for those that speak

  // Opens the files. Throws a UsageError for a blend that names none of them.
  std::vector<lefx::Request> requests() const;
  std::vector<Plugin> plugins() const;

  // A model that does not speak, as they extend it. Nothing if they leave it as it is.
  std::optional<ModelPath> extended(const std::string& model) const;
};

}  // namespace linnet::cli
