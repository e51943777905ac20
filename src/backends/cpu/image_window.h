// What the kernels that slide a window over a channels-last image share.
#pragma once

#include <optional>

#include "backends/cpu/region_kernel.h"

namespace linnet::cpu {

// The window of a Conv or a pool, or of a Region with one as its core. Nothing if the node is not
// on channels-last images, or if its window varies or is far beyond any real model's.
std::optional<kernels::Window> window_of(const Node& node);

// The rows of input 0 that are at hand, for one item of the batch.
kernels::Image image_of(const Frame& frame, int64_t batch, Range channels, const float* zeros);

// How many rows of the output make a chunk of a chain.
int64_t chunk_rows_of(const Node& region);

// Calls work(batch, rows, thread) for all rows of the output's images, on as many threads as `cost`
// deserves: the rough number of cycles for each element.
template <typename Work>
void for_image_rows(const Frame& frame, ThreadPool& pool, double cost, const Work& work) {
  const int64_t height = frame.shape[1];
  const int64_t threads = useful_threads(pool, cost * static_cast<double>(frame.shape.elements()));
  const int64_t parts = std::min(ceil_div(threads, frame.shape[0]), height);
  pool.for_each(frame.shape[0] * parts, [&](int64_t task, int thread) {
    work(task / parts, Range{0, height}.part(task % parts, parts), thread);
  });
}

}  // namespace linnet::cpu
