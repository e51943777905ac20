#include "hub/voices.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>

#include "base/error.h"
#include "base/log.h"
#include "base/mapped_file.h"
#include "base/suggest.h"
#include "hub/documents.h"
#include "hub/kokoro.h"
#include "hub/names.h"
#include "hub/repository.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRepository = "rhasspy/piper-voices";
constexpr const char* kCatalogue = "voices.json";
constexpr int kVoiceDepth = 4;  // family/language/speaker/quality/

// The catalogue's accents are composed; a name pasted from a file manager may not be.
std::string composed(const std::string& name) {
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> result(
      utf8proc_NFC(reinterpret_cast<const utf8proc_uint8_t*>(name.c_str())), std::free);
  return result ? reinterpret_cast<const char*>(result.get()) : name;
}

// The config comes first, so that a failure shows before the long download.
std::vector<std::string> files_of(const VoiceEntry& voice) {
  return {voice.path + ".json", voice.path};
}

// What a name of the form LANGUAGE-SPEAKER-QUALITY tells by itself. It finds a cached voice without
// the time that parsing the catalogue takes.
std::optional<VoiceEntry> entry_from_name(const std::string& name) {
  const size_t first = name.find('-');
  const size_t last = name.rfind('-');
  if (first == last) return std::nullopt;
  VoiceEntry voice{
      .name = name, .language = name.substr(0, first), .quality = name.substr(last + 1)};
  voice.path =
      fmt::format("{}/{}/{}/{}/{}.onnx", voice.language.substr(0, voice.language.find('_')),
                  voice.language, name.substr(first + 1, last - first - 1), voice.quality, name);
  if (!is_repository_path(voice.path)) return std::nullopt;
  return voice;
}

const VoiceEntry* find_voice(const std::vector<VoiceEntry>& voices, const std::string& name) {
  auto found = std::ranges::find(voices, name, &VoiceEntry::name);
  if (found == voices.end()) {
    found = std::ranges::find_if(voices, [&](const VoiceEntry& voice) {
      return std::ranges::find(voice.aliases, name) != voice.aliases.end();
    });
  }
  return found != voices.end() ? &*found : nullptr;
}

// The cached catalogue, and the cached voices that it lacks.
std::vector<VoiceEntry> known_voices(const Repository& repository) {
  std::vector<VoiceEntry> voices;
  if (const auto snapshot = repository.find({kCatalogue})) {
    const fs::path file = *snapshot / kCatalogue;
    try {
      voices = parse_catalogue(MappedFile(file).text());
    } catch (const Error& error) {
      throw error.within(file.string());
    }
  }
  for (const std::string& commit : repository.cache().commits()) {
    const fs::path snapshot = repository.cache().snapshot(commit);
    for (const std::string& path : onnx_files_in(snapshot, kVoiceDepth)) {
      auto voice = entry_from_name(fs::path(path).stem().string());
      if (!voice || voice->path != path || find_voice(voices, voice->name) != nullptr) continue;
      voice->bytes = fs::file_size(snapshot / path);
      voices.push_back(std::move(*voice));
    }
  }
  std::ranges::sort(voices, {}, &VoiceEntry::name);
  return voices;
}

// Returns why it failed, if it did.
std::optional<std::string> update_catalogue(Repository& repository) {
  try {
    repository.update({kCatalogue});
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

[[noreturn]] void fail_unknown(const std::string& name, const std::vector<VoiceEntry>& voices,
                               const std::optional<std::string>& catalogue_problem) {
  std::vector<std::string> names;
  names.reserve(voices.size());
  for (const VoiceEntry& voice : voices) names.push_back(voice.name);
  for (const KokoroVoice& voice : kokoro_voices()) names.push_back(voice.name);
  const std::string suggestion = did_you_mean(name, names);
  if (catalogue_problem) {
    fail(ErrorCode::kIo, "'{}' is not a file or a cached voice{}: {}", name,
         suggestion.empty() ? "" : " (" + suggestion + ")", *catalogue_problem);
  }
  fail(ErrorCode::kInvalidArgument, "there is no file or voice named '{}'; {}", name,
       suggestion.empty() ? "`linnet voices` lists the voices" : suggestion);
}

}  // namespace

std::vector<VoiceEntry> list_voices(const HubSettings& settings) {
  Repository repository(settings, kRepository);
  const auto problem = update_catalogue(repository);
  std::vector<VoiceEntry> voices = known_voices(repository);
  if (problem && voices.empty()) throw Error(ErrorCode::kIo, *problem);
  if (problem && !settings.offline) warn("this list is from the cache: " + *problem);
  for (VoiceEntry& voice : voices) voice.cached = repository.find(files_of(voice)).has_value();
  return voices;
}

fs::path fetch_voice(const HubSettings& settings, const std::string& name) {
  const std::string wanted = composed(name);
  Repository repository(settings, kRepository);
  if (const auto voice = entry_from_name(wanted)) {
    if (const auto snapshot = repository.find(files_of(*voice))) return *snapshot / voice->path;
  }

  std::vector<VoiceEntry> voices = known_voices(repository);
  const VoiceEntry* voice = find_voice(voices, wanted);
  if (voice == nullptr) {
    const auto problem = update_catalogue(repository);
    if (!problem) voices = known_voices(repository);
    voice = find_voice(voices, wanted);
    if (voice == nullptr) fail_unknown(wanted, voices, problem);
  }
  const auto snapshot = repository.find(files_of(*voice));
  return (snapshot ? *snapshot : repository.update(files_of(*voice))) / voice->path;
}

}  // namespace linnet
