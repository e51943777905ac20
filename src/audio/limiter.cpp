#include "audio/limiter.h"

#include <algorithm>
#include <cmath>

namespace linnet {
namespace {

constexpr int kBlocksPerSecond = 200;
constexpr size_t kBlocksAhead = 3;
constexpr float kFall = 0.08F;  // of the gain, in a block
constexpr float kRise = 0.01F;

}  // namespace

Limiter::Limiter(int sample_rate, float ceiling)
    : block_(std::max(sample_rate / kBlocksPerSecond, 1)), ceiling_(ceiling) {}

float Limiter::gain_allowed(size_t block) const {
  float peak = ceiling_;
  for (size_t at = block * block_; at < std::min((block + 1) * block_, held_.size()); ++at) {
    peak = std::max(peak, std::abs(held_[at]));
  }
  return ceiling_ / peak;
}

// The gain moves in a line through each block, and suits it at both ends.
void Limiter::give(size_t blocks, std::vector<float>& output) {
  std::vector<float> allowed;
  for (size_t block = 0; block < blocks + kBlocksAhead; ++block) {
    allowed.push_back(gain_allowed(block));
  }
  for (size_t block = 0; block < blocks; ++block) {
    if (gain_ < 0) gain_ = allowed[block];
    float next = std::min(gain_ + kRise, allowed[block]);
    for (size_t ahead = 0; ahead < kBlocksAhead; ++ahead) {
      next = std::min(next, allowed[block + 1 + ahead] + kFall * ahead);
    }
    const size_t first = block * block_;
    for (size_t at = first; at < std::min(first + block_, held_.size()); ++at) {
      output.push_back(held_[at] * (gain_ + (next - gain_) * (at - first) / block_));
    }
    gain_ = next;
  }
  held_.erase(held_.begin(), held_.begin() + std::min(blocks * block_, held_.size()));
}

void Limiter::add(std::span<const float> samples, std::vector<float>& output) {
  held_.insert(held_.end(), samples.begin(), samples.end());
  if (held_.size() / block_ > kBlocksAhead) give(held_.size() / block_ - kBlocksAhead, output);
}

void Limiter::finish(std::vector<float>& output) {
  give((held_.size() + block_ - 1) / block_, output);
}

}  // namespace linnet
