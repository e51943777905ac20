// Pools and means of codes.
#include <algorithm>
#include <memory>

#include "backends/cpu/image_window.h"
#include "backends/cpu/integer_kernels.h"
#include "backends/cpu/pieces.h"
#include "ir/call.h"
#include "ops/common/integer_layers.h"

namespace linnet::cpu {
namespace {

namespace integer = kernels::integer;

constexpr double kCyclesPerCode = 0.05;
constexpr int64_t kMaxSummed = int64_t{1} << 23;  // so that a sum of codes fits 32 bits

// Sums codes, and rounds their mean.
class Averager {
 public:
  Averager(const Node& node, const integer::Routines& routines)
      : routines_(routines),
        zero_(node.attributes.integer("input_zero")),
        scale_(node.attributes.real("scale", 1)),
        offset_(node.attributes.real("offset", 0)),
        rounding_(ops::rounding_in(node.attributes)) {}

  void start(std::span<int32_t> sums, int64_t summed) const {
    std::ranges::fill(sums, static_cast<int32_t>(-zero_ * summed));
  }

  void add(std::span<int32_t> sums, integer::Rows codes, int64_t rows) const {
    routines_.accumulate(codes, rows, std::ssize(sums), sums.data());
  }

  void write(std::span<const int32_t> sums, int64_t counted, uint8_t* codes) const {
    routines_.round_means(sums.data(), std::ssize(sums), static_cast<float>(counted), scale_,
                          offset_, rounding_, codes);
  }

 private:
  integer::Routines routines_;
  int64_t zero_;
  float scale_;
  float offset_;
  CodeRounding rounding_;
};

// Over neighbouring axes.
class MeanKernel : public Kernel {
 public:
  MeanKernel(const Node& node, Range axes, const integer::Routines& routines)
      : averager_(node, routines), axes_(axes), op_(*node.op), attributes_(node.attributes) {}

  void run(const KernelCall& call) const override {
    constexpr int64_t kColumns = 512;
    const TensorView& input = *call.inputs[0];
    const int64_t length = input.shape.elements(axes_.begin, axes_.end);
    const int64_t inner = input.shape.elements(axes_.end, input.shape.rank());
    if (call.events != nullptr) {
      call.events->front().kernel = length > kMaxSummed ? "loop" : "int8 mean";
    }
    if (length > kMaxSummed) {
      return op_.run({attributes_, call.inputs, call.outputs, call.symbols, call.scratch});
    }
    const int64_t blocks = ceil_div(inner, kColumns);
    const double cycles = 2 * kCyclesPerCode * static_cast<double>(input.elements());
    for_parts(
        call.pool, input.shape.elements(0, axes_.begin) * blocks, cycles, [&](Range part, int) {
          int32_t totals[kColumns];
          for (int64_t piece = part.begin; piece < part.end; ++piece) {
            const int64_t outer = piece / blocks;
            const int64_t first = piece % blocks * kColumns;
            const std::span<int32_t> sums(totals, std::min(kColumns, inner - first));
            averager_.start(sums, length);
            averager_.add(sums, {input.as<uint8_t>() + outer * length * inner + first, inner},
                          length);
            averager_.write(sums, length, call.outputs[0]->as<uint8_t>() + outer * inner + first);
          }
        });
  }

 private:
  Averager averager_;
  Range axes_;
  const OpDef& op_;
  Attributes attributes_;
};

class PoolKernel : public Kernel {
 public:
  PoolKernel(const Node& node, const kernels::Window& window, const integer::Routines& routines)
      : routines_(routines),
        window_(window),
        counts_padding_(node.attributes.integer("count_include_pad", 0) != 0) {
    if (!node.is("MaxPool")) averager_.emplace(node, routines);
  }

  void run(const KernelCall& call) const override {
    const Shape& in = call.inputs[0]->shape;
    const Shape& out = call.outputs[0]->shape;
    const std::span<int64_t> taps = call.scratch.take<int64_t>(call.pool.size() * window_.taps());
    const int64_t stride = round_up(in[3], 16);
    const std::span<int32_t> sums = call.scratch.take<int32_t>(call.pool.size() * stride);
    const double cycles = kCyclesPerCode * static_cast<double>(out.elements() * window_.taps());
    for_parts(call.pool, out[0] * out[1], cycles, [&](Range part, int thread) {
      for (int64_t row = part.begin; row < part.end; ++row) {
        const Row task = {call.inputs[0]->as<uint8_t>() + row / out[1] * in.elements(1, 4), in,
                          row % out[1], out[2],
                          call.outputs[0]->as<uint8_t>() + row * out.elements(2, 4)};
        if (averager_) {
          write_means(task, *averager_, sums.subspan(thread * stride, in[3]));
        } else {
          write_maxima(task, &taps[thread * window_.taps()]);
        }
      }
    });
    if (call.events != nullptr) call.events->front().kernel = "int8 pool";
  }

 private:
  struct Row {
    const uint8_t* image;
    const Shape& in;
    int64_t y;
    int64_t width;
    uint8_t* output;
  };

  int64_t offset_of(const Row& row, int64_t x, int64_t tap_y, int64_t tap_x) const {
    return ((window_.y.first(row.y) + tap_y * window_.y.dilation) * row.in[2] + window_.x.first(x) +
            tap_x * window_.x.dilation) *
           row.in[3];
  }

  // Neighbours with the same taps are one call.
  void write_maxima(const Row& row, int64_t* taps) const {
    const int64_t channels = row.in[3];
    const Range down = window_.y.taps_within(row.y, {0, row.in[1]});
    const int64_t whole_end =
        floor_div(row.in[2] + window_.x.padding - window_.x.extent(), window_.x.stride) + 1;
    for (int64_t x = 0; x < row.width;) {
      const Range across = window_.x.taps_within(x, {0, row.in[2]});
      const int64_t end = across.size() == window_.x.taps ? std::min(whole_end, row.width) : x + 1;
      int64_t count = 0;
      for (int64_t i = down.begin; i < down.end; ++i) {
        for (int64_t j = across.begin; j < across.end; ++j) taps[count++] = offset_of(row, x, i, j);
      }
      routines_.maximum({row.image, window_.x.stride * channels}, taps, count,
                        {row.output + x * channels, channels, end - x, channels});
      x = end;
    }
  }

  void write_means(const Row& row, const Averager& averager, std::span<int32_t> sums) const {
    const auto counted = [&](const kernels::WindowAxis& axis, int64_t output, int64_t length) {
      const Range padded = {-axis.padding, length + axis.end_padding};
      return axis.taps_within(output, counts_padding_ ? padded : Range{0, length}).size();
    };
    const Range down = window_.y.taps_within(row.y, {0, row.in[1]});
    for (int64_t x = 0; x < row.width; ++x) {
      const Range across = window_.x.taps_within(x, {0, row.in[2]});
      averager.start(sums, down.size() * across.size());
      for (int64_t i = down.begin; i < down.end && !across.empty(); ++i) {
        averager.add(
            sums, {row.image + offset_of(row, x, i, across.begin), window_.x.dilation * row.in[3]},
            across.size());
      }
      const int64_t count = counted(window_.y, row.y, row.in[1]) * counted(window_.x, x, row.in[2]);
      averager.write(sums, std::max<int64_t>(count, 1), row.output + x * row.in[3]);
    }
  }

  integer::Routines routines_;
  kernels::Window window_;
  bool counts_padding_;
  std::optional<Averager> averager_;
};

}  // namespace

std::optional<CompiledKernel> lower_integer_pool(const Node& node,
                                                 const integer::Routines& routines) {
  if (node.is("linnet.IntegerMean")) {
    const std::vector<int64_t> axes = node.attributes.integers("axes");
    if (axes.empty()) return std::nullopt;
    const Range span = {std::ranges::min(axes), std::ranges::max(axes) + 1};
    if (span.size() != std::ssize(axes)) return std::nullopt;
    return {{std::make_unique<MeanKernel>(node, span, routines), {node.inputs[0]}}};
  }
  const bool is_pool = node.is("MaxPool") || node.is("linnet.IntegerAveragePool");
  if (!is_pool || node.output()->dtype != DType::kU8) return std::nullopt;
  const std::optional<kernels::Window> window = window_of(node);
  if (!window) return std::nullopt;
  return {{std::make_unique<PoolKernel>(node, *window, routines), {node.inputs[0]}}};
}

}  // namespace linnet::cpu
