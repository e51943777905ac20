#include "backends/cpu/contraction.h"

#include <algorithm>
#include <array>

#include "backends/cpu/row_filter.h"

namespace linnet::cpu {
namespace {

using kernels::kBlock;

// Runs a contraction a block of rows at a time. "Steps" are the values of q in FilterShape's
// formula.
class BlockRunner {
 public:
  BlockRunner(const Contraction& job, float* scratch)
      : job_(job),
        table_(job.table),
        filter_(job.filter),
        shape_(job.filter.shape()),
        steps_{floor_div(job.rows.begin - job.lead - job.output_shift, shape_.phases),
               ceil_div(job.rows.end - job.output_shift, shape_.phases)},
        scratch_(scratch) {}

  void run() const {
    const int64_t blocks = ceil_div(steps_.size(), job_.plan.block_rows);
    for (int64_t index = 0; index < blocks; ++index) {
      const Range block = steps_.part(index, blocks, job_.plan.granule);
      if (job_.plan.points == 0) {
        run_direct(block);
      } else {
        run_transformed(block);
      }
      finish(block);
    }
  }

 private:
  // What some steps of some panels, all of one phase, give of the wanted output.
  struct Target {
    Range steps;
    Rectangle rectangle;
  };

  Target target_of(Range steps, Range panels) const {
    const int64_t phase = panels.begin / filter_.panels_per_phase();
    const int64_t shift = job_.output_shift + phase;
    steps = steps.intersect({ceil_div(job_.rows.begin - shift, shape_.phases),
                             ceil_div(job_.rows.end - shift, shape_.phases)});
    const int64_t column = first_column(panels.begin);
    Shape corner = job_.corner;
    corner[job_.frame.row_axis()] = steps.begin * shape_.phases + shift;
    corner[job_.frame.column_axis()] += column;
    const int64_t columns = std::min(panels.size() * table_.panel_width, shape_.columns - column);
    return {steps, {corner, steps.size(), columns, shape_.phases}};
  }

  int64_t first_column(int64_t panel) const {
    return panel % filter_.panels_per_phase() * table_.panel_width;
  }

  std::optional<kernels::Sink> sink_of(Range steps, int64_t panel) const {
    const Target target = target_of(steps, {panel, panel + 1});
    if (target.steps.empty()) return std::nullopt;
    kernels::Sink sink = job_.store.sink(job_.frame, target.rectangle);
    sink.rows = target.steps;
    sink.bias = job_.bias + first_column(panel);
    return sink;
  }

  void finish(Range steps) const {
    const int64_t per_phase = filter_.panels_per_phase();
    for (int64_t first = job_.panels.begin; first < job_.panels.end;) {
      const int64_t end = std::min(job_.panels.end, (first / per_phase + 1) * per_phase);
      job_.store.finish(table_, job_.frame, target_of(steps, {first, end}).rectangle);
      first = end;
    }
  }

  // Has a product fetch share `index` of `count` of the next panel. Nothing has fetched the very
  // first panel, so that is fetched too, which then runs ahead of its use.
  void prefetch_next(kernels::Product& product, Range steps, int64_t panel, int64_t index,
                     int64_t count) const {
    const bool first = steps.begin == steps_.begin && panel == job_.panels.begin;
    constexpr int64_t kStaysCached = 16 << 10;  // floats
    if (steps.begin != steps_.begin && filter_.packed_size() < kStaysCached) return;
    const int64_t size = filter_.panel_size();
    const Range wanted = {panel * size + (first ? size / 8 : size),
                          std::min(panel + 2, job_.panels.end) * size};
    const Range share = wanted.part(index, count, kBlock);
    product.upcoming = job_.weights + share.begin;
    product.upcoming_size = share.size();
  }

  void run_direct(Range steps) const {
    const int64_t count = steps.size();
    const int64_t first = steps.begin * shape_.stride + job_.source_shift;
    const bool taps_share_rows = shape_.stride == 1 && shape_.dilation <= count;
    const int64_t tap_rows = taps_share_rows ? shape_.dilation : count;
    const int64_t staged_rows = count + (shape_.taps - 1) * tap_rows;
    float* sums = scratch_;
    float* staged = sums + round_up(count * table_.panel_width, kBlock);
    // An odd number of lines between blocks keeps them in different cache sets.
    const int64_t block_stride = (staged_rows | 1) * kBlock;
    kernels::Source source = job_.source;
    source.window = shape_.window;
    if (taps_share_rows) {
      table_.stage(source, first, 1, staged_rows, staged, block_stride);
    } else {
      for (int64_t tap = 0; tap < shape_.taps; ++tap) {
        table_.stage(source, first + tap * shape_.dilation, shape_.stride, count,
                     staged + tap * count * kBlock, block_stride);
      }
    }

    for (int64_t panel = job_.panels.begin; panel < job_.panels.end; ++panel) {
      const auto sink = sink_of(steps, panel);
      if (!sink) continue;
      kernels::Product product = {.left = staged,
                                  .left_block_stride = block_stride,
                                  .left_tap_stride = tap_rows * kBlock,
                                  .right = job_.weights + panel * filter_.panel_size(),
                                  .right_tap_stride = filter_.tap_size(),
                                  .taps = shape_.taps,
                                  .blocks = filter_.depth() / kBlock,
                                  .rows = count,
                                  .columns = sink->columns,
                                  .sums = sums};
      if (filter_.is_narrow()) {
        table_.multiply_narrow(product);
      } else {
        prefetch_next(product, steps, panel, 0, 1);
        table_.multiply(product);
      }
      table_.finish(sums, steps, *sink);
    }
  }

  void run_transformed(Range steps) const {
    // With dilation d, each of d neighbouring rows starts a tile of its own.
    std::array<int64_t, kMaxBlockTiles> first_rows;
    const int64_t points = job_.plan.points;
    kernels::Tiles tiles = {first_rows.data(), 0, shape_.dilation, points, filter_.outputs(points)};
    for (int64_t group = steps.begin; group < steps.end; group += job_.plan.granule) {
      for (int64_t row = group; row < std::min(group + shape_.dilation, steps.end); ++row) {
        first_rows[tiles.count++] = row;
      }
    }

    const bool is_fourier = Filter::is_fourier(points);
    const auto transform_input = is_fourier ? table_.fourier_input : table_.toom_input;
    const auto transform_output = is_fourier ? table_.fourier_output : table_.toom_output;
    const int64_t parts = filter_.parts(points);
    const int64_t part_size = tiles.count * filter_.depth();
    const int64_t staged_size = point_size(tiles.count, parts * filter_.depth());
    const int64_t sums_size = point_size(tiles.count, table_.panel_width);
    float* staged = scratch_;
    float* sums = staged + points * staged_size;
    float* fresh_weights = sums + points * sums_size;
    for (int64_t part = 0; part < parts; ++part) {
      const int64_t shift = job_.source_shift + part * filter_.part_taps(points) * shape_.dilation;
      transform_input(job_.source, tiles, shift, staged + part * part_size, staged_size,
                      tiles.count * kBlock);
    }

    for (int64_t panel = job_.panels.begin; panel < job_.panels.end; ++panel) {
      const auto sink = sink_of(steps, panel);
      if (!sink) continue;
      kernels::Product product = {.left = staged,
                                  .left_block_stride = tiles.count * kBlock,
                                  .left_tap_stride = part_size,
                                  .right = job_.weights + panel * filter_.panel_size(),
                                  .right_tap_stride = filter_.tap_size(),
                                  .taps = parts,
                                  .blocks = filter_.depth() / kBlock,
                                  .rows = tiles.count,
                                  .columns = sink->columns,
                                  .sums = sums,
                                  .repeats = points,
                                  .left_step = staged_size,
                                  .right_step = parts * filter_.tap_size(),
                                  .sums_step = sums_size};
      if (filter_.is_transformed()) {
        prefetch_next(product, steps, panel, 0, 1);
        table_.multiply(product);
      } else if (is_fourier) {
        multiply_by_groups(product, steps, panel, fresh_weights);
      } else {
        multiply_by_pairs(product, steps, panel, fresh_weights);
      }
      transform_output(sums, sums_size, tiles, *sink);
    }
  }

  // Does the products of all points, where `all.right` has plain taps, transforming as it goes.
  void multiply_by_pairs(const kernels::Product& all, Range steps, int64_t panel,
                         float* pair_weights) const {
    const int64_t size = filter_.tap_size();
    const int64_t taps = filter_.part_taps(all.repeats);
    const int64_t pairs = all.repeats / 2;
    // 0 and infinity come last, when their taps have been fetched for the others.
    for (int64_t pair = pairs - 1; pair >= 0; --pair) {
      kernels::Product product = all;
      product.repeats = 2;
      product.left += 2 * pair * all.left_step;
      product.sums += 2 * pair * all.sums_step;
      if (pair == 0) {
        product.right_tap_stride = taps * size;
        product.right_step = (taps - 1) * size;
      } else {
        product.right = pair_weights;
        for (int64_t part = 0; part < all.taps; ++part) {
          float* plus = pair_weights + part * size;
          table_.toom_weights(all.repeats, pair - 1, all.right + part * taps * size, taps, size,
                              plus, plus + all.right_step);
        }
      }
      prefetch_next(product, steps, panel, pairs - 1 - pair, pairs);
      table_.multiply(product);
    }
  }

  // The same for a Fourier transform.
  void multiply_by_groups(const kernels::Product& all, Range steps, int64_t panel,
                          float* group_weights) const {
    for (int64_t group = 0; group < kernels::kFourierGroups; ++group) {
      const int64_t first = group * kernels::kFourierGroupPoints;
      table_.fourier_weights(group, all.right, shape_.taps, filter_.tap_size(), group_weights);
      kernels::Product product = all;
      product.repeats = std::min<int64_t>(kernels::kFourierGroupPoints, all.repeats - first);
      product.left += first * all.left_step;
      product.right = group_weights;
      product.sums += first * all.sums_step;
      prefetch_next(product, steps, panel, group, kernels::kFourierGroups);
      table_.multiply(product);
    }
  }

  const Contraction& job_;
  const kernels::KernelTable& table_;
  const Filter& filter_;
  const FilterShape& shape_;
  Range steps_;
  float* scratch_;
};

// Whether each row of the output is a product of one row of the source, just as that lies.
bool needs_no_staging(const Contraction& job) {
  const FilterShape& shape = job.filter.shape();
  const Range read = {job.rows.begin + job.source_shift - job.output_shift,
                      job.rows.end + job.source_shift - job.output_shift};
  return shape.taps * shape.window * shape.stride * shape.phases == 1 && shape.channels > 0 &&
         !job.filter.is_narrow() && read.intersect(job.source.rows) == read &&
         job.source.activation.kind == kernels::Activation::Kind::kNone;
}

void multiply_in_place(const Contraction& job) {
  const Range columns = columns_of(job.table, job.panels, job.filter.shape().columns);
  const RowFilter filter = {.table = job.table,
                            .weights = job.weights + job.panels.begin * job.filter.panel_size(),
                            .panel_size = job.filter.panel_size(),
                            .columns = columns.size(),
                            .run_length = job.source.channels};
  Shape corner = job.corner;
  corner[job.frame.column_axis()] += columns.begin;
  const int64_t shift = job.source_shift - job.output_shift - job.source.rows.begin;
  const int64_t blocks = ceil_div(job.rows.size(), RowFilter::kMaxRows);
  for (int64_t index = 0; index < blocks; ++index) {
    const Range block = job.rows.part(index, blocks, job.table.pointer_rows);
    std::array<const float*, RowFilter::kMaxRows> rows;
    for (int64_t row = block.begin; row < block.end; ++row) {
      rows[row - block.begin] = job.source.data + (row + shift) * job.source.row_stride;
    }
    corner[job.frame.row_axis()] = block.begin;
    const Rectangle rectangle = {corner, block.size(), columns.size()};
    kernels::Sink sink = job.store.sink(job.frame, rectangle);
    sink.rows = block;
    sink.bias = job.bias + columns.begin;
    filter.apply(rows.data(), sink);
    job.store.finish(job.table, job.frame, rectangle);
  }
}

}  // namespace

void Contraction::run(float* scratch) const {
  if (rows.empty() || panels.empty()) return;
  if (needs_no_staging(*this)) return multiply_in_place(*this);
  BlockRunner(*this, scratch).run();
}

// Each part of the rows reads all the weights, and each part of the panels stages all the rows:
// divide whichever is larger, again and again.
Split Split::of(const Filter& filter, int64_t jobs, int64_t rows, const ThreadPool& pool) {
  const double cycles = static_cast<double>(jobs) * filter.cycles(filter.plan(rows), rows);
  const int64_t wanted = ceil_div(useful_threads(pool, cycles), jobs);
  // Fetching a weight, and perhaps transforming it, costs about as much as using it for this many
  // rows; staging a row, as much as using it for this many panels.
  const double rows_per_fetch = filter.shape().taps > 1 ? 32 : 8;
  constexpr double kPanelsPerStaging = 1;
  Split best;
  double best_cost = -1;
  for (int64_t panel_parts = 1; panel_parts <= std::min(wanted, filter.panels()); ++panel_parts) {
    const int64_t row_parts =
        std::clamp(wanted / panel_parts, int64_t{1}, std::max(rows, int64_t{1}));
    const auto my_rows = static_cast<double>(ceil_div(rows, row_parts));
    const auto my_panels = static_cast<double>(ceil_div(filter.panels(), panel_parts));
    const double cost = (my_rows + rows_per_fetch) * (my_panels + kPanelsPerStaging);
    if (best_cost < 0 || cost < best_cost) {
      best = {row_parts, panel_parts};
      best_cost = cost;
    }
  }
  return best;
}

}  // namespace linnet::cpu
