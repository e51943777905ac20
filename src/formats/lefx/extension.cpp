#include "formats/lefx/extension.h"

#include <algorithm>

namespace linnet::lefx {
namespace {

bool is_part_of_model(const lef::Entry& entry) {
  using Kind = lef::Entry::Kind;
  return entry.kind == Kind::kGraph || entry.kind == Kind::kOnnxGraph ||
         (entry.kind == Kind::kFile && entry.name.starts_with(kModelFolder));
}

Manifest manifest_of(const lef::Reader& reader) {
  reader.check();
  const std::optional<lef::Bytes> text = reader.file(kManifestFile);
  try {
    if (!text) fail(ErrorCode::kModel, "it has no {}", kManifestFile);
    return Manifest::read(JsonField::parse(text->view));
  } catch (const Error& error) {
    throw error.within(reader.name());
  }
}

}  // namespace

std::shared_ptr<const Extension> Extension::open(const std::filesystem::path& path) {
  auto reader = lef::Reader::open(path, lef::Family::kExtension);
  // The working folder may change before its dependencies are looked for.
  std::error_code unknown;
  return std::make_shared<Extension>(std::move(reader),
                                     std::filesystem::absolute(path, unknown).parent_path());
}

std::shared_ptr<const Extension> Extension::copying(std::string name, std::string_view bytes) {
  return std::make_shared<Extension>(
      lef::Reader::copying(std::move(name), bytes, lef::Family::kExtension), std::nullopt);
}

Extension::Extension(std::shared_ptr<const lef::Reader> reader,
                     std::optional<std::filesystem::path> folder)
    : reader_(std::move(reader)),
      folder_(std::move(folder)),
      manifest_(manifest_of(*reader_)),
      lexicon_(reader_->file(kLexiconFile)),
      changes_model_(!manifest_.changes.empty() || !manifest_.removed_files.empty() ||
                     std::ranges::any_of(reader_->entries(), is_part_of_model)) {
  if (changes_model_ && !manifest_.base) {
    fail(ErrorCode::kModel, "{} changes a model, but does not say which", file());
  }
  for (const PluginUse& plugin : manifest_.plugins) {
    plugin_data_[plugin.name] =
        reader_->file(std::string(kPluginFolder) + plugin.name).value_or(lef::Bytes{""});
  }
}

std::optional<std::string_view> Extension::lexicon() const {
  return lexicon_ ? std::optional(lexicon_->view) : std::nullopt;
}

std::string_view Extension::plugin_data(const std::string& plugin) const {
  const auto found = plugin_data_.find(plugin);
  if (found != plugin_data_.end()) return found->second.view;
  fail(ErrorCode::kInvalidArgument, "{} has no data for the plug-in '{:.200}'", file(), plugin);
}

BaseModel base_model_of(const lef::Reader& model) {
  const auto text = [&](std::string_view key) {
    const auto found = model.metadata().find(key);
    return found != model.metadata().end() ? found->second : std::string();
  };
  return {model.hash().to_string(), text("name"), text("version")};
}

}  // namespace linnet::lefx
