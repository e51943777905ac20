// Depthwise convolution and pooling of images.
#include "backends/cpu/image_window.h"
#include "backends/cpu/lowering.h"
#include "backends/cpu/weighted_kernel.h"

namespace linnet::cpu {
namespace {

double cycles_per_element(const kernels::Window& window, const kernels::KernelTable& table) {
  return 2.0 * static_cast<double>(window.taps() + 2) / static_cast<double>(table.panel_width);
}

class DepthwiseImageKernel : public WeightedKernel {
 public:
  DepthwiseImageKernel(const Node& node, const kernels::KernelTable& table)
      : WeightedKernel(node, table),
        window_(*window_of(node)),
        channels_(node.attributes.integer("group")),
        chunk_rows_(chunk_rows_of(node)),
        zeros_(channels_) {}

  void run(const KernelCall& call) const override {
    const Frame frame = frame_for(call);
    const Packed weights = packed_for(call);
    const int64_t each = plan(0).scratch_floats;
    float* scratch = call.scratch.take<float>(each * call.pool.size()).data();
    for_image_rows(frame, call.pool, cycles_per_element(window_, table()),
                   [&](int64_t batch, Range rows, int thread) {
                     run_part(frame, weights, batch, rows, scratch + thread * each);
                   });
    if (call.events != nullptr) report(frame, {}, call.events->front());
  }

  int64_t preferred_rows() const override { return chunk_rows_; }

  RowPlan plan(int64_t /*rows*/) const override {
    constexpr int64_t kPointerFloats = sizeof(void*) / sizeof(float);
    const int64_t pointers = window_.taps() * kernels::kDepthwisePixels;
    return {.scratch_floats = round_up(pointers * kPointerFloats, kernels::kBlock)};
  }

  void run_rows(const Frame& frame, const RowPlan& /*plan*/, int64_t batch, Range rows,
                float* scratch) const override {
    run_part(frame, packed(), batch, rows, scratch);
  }

  void report(const Frame& frame, const RowPlan& /*plan*/, TraceEvent& event) const override {
    event.kernel = "depthwise";
    event.flops = event.executed_flops =
        2.0 * static_cast<double>(frame.shape.elements() * window_.taps());
  }

 private:
  Layout layout() const override { return {window_.taps() * channels_, 1, channels_, channels_}; }

  void pack_weights(const float* weights, float* packed) const override {
    table().copy_matrix(weights, 1, window_.taps(), window_.taps(), channels_, packed, channels_);
  }

  void run_part(const Frame& frame, const Packed& weights, int64_t batch, Range rows,
                float* scratch) const {
    const kernels::Image image = image_of(frame, batch, {0, channels_}, zeros_.data());
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      kernels::Sink sink = store().sink(frame, {{batch, y, 0, 0}, frame.rows(), channels_});
      sink.rows = {0, frame.rows()};
      sink.bias = weights.bias;
      table().depthwise_row(image, window_, y, weights.weights,
                            reinterpret_cast<const float**>(scratch), sink);
      finish_rows(frame, batch, {y, y + 1}, {0, channels_});
    }
  }

  kernels::Window window_;
  int64_t channels_;
  int64_t chunk_rows_;
  std::vector<float> zeros_;
};

class PoolingKernel : public RowKernel {
 public:
  PoolingKernel(const Node& node, const kernels::KernelTable& table)
      : RowKernel(node, table, false), window_(*window_of(node)) {
    if (node.region->core->name == "MaxPool") {
      pooling_ = kernels::Pooling::kMax;
    } else if (node.attributes.integer("count_include_pad", 0) != 0) {
      pooling_ = kernels::Pooling::kMeanWithPadding;
    }
  }

  void run(const KernelCall& call) const override {
    const Frame frame = frame_for(call);
    for_image_rows(
        frame, call.pool, cycles_per_element(window_, table()),
        [&](int64_t batch, Range rows, int) { run_rows(frame, {}, batch, rows, nullptr); });
    if (call.events != nullptr) report(frame, {}, call.events->front());
  }

  int64_t preferred_rows() const override { return 2; }
  RowPlan plan(int64_t /*rows*/) const override { return {}; }

  void run_rows(const Frame& frame, const RowPlan& /*plan*/, int64_t batch, Range rows,
                float* /*scratch*/) const override {
    const Range channels = {0, frame.columns()};
    const kernels::Image image = image_of(frame, batch, channels, nullptr);
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      table().pool_row(image, frame.inputs[0].whole_shape()[1], window_, pooling_, y, frame.rows(),
                       frame.output.floats(batch * frame.strides[0] + y * frame.strides[1]));
      finish_rows(frame, batch, {y, y + 1}, channels);
    }
  }

  void report(const Frame& /*frame*/, const RowPlan& /*plan*/, TraceEvent& event) const override {
    event.kernel = "pool";
  }

 private:
  kernels::Window window_;
  kernels::Pooling pooling_ = kernels::Pooling::kMean;
};

}  // namespace

bool is_tuned_pooling(const Node& node) {
  return (node.is("MaxPool") || node.is("AveragePool")) && window_of(node);
}

CompiledRows lower_pooling(const Node& region, const kernels::KernelTable& table) {
  return {std::make_unique<PoolingKernel>(region, table),
          {region.inputs.begin(), region.inputs.end()}};
}

CompiledRows lower_depthwise_image(const Node& region, const kernels::KernelTable& table,
                                   Packer& weights) {
  return with_weights(std::make_unique<DepthwiseImageKernel>(region, table), region, weights);
}

}  // namespace linnet::cpu
