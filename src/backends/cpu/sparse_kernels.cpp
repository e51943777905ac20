#include "backends/cpu/sparse_kernels.h"

#include <cmath>

#include "backends/cpu/image_filter.h"
#include "backends/cpu/image_window.h"
#include "backends/cpu/sparse_matrix.h"
#include "backends/cpu/weighted_kernel.h"

namespace linnet::cpu {
namespace {

using kernels::sparse::kPanel;

// Calls work(job, rows, columns) for parts that cover `jobs` equal products. Each row is `width`
// rows of the matrix product.
template <typename Work>
void share_products(const SparseMatrix& matrix, ThreadPool& pool, int64_t jobs, Range rows,
                    int64_t width, const Work& work) {
  if (jobs == 0 || rows.empty()) return;
  const int64_t height = rows.size() * width;
  const int64_t threads = useful_threads(pool, static_cast<double>(jobs) * matrix.cycles(height));
  const int64_t wanted = ceil_div(threads, jobs);
  // Threads that share out the columns each fetch only their own weights, but stage all the rows.
  const bool by_columns = matrix.sizes().columns > 2 * height || rows.size() < wanted;
  const int64_t parts = std::min(wanted, by_columns ? matrix.panels() : rows.size());
  const Range columns = {0, matrix.sizes().columns};
  const int64_t tasks = std::min(threads, jobs * parts);
  pool.for_each(tasks, [&](int64_t task, int /*thread*/) {
    const Range mine = Range{0, jobs * parts}.part(task, tasks);
    for (int64_t index = mine.begin; index < mine.end; ++index) {
      const int64_t part = index % parts;
      work(index / parts, by_columns ? rows : rows.part(part, parts),
           by_columns ? columns.part(part, parts, kPanel) : columns);
    }
  });
}

void report_product(const SparseMatrix& matrix, const Frame& frame, TraceEvent& event) {
  const auto rows = static_cast<double>(frame.matrices() * frame.rows());
  event.kernel = matrix.name();
  event.flops = 2 * rows * static_cast<double>(matrix.sizes().depth() * matrix.sizes().columns);
  event.executed_flops = 2 * rows * static_cast<double>(matrix.kept_weights());
}

class SparseProductKernel : public RegionKernel {
 public:
  SparseProductKernel(const Node& node, const kernels::KernelTable& table,
                      const SparseMatrix& matrix)
      : RegionKernel(node, table, true),
        matrix_(matrix),
        zeros_(round_up(matrix.sizes().columns, kPanel)) {}

  void run(const KernelCall& call) const override {
    Frame frame = frame_for(call);
    merge_axes_of(frame, 1, call.scratch);
    share_products(matrix_, call.pool, frame.matrices(), {0, frame.rows()}, 1,
                   [&](int64_t index, Range rows, Range columns) {
                     const int64_t blocks = ceil_div(rows.size(), SparseMatrix::kBlockRows);
                     for (int64_t block = 0; block < blocks; ++block)
                       run_block(frame, index, rows.part(block, blocks, matrix_.tile_rows()),
                                 columns);
                   });
    if (call.events != nullptr) report_product(matrix_, frame, call.events->front());
  }

 private:
  void run_block(const Frame& frame, int64_t index, Range rows, Range columns) const {
    const int64_t depth = matrix_.sizes().depth();
    const float* first = frame.inputs[0].floats((index * frame.rows() + rows.begin) * depth);
    const SparseMatrix::Locator locate = [=](int64_t, Range tile, const float** pointers) {
      for (int64_t row = tile.begin; row < tile.end; ++row) *pointers++ = first + row * depth;
    };
    Rectangle rectangle = {corner_of(frame, index, rows.begin), rows.size(), columns.size()};
    rectangle.corner[frame.column_axis()] = columns.begin;
    kernels::Sink sink = store().sink(frame, rectangle);
    sink.rows = {0, rows.size()};
    sink.bias = zeros_.data();
    matrix_.apply({.locate = locate, .first_column = columns.begin, .splits_sums = true}, sink);
    store().finish(table(), frame, rectangle);
  }

  SparseMatrix matrix_;
  std::vector<float> zeros_;
};

// A signal counts as an image that is one pixel wide.
class SparseConvolutionKernel : public RowKernel {
 public:
  SparseConvolutionKernel(const Node& node, const kernels::KernelTable& table,
                          const SparseMatrix& matrix, const kernels::Window& window,
                          const float* bias)
      : RowKernel(node, table, true),
        matrix_(matrix),
        window_(window),
        bias_(bias),
        chunk_rows_(node.output()->rank() == 4 ? chunk_rows_of(node) : SparseMatrix::kBlockRows) {
    if (!node.region->load.empty()) {
      const Term& load = node.region->load.back();
      load_ = activation_of(*load.op, load.attributes).value_or(kernels::Activation{});
    }
  }

  void run(const KernelCall& call) const override {
    const Frame frame = frame_for(call);
    const Range wanted =
        call.portion != nullptr ? call.portion->rows : Range{0, frame.shape[kChainAxis]};
    share_products(
        matrix_, call.pool, frame.shape[0], wanted, width_of(frame.shape),
        [&](int64_t batch, Range rows, Range columns) { run_part(frame, batch, rows, columns); });
    if (call.events != nullptr) report(frame, {}, call.events->front());
  }

  bool takes_portions() const override { return true; }

  int64_t preferred_rows() const override { return chunk_rows_; }
  RowPlan plan(int64_t /*rows*/) const override { return {}; }

  void run_rows(const Frame& frame, const RowPlan& /*plan*/, int64_t batch, Range rows,
                float* /*scratch*/) const override {
    run_part(frame, batch, rows, {0, frame.columns()});
  }

  void report(const Frame& frame, const RowPlan& /*plan*/, TraceEvent& event) const override {
    report_product(matrix_, frame, event);
  }

 private:
  static int64_t width_of(const Shape& shape) { return shape.rank() == 4 ? shape[2] : 1; }

  static kernels::Image input_of(const Frame& frame, int64_t batch) {
    const Operand& input = frame.inputs[0];
    const Shape& shape = input.tensor->shape;
    kernels::Image image = {nullptr, input.rows, width_of(shape), shape.back(), shape.back()};
    if (!input.rows.empty() && image.width > 0)
      image.data = input.floats((batch * shape[1] + input.rows.begin) * image.width * shape.back());
    return image;
  }

  void run_part(const Frame& frame, int64_t batch, Range rows, Range columns) const {
    const kernels::Image image = input_of(frame, batch);
    const int64_t width = width_of(frame.shape);
    const Range pixels = {rows.begin * width, rows.end * width};
    Range block;
    const SparseMatrix::Locator locate = [&](int64_t tap, Range tile, const float** pointers) {
      const int64_t down = tap / window_.x.taps * window_.y.dilation;
      const int64_t across = tap % window_.x.taps * window_.x.dilation;
      int64_t y = (block.begin + tile.begin) / width;
      int64_t x = (block.begin + tile.begin) % width;
      for (int64_t i = 0; i < tile.size(); ++i) {
        pointers[i] = image.pixel(window_.y.first(y) + down, window_.x.first(x) + across);
        if (++x < width) continue;
        x = 0;
        ++y;
      }
    };
    const int64_t blocks = ceil_div(pixels.size(), SparseMatrix::kBlockRows);
    int64_t finished = rows.begin;
    for (int64_t index = 0; index < blocks; ++index) {
      block = pixels.part(index, blocks, matrix_.tile_rows());
      Shape corner = {batch, block.begin / width};
      if (frame.shape.rank() == 4) corner.push_back(block.begin % width);
      corner.push_back(columns.begin);
      kernels::Sink sink = store().sink(frame, {corner, block.size(), columns.size()});
      sink.rows = {0, block.size()};
      sink.bias = bias_ + columns.begin;
      matrix_.apply({.locate = locate, .load = load_, .first_column = columns.begin}, sink);
      finish_rows(frame, batch, {finished, block.end / width}, columns);
      finished = block.end / width;
    }
  }

  SparseMatrix matrix_;
  kernels::Window window_;
  const float* bias_;
  int64_t chunk_rows_;
  kernels::Activation load_;
};

kernels::Window signal_window(const Node& region) {
  const Attributes& attributes = region.attributes;
  return {.y = {.taps = region.inputs[1]->shape[2].evaluate({}),
                .stride = attributes.integers("strides")[0],
                .dilation = attributes.integers("dilations")[0],
                .padding = attributes.dims("pads")[0].evaluate({})}};
}

// The dense kernel's time against a direct product, which its fast algorithms beat.
double dense_cost_of(const Node& region, const kernels::Window& window,
                     const SparseMatrix::Sizes& sizes) {
  if (!allows_fast_algorithms(region)) return 1;
  constexpr double kWinogradCost = 0.35;
  if (region.output()->rank() == 4)
    return ImageFilter::suits_winograd(window, sizes.channels, sizes.columns) ? kWinogradCost : 1;
  return window.y.stride == 1 ? 1 / std::sqrt(static_cast<double>(sizes.taps)) : 1;
}

}  // namespace

std::optional<CompiledKernel> lower_sparse_product(const Node& region, LinearWeights& weights,
                                                   double dense_cost,
                                                   const kernels::KernelTable& table,
                                                   Packer& packer) {
  if (region.region->core_inputs[0]) return std::nullopt;
  const auto read = [&](int64_t /*tap*/, Range columns) {
    return weights.is_known_dense() ? TapWeights() : weights.read(columns);
  };
  const std::optional<SparseMatrix> matrix =
      SparseMatrix::pack({1, weights.depth(), weights.columns()}, read, dense_cost, table, packer);
  if (!matrix) return std::nullopt;
  return CompiledKernel{std::make_unique<SparseProductKernel>(region, table, *matrix),
                        inputs_after_packing(region)};
}

std::optional<CompiledRows> lower_sparse_convolution(const Node& region, const Constant& weights,
                                                     const kernels::KernelTable& table,
                                                     Packer& packer) {
  if (region.region->core->name != "Conv" || region.attributes.integer("group") != 1 ||
      !has_constant_weights(region)) {
    return std::nullopt;
  }
  const kernels::Window window =
      region.output()->rank() == 4 ? window_of(region).value() : signal_window(region);
  const SparseMatrix::Sizes sizes = {window.taps(), weights.shape()[1], weights.shape()[0]};
  const auto read = [&](int64_t tap, Range columns) {
    const auto* all = reinterpret_cast<const float*>(weights.bytes());
    return TapWeights{all + columns.begin * sizes.depth() + tap, sizes.taps, sizes.depth()};
  };
  const std::optional<SparseMatrix> matrix =
      SparseMatrix::pack(sizes, read, dense_cost_of(region, window, sizes), table, packer);
  if (!matrix) return std::nullopt;
  weights.release_pages();

  const int64_t padded = round_up(sizes.columns, kPanel);
  const float* bias = packer.pack<float>(padded, [&](float* packed) {
    std::fill_n(packed, padded, 0.0F);
    if (!region.has_input(2)) return;
    const Tensor elements = region.inputs[2]->constant->load();
    std::ranges::copy(elements.span<float>(), packed);
  });
  std::vector<const Value*> inputs(region.inputs.begin(), region.inputs.end());
  inputs[1] = inputs[2] = nullptr;
  return CompiledRows{
      std::make_unique<SparseConvolutionKernel>(region, table, *matrix, window, bias),
      std::move(inputs)};
}

}  // namespace linnet::cpu
