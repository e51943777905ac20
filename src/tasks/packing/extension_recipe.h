// What a user says of an extension that is to be packed.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "formats/lefx/manifest.h"

namespace linnet::packing {

struct ExtensionRecipe {
  // A manifest as users write it, whose paths start from its folder. Errors name the file.
  static ExtensionRecipe read(const std::filesystem::path& file, const std::string& default_name);

  void add_lexicon(const std::filesystem::path& file);  // in place of any other
  void add_plugin_data(const std::string& plugin, const std::filesystem::path& file);

  lefx::Manifest manifest;  // without a base or tensors
  bool has_kind = false;    // otherwise it follows from what the extension holds
  std::optional<std::string> lexicon;
  std::map<std::string, std::string> plugin_data;
};

}  // namespace linnet::packing
