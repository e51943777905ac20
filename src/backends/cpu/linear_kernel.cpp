#include "backends/cpu/linear_kernel.h"

#include <algorithm>
#include <array>

#include "backends/cpu/sharing.h"
#include "base/convert.h"
#include "base/error.h"
#include "base/log.h"
#include "kernels/compact/compact.h"

namespace linnet::cpu {
namespace {

namespace compact = kernels::compact;
using compact::Format;
using compact::kPanel;

// In the order of Format.
constexpr std::array<std::string_view, 4> kFormatNames = {"f16", "bf16", "int8", "int4"};

std::vector<const Value*> weights_of(const Node& linear) {
  constexpr size_t kEnd = 4;  // a Region's later inputs are its store expression's
  std::vector<const Value*> weights;
  for (size_t input = 1; input < std::min(kEnd, linear.inputs.size()); ++input) {
    if (linear.inputs[input] != nullptr) weights.push_back(linear.inputs[input]);
  }
  return weights;
}

std::optional<Format> format_for(const Node& node) {
  const auto all_are = [&](DType dtype) {
    return std::ranges::all_of(weights_of(node), [&](const Value* w) { return w->dtype == dtype; });
  };
  const std::string_view own = all_are(DType::kF16)    ? "f16"
                               : all_are(DType::kBF16) ? "bf16"
                                                       : "f32";
  const auto* found = std::ranges::find(kFormatNames, node.attributes.text("storage", own));
  if (found == kFormatNames.end()) return std::nullopt;
  return static_cast<Format>(found - kFormatNames.begin());
}

class CompactKernel : public RegionKernel {
 public:
  CompactKernel(const Node& node, const kernels::KernelTable& table, Format format)
      : RegionKernel(node, table, false),
        routines_(compact::routines_within(table.isa).back()),
        format_(format) {}

  bool pack(LinearWeights weights, Arena& arena) {
    depth_ = weights.depth();
    const int64_t panels = ceil_div(weights.columns(), kPanel);
    packed_ = arena.take<uint8_t>(panels * panel_bytes()).data();
    std::vector<float> plain(groups() * compact::kGroup * kPanel);
    for (int64_t panel = 0; panel < panels; ++panel) {
      const Range columns = Range{0, weights.columns()}.part(panel, panels, kPanel);
      if (columns.size() < kPanel) std::ranges::fill(plain, 0);
      const TapWeights source = weights.read(columns);
      table().copy_matrix(source.data, source.channel_stride, source.column_stride, depth_,
                          columns.size(), plain.data(), kPanel);
      if (!routines_.encode(format_, plain.data(), groups(), packed_ + panel * panel_bytes())) {
        return false;
      }
    }
    return true;
  }

  void run(const KernelCall& call) const override {
    Frame frame = frame_for(call);
    merge_axes_of(frame, 1, call.scratch);
    const int64_t rows = frame.matrices() * frame.rows();
    const std::byte* staged = stage(call, rows);

    const int64_t row_parts = ceil_div(frame.rows(), kBlockRows);
    const int64_t blocks = frame.matrices() * row_parts;
    const double products =
        static_cast<double>(rows * depth_) * static_cast<double>(frame.columns());
    const int64_t threads = useful_threads(call.pool, products / kProductsPerCycle);
    if (blocks == 1) {
      // Each thread reads one run of the weights, which memory then streams.
      const double cycles = products / kProductsPerCycle / static_cast<double>(threads);
      share_out(call.pool, call.scratch, threads, cycles, [&](int64_t part, Share share, int) {
        run_block(frame, staged, 0, {0, frame.rows()},
                  share.of(Range{0, frame.columns()}.part(part, threads, kPanel), kPanel));
      });
    } else {
      // Several tasks for each thread, so that a slow core holds nobody up.
      const int64_t column_parts =
          threads == 1 ? 1
                       : std::min(ceil_div(4 * threads, blocks), ceil_div(frame.columns(), kPanel));
      call.pool.for_each(blocks * column_parts, [&](int64_t task, int /*thread*/) {
        const int64_t block = task / column_parts;
        run_block(frame, staged, block / row_parts,
                  Range{0, frame.rows()}.part(block % row_parts, row_parts, kRowUnit),
                  Range{0, frame.columns()}.part(task % column_parts, column_parts, kPanel));
      });
    }

    if (call.events == nullptr) return;
    TraceEvent& event = call.events->front();
    event.kernel =
        fmt::format("{} on {}", kFormatNames[static_cast<size_t>(format_)], routines_.name);
    event.flops = event.executed_flops = 2 * products;
  }

 private:
  static constexpr int64_t kRowUnit = 24;  // every register tile divides it
  static constexpr int64_t kBlockRows = 2 * kRowUnit;
  static constexpr double kProductsPerCycle = 4;  // for one row, which waits for memory

  int64_t groups() const { return ceil_div(depth_, compact::kGroup); }
  int64_t panel_bytes() const { return groups() * compact::group_bytes(format_); }
  int64_t row_bytes() const { return groups() * compact::input_group_bytes(format_); }

  const std::byte* stage(const KernelCall& call, int64_t rows) const {
    std::byte* staged = call.scratch.take<std::byte>(rows * row_bytes()).data();
    const int64_t tasks =
        std::min(rows, useful_threads(call.pool, static_cast<double>(rows * depth_)));
    call.pool.for_each(tasks, [&](int64_t task, int /*thread*/) {
      const Range mine = Range{0, rows}.part(task, tasks);
      for (int64_t row = mine.begin; row < mine.end; ++row) {
        routines_.stage(format_, call.inputs[0]->as<float>() + row * depth_, depth_,
                        staged + row * row_bytes());
      }
    });
    return staged;
  }

  void run_block(const Frame& frame, const std::byte* staged, int64_t matrix, Range rows,
                 Range columns) const {
    const int64_t first_row = matrix * frame.rows() + rows.begin;
    float* output = frame.output.floats(first_row * frame.columns());
    compact::Product product = {staged + first_row * row_bytes(), rows.size(), groups()};
    for (int64_t column = columns.begin; column < columns.end; column += kPanel) {
      float spare[kBlockRows * kPanel];
      const bool is_whole = column + kPanel <= columns.end;
      product.panel = packed_ + column / kPanel * panel_bytes();
      product.output = is_whole ? output + column : spare;
      product.output_stride = is_whole ? frame.columns() : kPanel;
      routines_.multiply(format_, product);
      if (is_whole) continue;
      table().copy_matrix(spare, kPanel, 1, rows.size(), columns.end - column, output + column,
                          frame.columns());
    }
    if (!store().has_rest()) return;
    Shape corner = corner_of(frame, matrix, rows.begin);
    corner[frame.column_axis()] = columns.begin;
    store().finish(table(), frame, {corner, rows.size(), columns.size()});
  }

  compact::Routines routines_;
  Format format_;
  int64_t depth_ = 0;
  uint8_t* packed_ = nullptr;
};

}  // namespace

bool is_tuned_linear(const Node& node) {
  if (!node.is("linnet.Linear") || node.inputs[0]->rank() < 2) return false;
  return std::ranges::all_of(weights_of(node), [](const Value* weights) {
    return weights->constant && weights->constant->shape().elements() > 0;
  });
}

LinearWeights::LinearWeights(const Node& node)
    : depth_first_(node.attributes.integer("depth_first", 0) != 0) {
  for (const Value* weights : weights_of(node)) {
    matrices_.push_back(weights->constant->load());
    columns_ += matrices_.back().shape[depth_first_ ? 1 : 0];
  }
}

TapWeights LinearWeights::read(Range range) {
  widened_.resize(depth() * range.size());
  int64_t first = 0;
  for (const Tensor& matrix : matrices_) {
    const int64_t width = matrix.shape[depth_first_ ? 1 : 0];
    const Range mine = range.intersect({first, first + width});
    // What lies together: some columns of one step of depth, or all steps of those columns.
    const int64_t runs = mine.empty() ? 0 : depth_first_ ? depth() : 1;
    const int64_t stride = depth_first_ ? 1 : depth();
    for (int64_t run = 0; run < runs; ++run) {
      const int64_t source = run * width + (mine.begin - first) * stride;
      const int64_t target = run * range.size() + (mine.begin - range.begin) * stride;
      convert(matrix.dtype, matrix.bytes() + source * size_of(matrix.dtype), 1, DType::kF32,
              widened_.data() + target, mine.size() * stride);
    }
    first += width;
  }
  return {widened_.data(), depth_first_ ? range.size() : 1, depth_first_ ? 1 : depth()};
}

std::vector<const Value*> inputs_after_packing(const Node& region) {
  std::vector<const Value*> inputs(region.inputs.begin(), region.inputs.end());
  size_t position = 1;
  for (const Value* weights : weights_of(region)) {
    weights->constant->release_pages();
    inputs[position++] = nullptr;
  }
  return inputs;
}

std::optional<CompiledKernel> lower_compact_linear(const Node& region,
                                                   const kernels::KernelTable& table,
                                                   Arena& arena) {
  const std::optional<Format> format = format_for(region);
  if (!format) return std::nullopt;
  auto kernel = std::make_unique<CompactKernel>(region, table, *format);
  if (!kernel->pack(LinearWeights(region), arena)) {
    warn(fmt::format("'{}' has weights beyond the range of {}, and so stays in float32",
                     region.name, kFormatNames[static_cast<size_t>(*format)]));
    return std::nullopt;
  }
  return CompiledKernel{std::move(kernel), inputs_after_packing(region)};
}

}  // namespace linnet::cpu
