#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "formats/lef/reader.h"
#include "formats/lefx/manifest.h"

namespace linnet::lefx {

// The names of the container's files.
inline constexpr const char* kManifestFile = "extension.json";
inline constexpr const char* kLexiconFile = "lexicon";
inline constexpr std::string_view kPluginFolder = "plugins/";
inline constexpr std::string_view kModelFolder = "files/";  // those that replace the base's

// An open LEFX file, all of whose bytes have been checked. Immutable. Errors name the file.
class Extension {
 public:
  static std::shared_ptr<const Extension> open(const std::filesystem::path& path);
  static std::shared_ptr<const Extension> copying(std::string name, std::string_view bytes);

  // `folder` is where its dependencies may lie, if anywhere.
  Extension(std::shared_ptr<const lef::Reader> reader, std::optional<std::filesystem::path> folder);

  std::string file() const { return reader_->name(); }
  const std::optional<std::filesystem::path>& folder() const { return folder_; }
  const lef::Reader& reader() const { return *reader_; }
  const Manifest& manifest() const { return manifest_; }
  const std::string& name() const { return manifest_.name; }
  Version version() const { return Version::parse(manifest_.version); }

  // Whether it has tensors, files or graphs for the base.
  bool changes_model() const { return changes_model_; }
  bool shapes_speech() const { return manifest_.shapes_speech() || lexicon_.has_value(); }

  // These are valid while this is.
  std::optional<std::string_view> lexicon() const;
  std::string_view plugin_data(const std::string& plugin) const;  // throws if it is not listed

 private:
  std::shared_ptr<const lef::Reader> reader_;
  std::optional<std::filesystem::path> folder_;
  Manifest manifest_;
  std::optional<lef::Bytes> lexicon_;
  std::map<std::string, lef::Bytes> plugin_data_;
  bool changes_model_ = false;
};

BaseModel base_model_of(const lef::Reader& model);

}  // namespace linnet::lefx
