#include "extension_flags.h"

#include <charconv>

#include "command.h"
#include "formats/lefx/overlay.h"
#include "formats/packed_folder.h"
#include "hub/model_folder.h"
#include "hub/resolve.h"

namespace linnet::cli {
namespace {

void apply_blend(const std::string& text, std::span<lefx::Request> requests) {
  const size_t equals = text.rfind('=');
  const bool is_named = equals != std::string::npos;
  const std::string_view number = std::string_view(text).substr(is_named ? equals + 1 : 0);
  double blend = -1;
  const char* end = std::from_chars(number.begin(), number.end(), blend).ptr;
  if (end != number.end() || !(blend >= 0 && blend <= lefx::kMaxBlend)) {
    throw UsageError(fmt::format("--blend takes a number from 0 to {}, or NAME=NUMBER, not '{}'",
                                 lefx::kMaxBlend, text));
  }
  const std::string name = text.substr(0, equals);
  bool is_used = false;
  for (lefx::Request& request : requests) {
    if (is_named && name != request.extension->name() && name != request.extension->file())
      continue;
    request.blend = blend;
    is_used = true;
  }
  if (!is_used)
    throw UsageError(fmt::format("--blend {} is for no --extension that is given", text));
}

}  // namespace

void ExtensionFlags::declare(Options& options) {
  options.add("--extension", files, "Attach a LEFX file; may be repeated").value_name("FILE");
  options.add("--blend", blends, "How strongly the extensions, or one, apply (default: their own)")
      .value_name("[NAME=]X");
}

void ExtensionFlags::declare_plugins(Options& options) {
  options.add("--plugin", libraries, "Load and run a library that an extension needs")
      .value_name("FILE");
}

std::vector<lefx::Request> ExtensionFlags::requests() const {
  if (files.empty() && !libraries.empty()) throw UsageError("--plugin is for an --extension");
  std::vector<lefx::Request> requests;
  requests.reserve(files.size());
  for (const std::string& file : files) {
    requests.push_back({lefx::Extension::open(file)});
  }
  for (const std::string& text : blends) apply_blend(text, requests);
  return requests;
}

std::vector<Plugin> ExtensionFlags::plugins() const {
  std::vector<Plugin> loaded;
  loaded.reserve(libraries.size());
  for (const std::string& library : libraries) loaded.emplace_back(library);
  return loaded;
}

std::optional<ModelPath> ExtensionFlags::extended(const std::string& model) const {
  const std::vector<lefx::Request> given = requests();
  if (given.empty()) return std::nullopt;
  // The name may be of a folder, or a repository, whose only weights are a LEF.
  const std::filesystem::path path =
      is_packed_file(model) ? std::filesystem::path(model) : resolve_model(model);
  const lefx::Attachments none(model, provider_of(open_if_packed(path)));
  auto parts = lefx::overlay_without_speech(none.with(given));
  return parts != nullptr ? std::optional(folder_of(std::move(parts))) : std::nullopt;
}

}  // namespace linnet::cli
