#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engine/model.h"
#include "tasks/speech/utterance.h"
#include "tasks/speech/voice_config.h"
#include "tasks/speech/voice_family.h"

namespace linnet {

// Throws if the voice cannot obey, and warns of what means nothing to it. For once in a text.
void check_controls(const Voice& voice, const VoiceControls& controls);

// Throws, with the reason, unless UtteranceAudio::id_starts() works for this voice.
// `purpose` is what it could not do otherwise.
void require_durations(const Voice& voice, const Model& model, std::string_view purpose);
inline constexpr std::string_view kGiveTimestamps = "give timestamps";

// One run of a voice's model, whatever its family. The samples are before any gain.
class UtteranceAudio {
 public:
  // Computes what needs the whole utterance, which is everything unless `in_pieces` and the family
  // streams. `runner` runs `model`; it must outlive this, and do nothing else meanwhile.
  UtteranceAudio(const Voice& voice, const Model& model, Runner& runner, const Utterance& utterance,
                 const VoiceControls& controls, bool in_pieces);

  int64_t length() const { return kept_.size(); }
  int64_t position() const { return position_; }

  // The next `samples`, or what is left. Valid until the next call.
  std::span<const float> next(int64_t samples);

  // The sample at which each of the utterance's ids starts, and lastly length(), by the model's
  // own durations. Known before the first samples are.
  std::vector<int64_t> id_starts() const;

 private:
  const Voice& voice_;
  int64_t ids_;
  std::optional<OutputStream> stream_;
  std::span<const float> whole_;  // if there is no stream
  std::optional<TensorView> durations_;
  int64_t computed_ = 0;  // samples that the model gives
  Range kept_;            // of those
  int64_t position_ = 0;
};

}  // namespace linnet
