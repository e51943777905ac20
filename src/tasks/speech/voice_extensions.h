#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "audio/plugin.h"
#include "audio/voice_shape.h"
#include "formats/lefx/attachments.h"
#include "tasks/speech/text_options.h"
#include "tasks/speech/voice_config.h"

namespace linnet {

// All that an extension's rules may ask of an utterance.
struct Occasion {
  std::string language;            // empty for the voice's own
  std::optional<int64_t> speaker;  // of the base; nothing for its default, or for one that it lacks
  std::string speaker_name;        // if the speaker was chosen by a name
};

// A voice with what is attached to it at one moment. Immutable, so threads may share one.
class VoiceExtensions : public std::enable_shared_from_this<VoiceExtensions> {
 public:
  using Active = std::vector<lefx::Attached>;
  using Plugins = std::map<std::string, Plugin>;  // by their names

  // Throws if an extension does not suit the voice, or needs a plug-in that is not here.
  VoiceExtensions(Voice base, lefx::Attachments attachments, Plugins plugins);
  static std::shared_ptr<const VoiceExtensions> none(Voice base);

  // `plugins` add to those named earlier.
  std::shared_ptr<const VoiceExtensions> with(std::span<const lefx::Request> requests,
                                              std::span<const Plugin> plugins) const;
  std::shared_ptr<const VoiceExtensions> without(const std::string& name) const;
  std::shared_ptr<const VoiceExtensions> with_blend(const std::string& name, double blend) const;

  const lefx::Attachments& attachments() const { return attachments_; }
  const Plugins& plugins() const { return plugins_; }

  // The speakers that only extensions know by name.
  const std::set<std::string>& added_speakers() const { return added_speakers_; }
  bool has_speaker(const std::string& name) const;
  // By a name or a number. Throws as VoiceConfig::find_speaker does.
  Occasion find_speaker(const std::string& speaker) const;
  // `occasion` as markup changes it.
  Occasion within(Occasion occasion, const Delivery& delivery) const;

  Active active(const Occasion& occasion) const;
  // One in which each extension applies, and the usual one.
  std::vector<Occasion> likely_occasions() const;

  // Whether voice_for() is more than the base.
  static bool changes_voice(const Active& active);
  Voice voice_for(const Active& active) const;
  // The id in that voice's config.
  std::optional<int64_t> speaker_in(const VoiceConfig& config, const Occasion& occasion) const;
  static double speed_of(const Active& active);
  static VoiceShape shape_of(const Active& active);

  // `plain` is how the base would read, and its lexicon wins over the extensions'.
  TextOptions text_options(TextOptions plain, const Occasion& occasion) const;

 private:
  struct Readings;

  void add_speakers(const lefx::Attached& attached);
  std::optional<int64_t> base_speaker(const std::string& speaker) const;
  bool applies(const lefx::Activation& rules, const Occasion& occasion) const;
  TextOptions reading(TextOptions plain, const Active& active) const;

  Voice base_;
  lefx::Attachments attachments_;
  Plugins plugins_;
  std::map<const lefx::Extension*, std::shared_ptr<const Lexicon>> lexicons_;
  std::set<std::string> added_speakers_;
  std::set<std::string> ruled_speakers_;  // those of them that a rule names
  int64_t most_speakers_ = 0;             // in any config
};

// As Voice::named, but a speaker that the voice lacks is left for one of `requests` to add.
Voice base_voice(const std::string& name, VoiceChoice choice,
                 std::span<const lefx::Request> requests);

}  // namespace linnet
