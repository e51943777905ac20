#include "backends/gpu/cache_mirror.h"

#include <algorithm>

#include "base/convert.h"
#include "base/range.h"

namespace linnet::gpu {
namespace {

// Calls `visit` with each head's elements in the cache, and their place among the device's rows.
template <typename Visit>
void for_each_head(const TensorView& cache, int64_t slot, Range rows, const Visit& visit) {
  const int64_t heads = 2 * cache.shape[1];  // of keys, and of values
  const int64_t depth = cache.shape[3];
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for (int64_t head = 0; head < heads; ++head) {
      const int64_t place = ((slot * cache.shape[1] + head) * cache.shape[2] + row) * depth;
      visit(cache.bytes() + place * size_of(cache.dtype),
            ((row - rows.begin) * heads + head) * depth);
    }
  }
}

}  // namespace

const Memory& synchronize_cache(GpuSession& session, GpuSession::Mirror& mirror,
                                const CacheMirror& plan, const TensorView& cache,
                                Symbolic symbols) {
  const int64_t depth = cache.shape[3];
  const size_t row_bytes = 2 * cache.shape[1] * depth * sizeof(float);
  const int64_t past = plan.past.evaluate(symbols);
  if (mirror.original != cache.data || mirror.capacity != cache.shape[2]) mirror.rows = 0;
  mirror.original = cache.data;
  mirror.capacity = cache.shape[2];
  mirror.rows = std::min(mirror.rows, past);
  const Memory& memory = session.reserve(mirror.buffer, mirror.capacity * row_bytes);

  if (const Range missing = {mirror.rows, past}; !missing.empty()) {
    std::vector<float> rows(missing.size() * row_bytes / sizeof(float));
    for_each_head(cache, plan.slot, missing, [&](const std::byte* head, int64_t place) {
      convert(cache.dtype, head, 1, DType::kF32, &rows[place], depth);
    });
    session.queue().upload(std::as_bytes(std::span(rows)), memory, missing.begin * row_bytes);
  }

  const Range added = {past, past + plan.length.evaluate(symbols)};
  const auto receive = [&mirror, cache, slot = plan.slot, added](const std::byte* rows) {
    for_each_head(cache, slot, added, [&](std::byte* head, int64_t place) {
      convert(DType::kF32, rows + place * sizeof(float), 1, cache.dtype, head, cache.shape[3]);
    });
    mirror.rows = added.end;
  };
  session.download_at_end(memory, past * row_bytes, added.size() * row_bytes, receive);
  return memory;
}

}  // namespace linnet::gpu
