#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/offered_extensions.h"
#include "tasks/speech/speech_engine.h"

namespace linnet::server {

struct OfferedVoice {
  std::string name;      // never a path
  std::string language;  // "en_US" or "de"; empty if it is not known
  std::string config;    // JSON, in Piper's form
  std::shared_ptr<SpeechEngine> engine;
  std::optional<std::string> speaker;  // in place of the config's default

  bool has_timestamps() const;
  bool has_speakers() const;                  // more than one
  std::vector<std::string> speakers() const;  // their names, in order; none if there is only one
};

// All that a request can name. Finding one opens no file. Immutable, so threads share it.
class OfferedVoices {
 public:
  // Loads what `--voice` takes. The first is the default, and `choice.speaker` is its speaker.
  // Each speaker that an extension adds is a voice too.
  OfferedVoices(const std::vector<std::string>& names, const VoiceChoice& choice,
                const SpeechEngine::Options& options, OfferedExtensions& extensions);

  const std::vector<OfferedVoice>& all() const { return voices_; }

  // By its name, as a blend of Kokoro's, or by one of OpenAI's names. No name gives the default.
  // These throw a Refusal.
  OfferedVoice find(const std::string& name) const;
  OfferedVoice find_by_language(std::string_view language) const;

 private:
  OfferedVoice& add(const std::string& given, const Voice& voice,
                    const SpeechEngine::Options& options, OfferedExtensions& extensions);
  void add_speakers_as_voices();
  const OfferedVoice* named(std::string_view name) const;
  OfferedVoice blend(const std::string& text) const;
  [[noreturn]] void refuse(std::string_view what) const;

  std::vector<OfferedVoice> voices_;
};

}  // namespace linnet::server
