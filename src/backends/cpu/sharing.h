// Shares out equal parts of work so that a slow or busy core holds nobody up.
#pragma once

#include <atomic>

#include "base/arena.h"
#include "base/range.h"
#include "base/thread_pool.h"

namespace linnet::cpu {

// One of the pieces of a part: most of it first, and then ever less.
struct Share {
  static constexpr int64_t kPieces = 3;
  static constexpr int64_t kUnits = 8;

  Range units = {0, kUnits};

  Range of(Range whole, int64_t unit = 1) const {
    return {whole.part(units.begin, kUnits, unit).begin,
            whole.part(units.end - 1, kUnits, unit).end};
  }
};

// Calls work(part, share, thread) for all of each part. A thread does the pieces of its own part in
// order, which keeps its data in its cache, and then takes those that others have not begun.
// `cycles` is the rough cost of a part, or 0 if parts must stay whole. Parts are cut only from
// `min_cut_cycles` on, since each piece has some setting up.
template <typename Work>
void share_out(ThreadPool& pool, Arena& scratch, int64_t parts, double cycles, const Work& work,
               double min_cut_cycles = 200'000) {
  if (parts == 1 || parts > pool.size() || cycles < min_cut_cycles) {
    return pool.for_each(parts, [&](int64_t part, int thread) { work(part, Share(), thread); });
  }
  constexpr int64_t kCuts[Share::kPieces + 1] = {0, 5, 7, Share::kUnits};
  const std::span<std::atomic<int64_t>> begun = scratch.make<std::atomic<int64_t>>(parts);
  pool.for_each(parts, [&](int64_t own, int thread) {
    for (int64_t turn = 0; turn < parts; ++turn) {
      const int64_t part = (own + turn) % parts;
      for (int64_t piece = begun[part]++; piece < Share::kPieces; piece = begun[part]++) {
        work(part, Share{{kCuts[piece], kCuts[piece + 1]}}, thread);
      }
    }
  });
}

}  // namespace linnet::cpu
