#include "tasks/common/ctc.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "base/error.h"
#include "tasks/common/alphabet.h"
#include "tasks/common/scores.h"

namespace linnet {
namespace {

// In lanes, so that the compiler can use vectors.
int32_t likeliest(std::span<const float> row) {
  constexpr size_t kLanes = 16;
  std::array<float, kLanes> lanes{};
  size_t at = 0;
  for (; at + kLanes <= row.size(); at += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      lanes[lane] = row[at + lane] > lanes[lane] ? row[at + lane] : lanes[lane];
    }
  }
  float largest = std::ranges::max(lanes);
  for (; at < row.size(); ++at) largest = std::max(largest, row[at]);
  const auto found = std::ranges::find(row, largest);
  if (found == row.end()) fail(ErrorCode::kRuntime, "its scores are not numbers");
  return static_cast<int32_t>(found - row.begin());
}

std::vector<CtcToken> decode_greedily(const CtcFrames& frames, int32_t blank) {
  std::vector<CtcToken> tokens;
  int32_t previous = blank;
  for (int64_t frame = 0; frame < frames.size(); ++frame) {
    const int32_t id = likeliest(frames[frame]);
    if (id != blank && id != previous) tokens.push_back({id, frame, frames[frame][id]});
    previous = id;
  }
  return tokens;
}

// Each text so far is a node in a tree of prefixes.
class BeamSearch {
 public:
  BeamSearch(int32_t blank, size_t width) : blank_(blank), width_(width) {}

  void advance(std::span<const float> row, int64_t frame) {
    const std::vector<int32_t> ids = candidates(row);
    std::unordered_map<uint64_t, Text> next;
    const auto text_for = [&](int32_t parent, int32_t id) -> Text& {
      return next.try_emplace(key_of(parent, id), Text{parent, id}).first->second;
    };
    for (const Text& text : beam_) {
      Text& same = text_for(text.parent, text.last);
      same.ends_blank += text.total() * row[blank_];
      if (text.last >= 0) same.ends_open += text.ends_open * row[text.last];
      const int32_t node = node_of(text);
      for (const int32_t id : ids) {
        // A repeated symbol needs a blank between.
        text_for(node, id).ends_open +=
            (id == text.last ? text.ends_blank : text.total()) * row[id];
      }
    }
    keep_likeliest(next);
    for (const Text& text : beam_) note(text, frame, row);
  }

  std::vector<CtcToken> best() const {
    std::vector<CtcToken> tokens;
    for (int32_t node = node_of(beam_.front()); node != kRoot; node = nodes_[node].parent) {
      tokens.push_back(nodes_[node].token);
    }
    std::ranges::reverse(tokens);
    return tokens;
  }

 private:
  static constexpr int32_t kRoot = -1;

  struct Node {
    int32_t parent = kRoot;
    CtcToken token;
    double strength = 0;  // of the text in the frame that the token is given
  };

  // The probabilities are relative to the best text's, so they do not underflow.
  struct Text {
    int32_t parent = kRoot;
    int32_t last = -1;  // only the empty text has none
    double ends_blank = 0;
    double ends_open = 0;

    double total() const { return ends_blank + ends_open; }
  };

  static uint64_t key_of(int32_t parent, int32_t id) {
    return uint64_t{static_cast<uint32_t>(parent)} << 32U | static_cast<uint32_t>(id);
  }

  int32_t node_of(const Text& text) const {
    return text.last < 0 ? kRoot : children_.at(key_of(text.parent, text.last));
  }

  std::vector<int32_t> candidates(std::span<const float> row) const {
    constexpr float kLeastShare = 1e-5F;
    constexpr size_t kMost = 64;
    const float least = row[likeliest(row)] * kLeastShare;
    std::vector<int32_t> ids;
    for (int32_t id = 0; id < std::ssize(row); ++id) {
      if (id != blank_ && row[id] > least) ids.push_back(id);
    }
    std::ranges::sort(ids, [&](int32_t a, int32_t b) { return row[a] > row[b]; });
    ids.resize(std::min({ids.size(), width_, kMost}));
    return ids;
  }

  void keep_likeliest(const std::unordered_map<uint64_t, Text>& texts) {
    beam_.clear();
    for (const auto& [key, text] : texts) beam_.push_back(text);
    const auto kept = beam_.begin() + static_cast<ptrdiff_t>(std::min(width_, beam_.size()));
    std::ranges::partial_sort(beam_, kept, [](const Text& a, const Text& b) {
      return std::tuple(b.total(), a.parent, a.last) < std::tuple(a.total(), b.parent, b.last);
    });
    beam_.erase(kept, beam_.end());
    const double scale = beam_.front().total();
    if (!(scale > 0)) fail(ErrorCode::kRuntime, "its scores are not probabilities");
    for (Text& text : beam_) {
      text.ends_blank /= scale;
      text.ends_open /= scale;
    }
  }

  // A text enters the beam as soon as its last symbol is faintly seen, which is not where that is.
  void note(const Text& text, int64_t frame, std::span<const float> row) {
    if (text.last < 0) return;
    const auto [place, is_new] =
        children_.try_emplace(key_of(text.parent, text.last), nodes_.size());
    if (is_new) nodes_.push_back({text.parent});
    Node& node = nodes_[place->second];
    if (is_new || text.ends_open > 2 * node.strength) {
      node.token = {text.last, frame, row[text.last]};
      node.strength = text.ends_open;
    }
  }

  int32_t blank_;
  size_t width_;
  std::vector<Text> beam_ = {{.ends_blank = 1}};  // the likeliest first
  std::vector<Node> nodes_;
  std::unordered_map<uint64_t, int32_t> children_;
};

}  // namespace

CtcFrames::CtcFrames(const Tensor& output) : values_(output) {
  if (output.shape.rank() < 2 || output.shape.back() < 2) {
    fail(ErrorCode::kInvalidArgument, "its output is {}, and not scores of [frames, classes]",
         output.describe());
  }
  values_.shape = {output.elements() / output.shape.back(), output.shape.back()};
  if (are_fractions(values_.span<const float>())) return;
  values_ = Tensor::copy_of(values_);
  for (int64_t frame = 0; frame < size(); ++frame) {
    softmax(values_.span<float>().subspan(frame * classes(), classes()));
  }
}

std::vector<CtcToken> decode_ctc(const CtcFrames& frames, int32_t blank, int beam_width) {
  if (beam_width < 1 || beam_width > kMaxBeamWidth) {
    fail(ErrorCode::kInvalidArgument, "a beam is from 1 to {} wide, not {}", kMaxBeamWidth,
         beam_width);
  }
  if (beam_width == 1) return decode_greedily(frames, blank);
  BeamSearch search(blank, beam_width);
  for (int64_t frame = 0; frame < frames.size(); ++frame) search.advance(frames[frame], frame);
  return search.best();
}

CtcText CtcText::spell(std::vector<CtcToken> tokens, const Alphabet& alphabet, int64_t classes) {
  CtcText result;
  for (const CtcToken& token : tokens) {
    result.text += alphabet.symbol(token.id, classes);
    result.confidence += token.probability / static_cast<float>(tokens.size());
  }
  result.text.erase(result.text.find_last_not_of(' ') + 1);
  result.text.erase(0, result.text.find_first_not_of(' '));
  result.tokens = std::move(tokens);
  return result;
}

}  // namespace linnet
