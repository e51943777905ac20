#include "hub/documents.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "hub/names.h"

namespace linnet {
namespace {

using nlohmann::json;

// Null if `object` is not one, or lacks the key.
const json& member(const json& object, const char* key) {
  static const json none;
  const auto found = object.find(key);
  return found != object.end() ? *found : none;
}

std::string text_of(const json& value) { return value.is_string() ? value.get<std::string>() : ""; }

uint64_t count_of(const json& value) {
  return value.is_number_unsigned() ? value.get<uint64_t>() : 0;
}

VoiceEntry parse_voice(const std::string& name, const json& entry) {
  const json& language = member(entry, "language");
  VoiceEntry voice{.name = name,
                   .language = text_of(member(language, "code")),
                   .language_name = text_of(member(language, "name_english")),
                   .country = text_of(member(language, "country_english")),
                   .quality = text_of(member(entry, "quality")),
                   .speakers = count_of(member(entry, "num_speakers"))};
  for (const json& alias : member(entry, "aliases")) {
    if (alias.is_string()) voice.aliases.push_back(text_of(alias));
  }
  for (const auto& [path, file] : member(entry, "files").items()) {
    if (path.ends_with(".onnx") && is_repository_path(path)) {
      voice.path = path;
      voice.bytes = count_of(member(file, "size_bytes"));
    }
  }
  return voice;
}

}  // namespace

Listing parse_listing(std::string_view text) {
  const json document = json::parse(text, nullptr, /*allow_exceptions=*/false);
  Listing listing{.commit = text_of(member(document, "sha"))};
  if (!is_commit(listing.commit) || !member(document, "siblings").is_array()) {
    fail(ErrorCode::kIo,
         "the server sent no list of files; check HF_ENDPOINT and any proxy or sign-in page");
  }
  for (const json& sibling : member(document, "siblings")) {
    std::string path = text_of(member(sibling, "rfilename"));
    if (is_repository_path(path)) listing.paths.push_back(std::move(path));
  }
  return listing;
}

std::vector<VoiceEntry> parse_catalogue(std::string_view text) {
  const json document = json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!document.is_object()) fail(ErrorCode::kIo, "it is not a catalogue of voices; delete it");
  std::vector<VoiceEntry> voices;
  for (const auto& [name, entry] : document.items()) {
    VoiceEntry voice = parse_voice(name, entry);
    if (!voice.path.empty()) voices.push_back(std::move(voice));
  }
  return voices;
}

}  // namespace linnet
