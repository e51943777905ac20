#include "tasks/packing/extension_recipe.h"

#include <algorithm>

#include "base/suggest.h"
#include "tasks/speech/effect_rack.h"
#include "tasks/speech/lexicon.h"

namespace linnet::packing {
namespace {

namespace fs = std::filesystem;

// A misspelt key would otherwise do nothing, silently.
void allow_only(const JsonField& object, const std::vector<std::string>& known) {
  for (const std::string& key : object.keys()) {
    if (std::ranges::count(known, key) > 0) continue;
    const std::string guess = did_you_mean(key, known);
    fail(ErrorCode::kModel, "the key '{:.40}' is unknown; {}", key,
         guess.empty() ? "docs/lefx.md lists the keys" : guess);
  }
}

void check_keys(const JsonField& root) {
  allow_only(root, {"name", "version", "author", "description", "license", "kind", "dependencies",
                    "blend", "activation", "profile", "lexicon", "phonemizer", "phoneme_map",
                    "effects", "plugins"});
  allow_only(root["activation"], {"languages", "speakers"});
  allow_only(root["profile"], {"gender", "age_range", "tone", "speed", "pitch_range",
                               "formant_shift", "accent_strength"});
  for (const JsonField& plugin : root["plugins"].elements()) {
    allow_only(plugin, {"name", "optional", "data"});
  }
}

}  // namespace

ExtensionRecipe ExtensionRecipe::read(const fs::path& file, const std::string& default_name) {
  return read_json_file(file, [&](const JsonField& root) {
    ExtensionRecipe recipe = {lefx::Manifest::read(root, default_name), root["kind"].present()};
    check_keys(root);
    // Here an error names the file. The plug-ins are known only once the flags have added theirs.
    for (const JsonField& step : recipe.manifest.effects) check_effect(step);
    if (const JsonField strength = root["profile"]["accent_strength"]; strength.present()) {
      const double blend = strength.number(0, lefx::kMaxBlend);
      if (root["blend"].present() && blend != recipe.manifest.blend) {
        strength.reject("equal to the blend, which is its other name");
      }
      recipe.manifest.blend = blend;
    }
    const JsonField lexicon = root["lexicon"];
    if (lexicon.is_object()) {
      recipe.lexicon = lexicon.dump();
      Lexicon::parse(*recipe.lexicon);
    } else if (lexicon.present()) {
      recipe.add_lexicon(file.parent_path() / lexicon.text());
    }
    for (const JsonField& plugin : root["plugins"].elements()) {
      if (!plugin["data"].present()) continue;
      recipe.add_plugin_data(plugin["name"].text(), file.parent_path() / plugin["data"].text());
    }
    return recipe;
  });
}

void ExtensionRecipe::add_lexicon(const fs::path& file) {
  lexicon = MappedFile(file).text();
  Lexicon::parse(*lexicon, file.string());
}

void ExtensionRecipe::add_plugin_data(const std::string& plugin, const fs::path& file) {
  plugin_data[plugin] = MappedFile(file).text();
  if (std::ranges::count(manifest.plugins, plugin, &lefx::PluginUse::name) > 0) return;
  manifest.plugins.push_back({plugin});
}

}  // namespace linnet::packing
