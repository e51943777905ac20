#pragma once

#include <memory>

#include "server/admission.h"
#include "server/metrics.h"
#include "server/offered_voices.h"
#include "server/settings.h"
#include "tasks/speech/synthesizer.h"

namespace linnet {
class Lexicon;
}  // namespace linnet

namespace linnet::server {

// What every protocol answers with.
struct Service {
  const Settings settings;
  const OfferedVoices voices;
  const SpeechOptions speech;  // what a request starts from
  const std::shared_ptr<const Lexicon> lexicon;

  Admission admission{settings.max_active, settings.max_queue};
  Metrics metrics;
};

}  // namespace linnet::server
