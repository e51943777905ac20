#include "tasks/speech/song/repeats.h"

#include <algorithm>
#include <utility>

#include "tasks/speech/song/notation.h"

namespace linnet::notation {
namespace {

constexpr size_t kMaxSteps = 200'000;

// What follows for a bar from the signs around it.
struct Context {
  bool is_in_ending = false;
  size_t after_ending = 0;      // for the first bar of one
  bool is_last_ending = false;  // likewise
  std::optional<size_t> segno;  // the nearest at or before it
  std::optional<size_t> coda;   // the nearest after it
};

// A bracket may be drawn shorter than its ending, or never be closed.
void find_endings(const std::vector<BarSigns>& bars, std::vector<Context>& contexts) {
  for (size_t first = 0; first < bars.size(); ++first) {
    if (bars[first].ending.empty()) continue;
    size_t next = first + 1;
    while (next < bars.size() && bars[next].ending.empty()) ++next;
    const bool has_sequel = next < bars.size() && std::ranges::min(bars[next].ending) >
                                                      std::ranges::min(bars[first].ending);
    size_t end = next;
    if (!has_sequel) {
      end = first;
      while (end < next && !bars[end].ends_ending) ++end;
      end = end < next ? end + 1 : first + 1;
    }
    contexts[first].after_ending = end;
    contexts[first].is_last_ending = !has_sequel && !bars[end - 1].ends_repeat;
    for (size_t bar = first; bar < end; ++bar) contexts[bar].is_in_ending = true;
  }
}

std::vector<Context> contexts_of(const std::vector<BarSigns>& bars) {
  std::vector<Context> contexts(bars.size());
  find_endings(bars, contexts);
  std::optional<size_t> sign;
  for (size_t bar = 0; bar < bars.size(); ++bar) {
    if (bars[bar].has_segno) sign = bar;
    contexts[bar].segno = sign;
  }
  sign.reset();
  for (size_t bar = bars.size(); bar-- > 0;) {
    contexts[bar].coda = sign;
    if (bars[bar].has_coda) sign = bar;
  }
  return contexts;
}

class Player {
 public:
  explicit Player(const std::vector<BarSigns>& bars)
      : bars_(bars), contexts_(contexts_of(bars)), plays_(bars.size()), has_jumped_(bars.size()) {}

  std::vector<PlayedBar> play() {
    std::vector<PlayedBar> played;
    size_t steps = 0;
    for (size_t bar = 0; bar < bars_.size();) {
      if (++steps > kMaxSteps) refuse("with its repeats it has over {} bars, the limit", kMaxSteps);
      if (jump_ && bar > *jump_) jump_.reset();
      if (!std::exchange(is_repeating_, false)) {
        if (!bars_[bar].ending.empty() && !takes_ending(bar)) {
          bar = contexts_[bar].after_ending;
          continue;
        }
        const bool follows_endings =
            bar > 0 && contexts_[bar - 1].is_in_ending && !contexts_[bar].is_in_ending;
        if (bars_[bar].starts_repeat || follows_endings) start_section(bar);
      }
      played.push_back({bar, std::max(++plays_[bar], pass_)});
      bar = bar_after(bar);
    }
    return played;
  }

 private:
  void start_section(size_t bar) {
    section_ = bar;
    pass_ = 1;
  }

  bool takes_repeat(size_t bar) const { return !jump_ || bars_[bar].repeats_after_jump; }

  bool takes_ending(size_t bar) const {
    const Context& context = contexts_[bar];
    if (context.is_last_ending) return true;
    const size_t last = context.after_ending - 1;
    const bool is_its_pass = std::ranges::count(bars_[bar].ending, pass_) > 0;
    if (bars_[last].ends_repeat) return is_its_pass && takes_repeat(last);
    // It ends in a jump, or the piece does.
    return std::ranges::count(bars_[bar].ending, std::max(pass_, plays_[section_])) > 0;
  }

  size_t bar_after(size_t bar) {
    const BarSigns& signs = bars_[bar];
    const Context& context = contexts_[bar];
    if (signs.ends_repeat) {
      if (takes_repeat(bar) && (context.is_in_ending || pass_ < signs.times.value_or(2))) {
        ++pass_;
        is_repeating_ = true;
        return section_;
      }
      start_section(bar + 1);
    }
    if (jump_ && signs.fine) return bars_.size();
    if (jump_ && signs.to_coda) {
      const std::optional<size_t> coda = contexts_[*jump_].coda;
      if (!coda) refuse("{} leads to a coda, but none is marked after the jump", signs.place);
      start_section(*coda);
      return *coda;
    }
    if ((!signs.da_capo && !signs.dal_segno) || has_jumped_[bar]) return bar + 1;
    const std::optional<size_t> target = signs.dal_segno ? context.segno : 0;
    if (!target) refuse("{} says dal segno, but there is no segno before it", signs.place);
    has_jumped_[bar] = true;
    jump_ = bar;
    start_section(*target);
    return *target;
  }

  const std::vector<BarSigns>& bars_;
  std::vector<Context> contexts_;
  std::vector<int> plays_;
  std::vector<bool> has_jumped_;
  size_t section_ = 0;  // where a repeat goes back to
  int pass_ = 1;
  bool is_repeating_ = false;   // it has just gone back there
  std::optional<size_t> jump_;  // the bar whose D.C. or D.S. is being followed
};

}  // namespace

std::vector<PlayedBar> playing_order(const std::vector<BarSigns>& bars) {
  return Player(bars).play();
}

}  // namespace linnet::notation
