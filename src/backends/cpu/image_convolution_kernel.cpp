// Convolution of channels-last images, direct or by Winograd's algorithm.
#include <fmt/core.h>

#include <array>
#include <numeric>

#include "backends/cpu/image_filter.h"
#include "backends/cpu/image_window.h"
#include "backends/cpu/lowering.h"
#include "backends/cpu/row_filter.h"
#include "backends/cpu/sharing.h"
#include "backends/cpu/weighted_kernel.h"

namespace linnet::cpu {
namespace {

struct Groups {
  explicit Groups(const Node& node)
      : count(node.attributes.integer("group")),
        channels(node.inputs[1]->shape[1].evaluate({})),
        columns(node.inputs[1]->shape[0].evaluate({}) / count) {}

  int64_t count;
  int64_t channels;  // of each, as are the columns
  int64_t columns;
};

// The direct product reads a patch of the input that has no edges: the image itself, or a copy.
struct Patch {
  const float* corner = nullptr;
  int64_t row_stride = 0;
  int64_t pixel_stride = 0;
};

// A rectangle of output pixels that follow each other in memory: whole rows, or part of one.
struct Block {
  Range rows;
  Range pixels;

  int64_t size() const { return rows.size() * pixels.size(); }
};

class ImageConvolutionKernel : public WeightedKernel {
 public:
  ImageConvolutionKernel(const Node& node, const kernels::KernelTable& table)
      : WeightedKernel(node, table),
        groups_(node),
        filter_(*window_of(node), groups_.channels, groups_.columns, table, max_points(node)),
        chunk_rows_(chunk_rows_of(node)),
        zeros_(groups_.channels) {}

  void run(const KernelCall& call) const override {
    const Frame frame = frame_for(call);
    const Packed weights = packed_for(call);
    const int64_t height = frame.shape[1];
    const int64_t jobs = frame.shape[0] * groups_.count;
    const double cycles = static_cast<double>(jobs) * filter_.cycles({}, height, frame.rows());
    const ImageFilter::Plan plan =
        filter_.plan(height, frame.rows(), ceil_div(useful_threads(call.pool, cycles), jobs));
    const int64_t parts = plan.row_parts * plan.panel_parts;
    const int64_t each =
        plan.points == 0 ? direct_scratch_size() : winograd_scratch_size(plan.points);
    float* scratch = call.scratch.take<float>(each * call.pool.size()).data();
    // Winograd's algorithm would repeat a transform for each piece, unless it has blocks to spare.
    const bool by_panels = plan.points == 0 && filter_.panels() >= Share::kUnits * plan.panel_parts;
    const int64_t part_rows = height / plan.side() / plan.row_parts;
    const bool by_rows =
        !by_panels && part_rows >= Share::kUnits &&
        part_rows * (frame.rows() / plan.side()) >= 2 * ImageFilter::kMaxBlockTiles;
    const double part_cycles =
        by_panels || by_rows ? filter_.cycles(plan, height, frame.rows()) : 0;
    share_out(call.pool, call.scratch, jobs * parts, part_cycles,
              [&](int64_t task, Share share, int thread) {
                const Range panels =
                    Range{0, filter_.panels()}.part(task % plan.panel_parts, plan.panel_parts);
                const Job job =
                    job_for(frame, weights, task / parts / groups_.count,
                            task / parts % groups_.count, by_panels ? share.of(panels) : panels);
                Range rows = Range{0, height}.part(task % parts / plan.panel_parts, plan.row_parts,
                                                   plan.side());
                if (by_rows) rows = share.of(rows, plan.side());
                if (plan.points == 0) return run_direct(job, rows, scratch + thread * each);
                run_winograd(job, plan.points, rows, scratch + thread * each);
              });
    if (call.events != nullptr) report(frame, {.points = plan.points}, call.events->front());
  }

  int64_t preferred_rows() const override { return chunk_rows_; }
  RowPlan plan(int64_t /*rows*/) const override {
    return {.scratch_floats = direct_scratch_size()};
  }

  void run_rows(const Frame& frame, const RowPlan& /*plan*/, int64_t batch, Range rows,
                float* scratch) const override {
    for (int64_t group = 0; group < groups_.count; ++group) {
      run_direct(job_for(frame, packed(), batch, group, {0, filter_.panels()}), rows, scratch);
    }
  }

  void report(const Frame& frame, const RowPlan& plan, TraceEvent& event) const override {
    event.kernel =
        plan.points == 0 ? "direct" : fmt::format("winograd F({0}x{0},3x3)", plan.points - 2);
    const auto images = static_cast<double>(2 * frame.shape[0] * groups_.count);
    event.flops = images * filter_.multiply_adds(0, frame.shape[1], frame.rows());
    event.executed_flops =
        images * filter_.multiply_adds(plan.points, frame.shape[1], frame.rows());
  }

 private:
  // Some columns of one group of one image.
  struct Job {
    const Frame& frame;
    int64_t batch = 0;
    kernels::Image image;
    Range columns;  // of the output
    const float* weights = nullptr;
    const float* bias = nullptr;
  };

  // Four points round no worse than a direct sum, whose chains of additions are longer.
  static int64_t max_points(const Node& node) {
    if (!allows_fast_algorithms(node)) return 0;
    return node.exact ? 4 : 6;
  }

  const kernels::Window& window() const { return filter_.window(); }
  int64_t padded_columns() const { return filter_.panels() * table().panel_width; }

  Packed pack(const float* weights, const float* bias, Arena& arena) const override {
    float* packed = arena.take<float>(groups_.count * filter_.packed_size()).data();
    for (int64_t group = 0; group < groups_.count; ++group) {
      filter_.pack(table(), weights + group * groups_.columns * groups_.channels * window().taps(),
                   packed + group * filter_.packed_size());
    }
    return {packed, pad_bias(bias, groups_.count, groups_.columns, padded_columns(), arena)};
  }

  Job job_for(const Frame& frame, const Packed& packed, int64_t batch, int64_t group,
              Range panels) const {
    const Range columns = columns_of(table(), panels, groups_.columns);
    const int64_t first = group * groups_.columns;
    return {frame,
            batch,
            image_of(frame, batch, {group * groups_.channels, (group + 1) * groups_.channels},
                     zeros_.data()),
            {first + columns.begin, first + columns.end},
            packed.weights + group * filter_.packed_size() + panels.begin * filter_.panel_size(),
            packed.bias + group * padded_columns() + columns.begin};
  }

  kernels::Sink sink_of(const Job& job, const Block& block) const {
    const Shape corner = {job.batch, block.rows.begin, block.pixels.begin, job.columns.begin};
    kernels::Sink sink = store().sink(job.frame, {corner, block.size(), job.columns.size()});
    sink.rows = {0, block.size()};
    sink.bias = job.bias;
    return sink;
  }

  int64_t winograd_scratch_size(int64_t points) const {
    const kernels::WinogradBlock largest = {
        .points = points, .tiles = {0, ImageFilter::kMaxBlockTiles}, .channels = groups_.channels};
    return largest.staged_size() + points * points * largest.sums_stride(table().panel_width);
  }

  void run_winograd(const Job& job, int64_t points, Range rows, float* scratch) const {
    const int64_t width = job.frame.rows();
    kernels::WinogradBlock block = {points, {}, rows, width, groups_.channels, scratch};
    const kernels::Sink sink = sink_of(job, {rows, {0, width}});
    const int64_t tiles = ceil_div(rows.size(), block.side()) * block.tiles_across();
    const int64_t step = filter_.block_tiles(points, tiles);
    int64_t finished = rows.begin;
    for (int64_t first = 0; first < tiles; first += step) {
      block.tiles = {first, std::min(first + step, tiles)};
      block.sums = scratch + block.staged_size();
      table().winograd(job.image, window(), block, job.weights, sink);
      const int64_t end =
          std::min(rows.end, rows.begin + block.tiles.end / block.tiles_across() * block.side());
      finish_rows(job.frame, job.batch, {finished, end}, job.columns);
      finished = end;
    }
  }

  int64_t patch_size(int64_t rows, int64_t pixels) const {
    return window().y.reads({0, rows}).size() * window().x.reads({0, pixels}).size() *
           groups_.channels;
  }

  // It holds the patch of one pixel at least.
  int64_t patch_room() const {
    constexpr int64_t kUsualRoom = 256 << 10;
    return round_up(std::max(kUsualRoom, patch_size(1, table().pointer_rows)), kernels::kBlock);
  }

  // All runs have one length, which must divide the last chunk of channels too.
  int64_t run_channels() const { return std::gcd(filter_.chunk(), groups_.channels); }
  int64_t max_runs() const { return window().taps() * groups_.channels / run_channels(); }

  int64_t direct_scratch_size() const {
    constexpr int64_t kOffsetFloats = sizeof(int64_t) / sizeof(float);
    return patch_room() + round_up(max_runs() * kOffsetFloats, kernels::kBlock);
  }

  Patch patch_for(const kernels::Image& image, const Block& block, float* copy) const {
    const Range rows = window().y.reads(block.rows);
    const Range pixels = window().x.reads(block.pixels);
    const Range present = pixels.intersect({0, image.width});
    if (rows.intersect(image.rows) == rows && present == pixels) {
      return {image.pixel(rows.begin, pixels.begin), image.width * image.pixel_stride,
              image.pixel_stride};
    }
    const Patch patch = {copy, pixels.size() * image.channels, image.channels};
    for (int64_t y = rows.begin; y < rows.end; ++y, copy += patch.row_stride) {
      if (!image.rows.contains(y) || present.empty()) {
        std::fill_n(copy, patch.row_stride, 0.0F);
        continue;
      }
      float* first = copy + (present.begin - pixels.begin) * image.channels;
      float* end = first + present.size() * image.channels;
      std::fill(copy, first, 0.0F);
      std::fill(end, copy + patch.row_stride, 0.0F);
      if (image.pixel_stride == image.channels) {
        std::copy_n(image.pixel(y, present.begin), end - first, first);
      } else {
        table().copy_matrix(image.pixel(y, present.begin), image.pixel_stride, 1, present.size(),
                            image.channels, first, image.channels);
      }
    }
    return patch;
  }

  // Lists the runs of depth in the order of the packed weights, as long as the layout allows.
  void list_runs(const Patch& patch, int64_t* offsets, RowFilter& filter) const {
    const kernels::WindowAxis& x = window().x;
    const int64_t chunk = filter_.chunk();
    const int64_t piece = run_channels();
    const int64_t joined = x.dilation == 1 && patch.pixel_stride == chunk ? x.taps : 1;
    int64_t* next = offsets;
    for (int64_t first = 0; first < groups_.channels; first += chunk) {
      for (int64_t row = 0; row < window().y.taps; ++row) {
        for (int64_t tap = 0; tap < x.taps; tap += joined) {
          const int64_t pixel =
              row * window().y.dilation * patch.row_stride + tap * x.dilation * patch.pixel_stride;
          for (int64_t at = first; at < std::min(first + chunk, groups_.channels); at += piece)
            *next++ = pixel + at;
        }
      }
    }
    filter.runs = {offsets, next};
    filter.run_length = joined * piece;
  }

  void run_block(const Job& job, const Block& block, RowFilter& filter, float* scratch) const {
    const Patch patch = patch_for(job.image, block, scratch);
    list_runs(patch, reinterpret_cast<int64_t*>(scratch + patch_room()), filter);
    std::array<const float*, RowFilter::kMaxRows> corners;
    const float** next = corners.data();
    for (int64_t y = 0; y < block.rows.size(); ++y) {
      const float* row = patch.corner + y * window().y.stride * patch.row_stride;
      for (int64_t x = 0; x < block.pixels.size(); ++x)
        *next++ = row + x * window().x.stride * patch.pixel_stride;
    }
    filter.apply(corners.data(), sink_of(job, block));
  }

  void run_direct(const Job& job, Range rows, float* scratch) const {
    RowFilter filter = {.table = table(),
                        .weights = job.weights,
                        .panel_size = filter_.panel_size(),
                        .columns = job.columns.size()};

    const int64_t width = job.frame.rows();
    int64_t pixels = std::min(width, RowFilter::kMaxRows);
    while (patch_size(1, pixels) > patch_room()) pixels = ceil_div(pixels, 2);
    int64_t height = pixels == width ? RowFilter::kMaxRows / width : 1;
    while (patch_size(height, pixels) > patch_room()) --height;

    const int64_t bands = ceil_div(rows.size(), height);
    const int64_t pieces = ceil_div(width, pixels);
    for (int64_t index = 0; index < bands; ++index) {
      const Range band = rows.part(index, bands);
      for (int64_t piece = 0; piece < pieces; ++piece) {
        run_block(job, {band, Range{0, width}.part(piece, pieces)}, filter, scratch);
      }
      finish_rows(job.frame, job.batch, band, job.columns);
    }
  }

  Groups groups_;
  ImageFilter filter_;
  int64_t chunk_rows_;
  std::vector<float> zeros_;
};

}  // namespace

bool is_tuned_image_convolution(const Node& node) {
  if (!node.is("Conv")) return false;
  const auto weights = node.inputs[1]->static_shape();
  return weights && weights->elements() > 0 && window_of(node);
}

bool is_light_image_convolution(const Node& region) {
  constexpr int64_t kMaxWeights = 32 << 10;
  const Groups groups(region);
  return has_constant_weights(region) &&
         region.inputs[1]->static_shape()->elements() <= kMaxWeights &&
         !ImageFilter::suits_winograd(*window_of(region), groups.channels, groups.columns);
}

CompiledRows lower_image_convolution(const Node& region, const kernels::KernelTable& table,
                                     Arena& weights) {
  const Groups groups(region);
  if (groups.channels == 1 && groups.columns == 1 && 2 * groups.count >= table.panel_width) {
    return lower_depthwise_image(region, table, weights);
  }
  return with_weights(std::make_unique<ImageConvolutionKernel>(region, table), region, weights);
}

}  // namespace linnet::cpu
