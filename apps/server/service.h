#pragma once

#include <atomic>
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

  Admission admission{settings.max_active, settings.max_stalled, settings.max_queue};
  Metrics metrics;
  std::atomic<size_t> held_bytes = 0;  // in replies that are sent whole
};

}  // namespace linnet::server
