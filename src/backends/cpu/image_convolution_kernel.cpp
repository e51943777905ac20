// Convolution of channels-last images, direct or by Winograd's algorithm.
#include <fmt/core.h>

#include <array>
#include <cstring>
#include <numeric>

#include "backends/cpu/image_filter.h"
#include "backends/cpu/image_window.h"
#include "backends/cpu/lowering.h"
#include "backends/cpu/patches.h"
#include "backends/cpu/row_filter.h"
#include "backends/cpu/sharing.h"
#include "backends/cpu/weighted_kernel.h"

namespace linnet::cpu {
namespace {

// Groups too narrow to fill a vector are joined into one, with zeros between their weights.
struct Groups {
  explicit Groups(const Node& node)
      : count(node.attributes.integer("group")),
        channels(node.inputs[1]->shape[1].evaluate({})),
        columns(node.inputs[1]->shape[0].evaluate({}) / count) {}

  bool is_depthwise() const { return channels == 1 && columns == 1; }

  Groups widened() const {
    Groups wide = *this;
    wide.joined = std::max(kernels::kBlock / columns, int64_t{1});
    while (count % wide.joined != 0) --wide.joined;
    wide.count /= wide.joined;
    wide.channels *= wide.joined;
    wide.columns *= wide.joined;
    return wide;
  }

  int64_t count;
  int64_t channels;  // of each, as are the columns
  int64_t columns;
  int64_t joined = 1;
};

class ImageConvolutionKernel : public WeightedKernel {
 public:
  ImageConvolutionKernel(const Node& node, const kernels::KernelTable& table)
      : WeightedKernel(node, table),
        groups_(Groups(node).widened()),
        filter_(*window_of(node), groups_.channels, groups_.columns, table, max_points(node)),
        patches_(filter_.window(), groups_.channels),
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
    event.flops = images * filter_.multiply_adds(0, frame.shape[1], frame.rows()) /
                  static_cast<double>(groups_.joined);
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

  Layout layout() const override {
    return {groups_.count * filter_.packed_size(), groups_.count, groups_.columns,
            padded_columns()};
  }

  void pack_weights(const float* weights, float* packed) const override {
    const int64_t own_columns = groups_.columns / groups_.joined;
    const int64_t own_depth = groups_.channels / groups_.joined * window().taps();
    std::vector<float> diagonal(groups_.joined > 1 ? groups_.columns * groups_.joined * own_depth
                                                   : 0);
    for (int64_t group = 0; group < groups_.count;
         ++group, weights += groups_.columns * own_depth) {
      for (int64_t column = 0; column < groups_.columns && groups_.joined > 1; ++column) {
        std::memcpy(&diagonal[(column * groups_.joined + column / own_columns) * own_depth],
                    static_cast<const void*>(weights + column * own_depth),
                    own_depth * sizeof(float));
      }
      filter_.pack(table(), groups_.joined > 1 ? diagonal.data() : weights,
                   packed + group * filter_.packed_size());
    }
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

  // All runs have one length, which must divide the last chunk of channels too.
  int64_t run_channels() const { return std::gcd(filter_.chunk(), groups_.channels); }
  int64_t max_runs() const { return window().taps() * groups_.channels / run_channels(); }

  int64_t direct_scratch_size() const {
    constexpr int64_t kOffsetFloats = sizeof(int64_t) / sizeof(float);
    return patches_.room() + round_up(max_runs() * kOffsetFloats, kernels::kBlock);
  }

  // Lists the runs of depth in the order of the packed weights, as long as the layout allows.
  void list_runs(const Patch& patch, Range tap_rows, int64_t* offsets, RowFilter& filter) const {
    const int64_t taps = window().x.taps;
    const int64_t chunk = filter_.chunk();
    const int64_t piece = run_channels();
    const int64_t joined = patch.tap.x == chunk && chunk == groups_.channels ? taps : 1;
    int64_t* next = offsets;
    for (int64_t first = 0; first < groups_.channels; first += chunk) {
      for (int64_t row = tap_rows.begin; row < tap_rows.end; ++row) {
        for (int64_t tap = 0; tap < taps; tap += joined) {
          for (int64_t at = first; at < std::min(first + chunk, groups_.channels); at += piece) {
            *next++ = row * patch.tap.y + tap * patch.tap.x + at;
          }
        }
      }
    }
    filter.runs = {offsets, next};
    filter.run_length = joined * piece;
  }

  // The rows of taps that meet the image. With a large dilation, that is often just one.
  Range live_tap_rows(const Job& job, const Block& block) const {
    const kernels::WindowAxis& y = window().y;
    const Range live = {y.taps_within(block.rows.end - 1, job.image.rows).begin,
                        y.taps_within(block.rows.begin, job.image.rows).end};
    const bool can_skip = y.dilation > 1 && !live.empty() && live.end <= y.taps;
    return can_skip ? live : Range{0, y.taps};
  }

  void run_block(const Job& job, const Block& block, float* scratch) const {
    const Range tap_rows = live_tap_rows(job, block);
    const int64_t skipped =
        tap_rows.begin * window().x.taps * groups_.channels * table().panel_width;
    RowFilter filter = {table(), job.weights + skipped, filter_.panel_size(), job.columns.size()};
    const Patch patch = patches_.locate(table(), job.image, block, scratch);
    list_runs(patch, tap_rows, reinterpret_cast<int64_t*>(scratch + patches_.room()), filter);
    std::array<const float*, RowFilter::kMaxRows> corners;
    const float** next = corners.data();
    for (int64_t y = 0; y < block.rows.size(); ++y) {
      for (int64_t x = 0; x < block.pixels.size(); ++x)
        *next++ = patch.corner + y * patch.output.y + x * patch.output.x;
    }
    filter.apply(corners.data(), sink_of(job, block));
  }

  void run_direct(const Job& job, Range rows, float* scratch) const {
    const int64_t width = job.frame.rows();
    int64_t pixels = std::min(width, RowFilter::kMaxRows);
    while (!patches_.fits(1, pixels)) pixels = ceil_div(pixels, 2);
    int64_t height = pixels == width ? RowFilter::kMaxRows / width : 1;
    while (!patches_.fits(height, pixels)) --height;

    const int64_t bands = ceil_div(rows.size(), height);
    const int64_t pieces = ceil_div(width, pixels);
    for (int64_t index = 0; index < bands; ++index) {
      const Range band = rows.part(index, bands);
      for (int64_t piece = 0; piece < pieces; ++piece) {
        run_block(job, {band, Range{0, width}.part(piece, pieces)}, scratch);
      }
      finish_rows(job.frame, job.batch, band, job.columns);
    }
  }

  Groups groups_;
  ImageFilter filter_;
  Patches patches_;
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
  const Groups groups = Groups(region).widened();
  return has_constant_weights(region) &&
         region.inputs[1]->static_shape()->elements() <= kMaxWeights &&
         (Groups(region).is_depthwise() ||
          !ImageFilter::suits_winograd(*window_of(region), groups.channels, groups.columns));
}

CompiledRows lower_image_convolution(const Node& region, const kernels::KernelTable& table,
                                     Packer& weights) {
  const Groups groups(region);
  if (groups.is_depthwise() && 2 * groups.count >= table.panel_width) {
    return lower_depthwise_image(region, table, weights);
  }
  return with_weights(std::make_unique<ImageConvolutionKernel>(region, table), region, weights);
}

}  // namespace linnet::cpu
