#include "backends/cpu/attention_run.h"
#include "backends/cpu/lowering.h"

namespace linnet::cpu {
namespace {

// One position's heads lie side by side.
struct PackedHeads {
  const float* data = nullptr;
  int64_t row_stride = 0;
};

// Turns the queries into scratch memory, and the keys and the values into the cache.
class CacheWriter {
 public:
  CacheWriter(const kernels::KernelTable& table, const KernelCall& call, const AttentionJob& job)
      : table_(table),
        job_(job),
        queries_(input(call, 0)),
        keys_(input(call, 1)),
        values_(input(call, 2)),
        cosines_(input(call, 4).data),
        sines_(input(call, 5).data) {
    if (keys_.data == nullptr) {
      keys_ = {queries_.data + job.heads() * job.depth, queries_.row_stride};
      values_ = {keys_.data + job.key_heads * job.depth, queries_.row_stride};
    }
    if (cosines_ != nullptr) turned_ = call.scratch.take<float>(job.shape.elements()).data();
  }

  Heads queries() const {
    if (turned_ == nullptr) return {queries_.data, {0, job_.depth, queries_.row_stride, 1}};
    return {turned_, {0, job_.depth, job_.heads() * job_.depth, 1}};
  }

  void write(int64_t position) const {
    const int64_t row = job_.length - job_.shape[1] + position;
    float* turned = turned_ != nullptr ? turned_ + position * job_.heads() * job_.depth : nullptr;
    // The keys pass through the place where the turned queries will be.
    for (int64_t head = 0; head < job_.key_heads; ++head) {
      put(turn(keys_, position, head, turned), job_.keys.rows(0, head, row));
      put(head_of(values_, position, head), job_.values.rows(0, head, row));
    }
    for (int64_t head = 0; head < job_.heads() && turned != nullptr; ++head)
      turn(queries_, position, head, turned + head * job_.depth);
  }

 private:
  static PackedHeads input(const KernelCall& call, size_t index) {
    if (index >= call.inputs.size() || call.inputs[index] == nullptr) return {};
    return {call.inputs[index]->as<float>(), call.inputs[index]->shape.back()};
  }

  const float* head_of(PackedHeads heads, int64_t position, int64_t head) const {
    return heads.data + position * heads.row_stride + head * job_.depth;
  }

  const float* turn(PackedHeads heads, int64_t position, int64_t head, float* room) const {
    if (room == nullptr) return head_of(heads, position, head);
    const int64_t pairs = job_.depth / 2;
    table_.decoding.rotate(head_of(heads, position, head), cosines_ + position * pairs,
                           sines_ + position * pairs, pairs, room);
    return room;
  }

  void put(const float* source, kernels::StoredRows row) const {
    void* target = const_cast<void*>(row.data);  // the cache is this operator's state
    if (job_.keys.has_halves) return table_.decoding.narrow(source, job_.depth, target);
    std::copy_n(source, job_.depth, static_cast<float*>(target));
  }

  const kernels::KernelTable& table_;
  const AttentionJob& job_;
  PackedHeads queries_;
  PackedHeads keys_;
  PackedHeads values_;
  const float* cosines_;
  const float* sines_;
  float* turned_ = nullptr;
};

class CachedAttentionKernel : public Kernel {
 public:
  CachedAttentionKernel(const Node& node, const kernels::KernelTable& table)
      : past_(node.attributes.dims("past")[0]),
        slot_(node.attributes.integer("slot")),
        window_(node.attributes.integer("window", kMaxElements)),
        scale_(node.attributes.real("scale", 1)),
        table_(table) {}

  void run(const KernelCall& call) const override {
    const TensorView& cache = *call.inputs[3];
    const TensorView& output = *call.outputs[0];
    const int64_t past = past_.evaluate(call.symbols);
    const int64_t length = output.shape[1];
    const int64_t depth = cache.shape[3];
    const Heads slots = {cache.data, cache.shape.strides(), cache.dtype == DType::kF16};
    AttentionJob job = {.shape = {1, length, output.shape[2] / depth, depth},
                        .key_heads = cache.shape[1],
                        .length = past + length,
                        .depth = depth,
                        .keys = slots,
                        .values = slots,
                        .scale = scale_,
                        .window = {past + 1 - window_, past + 1},
                        .output = output.as<float>()};
    job.keys.data = slots.rows(slot_, 0).data;
    job.values.data = slots.rows(slot_ + 1, 0).data;

    const CacheWriter writer(table_, call, job);
    const int64_t tasks =
        std::min(length, useful_threads(call.pool, static_cast<double>(output.elements())));
    call.pool.for_each(tasks, [&](int64_t task, int /*thread*/) {
      const Range mine = Range{0, length}.part(task, tasks);
      for (int64_t position = mine.begin; position < mine.end; ++position) writer.write(position);
    });
    job.queries = writer.queries();
    run_attention(table_, call, job);
  }

 private:
  Dim past_;
  int64_t slot_;
  int64_t window_;
  float scale_;
  kernels::KernelTable table_;
};

}  // namespace

CompiledKernel lower_cached_attention(const Node& node, const kernels::KernelTable& table) {
  return {std::make_unique<CachedAttentionKernel>(node, table),
          {node.inputs.begin(), node.inputs.end()}};
}

}  // namespace linnet::cpu
