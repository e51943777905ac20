// Attention for one query, as in each step of a decoder. The keys are cut into segments, so that
// threads can share even a single head, and the segments' partial softmaxes are then merged.
#include <cmath>
#include <limits>

#include "backends/cpu/attention_run.h"
#include "backends/cpu/parallel.h"

namespace linnet::cpu {
namespace {

using kernels::kSegmentKeys;

// A group is the heads of one batch item that share their keys.
class QueryRun {
 public:
  QueryRun(const AttentionJob& job, Arena& scratch)
      : job_(job),
        seen_(job.window.intersect({0, job.length})),
        segments_(seen_.empty() ? 0 : ceil_div(seen_.size(), kSegmentKeys)),
        queries_(scratch.take<float>(all_heads() * job.depth).data()),
        results_(scratch.take<float>(all_heads() * segments_ * result_size()).data()) {}

  void run(const kernels::KernelTable& table, ThreadPool& pool) const {
    constexpr double kCyclesPerElement = 1;  // which mostly comes from memory
    for (int64_t head = 0; head < all_heads(); ++head) stage_query(head);
    const Range all = {0, job_.shape[0] * job_.key_heads * segments_};
    const auto elements =
        job_.shape[0] * job_.key_heads * seen_.size() * (job_.depth + job_.width());
    const int64_t tasks = std::min(
        all.size(), useful_threads(pool, kCyclesPerElement * static_cast<double>(elements)));
    pool.for_each(tasks, [&](int64_t task, int /*thread*/) {
      const Range mine = all.part(task, tasks);
      kernels::QuerySegment next = segment(mine.begin);
      for (int64_t index = mine.begin; index < mine.end; ++index) {
        kernels::QuerySegment current = next;
        if (index + 1 < mine.end) {
          next = segment(index + 1);
          next.is_fetched = true;
          current.next = &next;
        }
        table.decoding.attend(current);
      }
    });
    for (int64_t head = 0; head < all_heads(); ++head) merge(head);
  }

 private:
  int64_t all_heads() const { return job_.shape[0] * job_.heads(); }
  int64_t result_size() const { return job_.width() + 2; }

  void stage_query(int64_t head) const {
    const kernels::Matrix query = job_.queries.matrix(head / job_.heads(), head % job_.heads());
    for (int64_t step = 0; step < job_.depth; ++step)
      queries_[head * job_.depth + step] = job_.scale * query.data[step * query.column_stride];
  }

  kernels::QuerySegment segment(int64_t index) const {
    const int64_t group = index / segments_;
    const int64_t batch = group / job_.key_heads;
    const int64_t key_head = group % job_.key_heads;
    const int64_t first = seen_.begin + index % segments_ * kSegmentKeys;
    kernels::Matrix mask = job_.mask.matrix(batch, key_head * job_.group());
    if (mask.data != nullptr) mask.data += first * mask.column_stride;
    mask.row_stride = job_.mask.strides[1];
    return {.heads = job_.group(),
            .depth = job_.depth,
            .width = job_.width(),
            .length = std::min(kSegmentKeys, seen_.end - first),
            .queries = queries_ + group * job_.group() * job_.depth,
            .has_halves = job_.keys.has_halves,
            .keys = job_.keys.rows(batch, key_head, first),
            .values = job_.values.rows(batch, key_head, first),
            .mask = mask,
            .results = results_ + index * job_.group() * result_size()};
  }

  void merge(int64_t head) const {
    constexpr float kNothing = -std::numeric_limits<float>::infinity();
    const int64_t width = job_.width();
    const auto result = [&](int64_t part) {
      const int64_t index = head / job_.group() * segments_ + part;
      return results_ + (index * job_.group() + head % job_.group()) * result_size();
    };
    float peak = kNothing;
    for (int64_t part = 0; part < segments_; ++part) peak = std::max(peak, result(part)[width]);

    float* output = job_.output + head * width;
    std::fill_n(output, width, 0.0F);
    float total = 0;
    for (int64_t part = 0; part < segments_; ++part) {
      const float* sums = result(part);
      const float share = peak == kNothing ? 1 : std::exp(sums[width] - peak);
      for (int64_t column = 0; column < width; ++column) output[column] += share * sums[column];
      total += share * sums[width + 1];
    }
    if (total == 0 && (job_.zero_masked_rows || job_.length == 0)) return;
    const float inverse = 1 / total;
    for (int64_t column = 0; column < width; ++column) output[column] *= inverse;
  }

  const AttentionJob& job_;
  Range seen_;
  int64_t segments_;  // of each group
  float* queries_;
  float* results_;  // [group][segment][head of the group]
};

}  // namespace

void attend_with_one_query(const kernels::KernelTable& table, const KernelCall& call,
                           const AttentionJob& job) {
  QueryRun(job, call.scratch).run(table, call.pool);
}

}  // namespace linnet::cpu
