#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/cpu/parallel.h"
#include "base/range.h"
#include "kernels/axes.h"

namespace linnet::cpu {

// Calls work(part, thread) for parts that cover [0, count), on as many threads as `cycles` deserve.
template <typename Work>
void for_parts(ThreadPool& pool, int64_t count, double cycles, const Work& work) {
  const int64_t tasks = std::min(count, useful_threads(pool, cycles));
  pool.for_each(tasks,
                [&](int64_t task, int thread) { work(Range{0, count}.part(task, tasks), thread); });
}

// A tensor [outer, length, inner], cut along its last two axes into pieces that stay in cache. The
// cuts do not depend on the number of threads, so neither do sums over the pieces.
class Pieces {
 public:
  static constexpr int64_t kColumns = 256;  // the most in a piece

  // Each chunk of `length` gives a row of partial results: [outer, chunks, inner] in all.
  static Pieces for_sums(int64_t outer, int64_t length, int64_t inner) {
    constexpr int64_t kRunLength = 4096;
    constexpr int64_t kRows = 128;
    return {outer, length, inner, inner == 1 ? kRunLength : kRows};
  }

  Pieces(int64_t outer, int64_t length, int64_t inner, int64_t chunk_length)
      : outer_(outer), length_(length), inner_(inner), chunk_length_(chunk_length) {}

  // An empty axis has one empty chunk.
  int64_t chunks() const { return std::max<int64_t>(ceil_div(length_, chunk_length_), 1); }
  int64_t rows_in(int64_t chunk) const {
    return std::min(chunk_length_, length_ - chunk * chunk_length_);
  }
  int64_t results() const { return outer_ * chunks() * inner_; }

  // Calls work(piece, offset of its first partial result). `cost` is in cycles for each element.
  template <typename Work>
  void for_each(ThreadPool& pool, const float* data, double cost, const Work& work) const {
    const int64_t chunk_count = chunks();
    const int64_t blocks = ceil_div(inner_, kColumns);
    const double cycles = cost * static_cast<double>(outer_ * length_ * inner_);
    for_parts(pool, outer_ * chunk_count * blocks, cycles, [&](Range part, int /*thread*/) {
      int64_t first = part.begin % blocks * kColumns;
      int64_t chunk = part.begin / blocks % chunk_count;
      int64_t outer = part.begin / blocks / chunk_count;
      for (int64_t piece = part.begin; piece < part.end; ++piece) {
        work(kernels::Columns{data + (outer * length_ + chunk * chunk_length_) * inner_ + first,
                              rows_in(chunk), inner_, std::min(kColumns, inner_ - first)},
             (outer * chunk_count + chunk) * inner_ + first);
        first += kColumns;
        if (first < inner_) continue;
        first = 0;
        if (++chunk < chunk_count) continue;
        chunk = 0;
        ++outer;
      }
    });
  }

 private:
  int64_t outer_;
  int64_t length_;
  int64_t inner_;
  int64_t chunk_length_;
};

}  // namespace linnet::cpu
