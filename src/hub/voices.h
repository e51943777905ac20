// Piper's published voices, in the repository rhasspy/piper-voices.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "hub/settings.h"

namespace linnet {

struct VoiceEntry {
  std::string name;  // "en_US-ljspeech-medium"
  std::string family = "piper";
  std::string path;           // of the model, in the repository
  std::string language;       // "en_US"
  std::string language_name;  // "English"
  std::string country;        // "United States"
  std::string quality;
  uint64_t speakers = 0;  // 0 if unknown
  uint64_t bytes = 0;
  std::vector<std::string> aliases;
  bool cached = false;
};

// The catalogue and any other cached voices, by name. If the catalogue cannot be brought up to
// date, this warns and uses what is cached; it throws only if nothing is.
std::vector<VoiceEntry> list_voices(const HubSettings& settings);

// The model of the voice with this name or alias, with its config beside it, downloaded if need be.
std::filesystem::path fetch_voice(const HubSettings& settings, const std::string& name);

}  // namespace linnet
