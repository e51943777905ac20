#pragma once

#include <atomic>
#include <memory>

#include "server/admission.h"
#include "server/metrics.h"
#include "server/offered_models.h"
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
  const OfferedModels models;
  const SpeechOptions speech;  // what a request starts from
  const std::shared_ptr<const Lexicon> lexicon;

  Admission admission{settings.max_active, settings.max_stalled, settings.max_queue};
  Metrics metrics;
  std::atomic<size_t> held_bytes = 0;  // see HeldBytes
};

// A request's share of the memory for uploads, and for replies that are sent whole.
class HeldBytes {
 public:
  static constexpr size_t kMaxInAll = size_t{512} << 20;

  // These throw a Refusal if there is too little.
  explicit HeldBytes(Service& service, size_t bytes = 0) : in_all_(service.held_bytes) {
    grow_to(bytes);
  }
  void grow_to(size_t bytes) {
    const size_t more = bytes - counted_;
    if (in_all_.fetch_add(more) + more > kMaxInAll) {
      in_all_ -= more;
      throw Refusal(429, "overloaded",
                    "the server holds too many long replies and uploads; try again later");
    }
    counted_ = bytes;
  }

  ~HeldBytes() { in_all_ -= counted_; }
  HeldBytes(const HeldBytes&) = delete;
  HeldBytes& operator=(const HeldBytes&) = delete;

 private:
  std::atomic<size_t>& in_all_;
  size_t counted_ = 0;
};

}  // namespace linnet::server
