#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "server/admission.h"

namespace linnet::server {

// What /metrics shows. No label holds anything that a client wrote. Thread-safe.
class Metrics {
 public:
  // Of seconds.
  class Histogram {
   public:
    void add(double seconds);
    std::string lines(std::string_view name) const;

   private:
    static constexpr std::array kBounds = {0.01, 0.025, 0.05, 0.1,  0.25, 0.5,
                                           1.0,  2.5,   5.0,  10.0, 30.0, 60.0};

    mutable std::mutex mutex_;
    std::array<int64_t, kBounds.size() + 1> counts_ = {};
    double sum_ = 0;
  };

  Metrics();

  // `route` is one of a fixed few. The status of a request that its client left is ClientGone's.
  void count_request(std::string_view route, int status);

  // In Prometheus's text format.
  std::string text(const Admission::Load& load) const;

  std::atomic<int64_t> connections = 0;
  std::atomic<int64_t> characters = 0;
  std::atomic<double> audio_seconds = 0;
  std::atomic<int64_t> read_tokens = 0;
  std::atomic<int64_t> reused_tokens = 0;
  std::atomic<int64_t> written_tokens = 0;
  std::atomic<double> transcribed_seconds = 0;
  Histogram queue_seconds;
  Histogram first_audio_seconds;
  Histogram first_token_seconds;

 private:
  const double start_time_;
  mutable std::mutex mutex_;
  std::map<std::pair<std::string, int>, int64_t> requests_;
};

}  // namespace linnet::server
