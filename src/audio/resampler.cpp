#include "audio/resampler.h"

#include <soxr.h>

#include <algorithm>
#include <mutex>

#include "audio/pcm.h"
#include "base/error.h"
#include "base/library_function.h"

namespace linnet {
namespace {

constexpr size_t kBlockFrames = 4096;

struct Soxr {
  SharedLibrary library{
      {"libsoxr.so.0", "libsoxr.so", "libsoxr.0.dylib", "libsoxr.dll", "soxr.dll"}, "libsoxr0"};
  LINNET_LIBRARY_FUNCTION(soxr_create);
  LINNET_LIBRARY_FUNCTION(soxr_process);
  LINNET_LIBRARY_FUNCTION(soxr_delete);
};

const Soxr& api() {
  static const Soxr functions;
  return functions;
}

void check(soxr_error_t error) {
  if (error != nullptr) fail(ErrorCode::kRuntime, "resampling failed: {}", error);
}

}  // namespace

Resampler::Resampler(int from_rate, int to_rate, int channels)
    : from_rate_(from_rate), to_rate_(to_rate), channels_(channels) {
  check_rate_and_channels(from_rate, channels);
  check_rate_and_channels(to_rate, channels);
  if (from_rate != to_rate) start();
}

void Resampler::start() {
  static std::mutex mutex;  // libsoxr sets up its shared tables without one
  const std::lock_guard lock(mutex);
  soxr_error_t error = nullptr;
  state_.reset(
      api().soxr_create(from_rate_, to_rate_, channels_, &error, nullptr, nullptr, nullptr),
      api().soxr_delete);
  check(error);
}

// Null samples mark the end.
void Resampler::convert(const float* samples, size_t frames, std::vector<float>& output) {
  if (!state_) start();
  for (size_t made = kBlockFrames; made == kBlockFrames || frames > 0;) {
    const size_t start = output.size();
    reserve_more(output, kBlockFrames * channels_);
    output.resize(start + kBlockFrames * channels_);
    size_t used = 0;
    check(api().soxr_process(state_.get(), samples, frames, &used, &output[start], kBlockFrames,
                             &made));
    output.resize(start + made * channels_);
    samples += used * channels_;
    frames -= used;
  }
}

void Resampler::process(std::span<const float> samples, std::vector<float>& output) {
  check_whole_frames(samples.size(), channels_);
  if (from_rate_ == to_rate_) {
    reserve_more(output, samples.size());
    output.insert(output.end(), samples.begin(), samples.end());
  } else if (!samples.empty()) {
    convert(samples.data(), samples.size() / channels_, output);
  }
}

void Resampler::finish(std::vector<float>& output) {
  if (state_) convert(nullptr, 0, output);
  state_.reset();
}

std::vector<float> resample(std::span<const float> samples, int from_rate, int to_rate,
                            int channels) {
  Resampler resampler(from_rate, to_rate, channels);
  std::vector<float> output;
  reserve_more(output, samples.size() * to_rate / from_rate + (kBlockFrames + 2) * channels);
  resampler.process(samples, output);
  resampler.finish(output);
  return output;
}

}  // namespace linnet
