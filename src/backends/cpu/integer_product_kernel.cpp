// Convolutions and matrix products of codes. A thread takes bands of output rows: it copies what a
// band reads, with its padding, and then runs each of its panels over that copy.
#include <algorithm>
#include <cstring>
#include <memory>

#include "backends/cpu/integer_filter.h"
#include "backends/cpu/integer_kernels.h"
#include "backends/cpu/parallel.h"
#include "ops/common/integer_layers.h"

namespace linnet::cpu {
namespace {

using Method = IntegerFilter::Method;

constexpr int64_t kTileMultiple = 24;  // of pixels, which all register tiles divide
constexpr int64_t kBlockTiles = 30;    // the most of Winograd's that are transformed at once
constexpr int64_t kBlockUnit = 6;

struct Layer {
  IntegerFilter filter;
  integer::Routines routines;
  Dims pads;
  uint8_t input_zero = 0;
  std::optional<CodeArithmetic> residual;
  bool is_residual_first = false;
};

struct Extents {
  int64_t batch = 1;
  int64_t height = 1;
  int64_t width = 1;

  Extents(const Shape& shape, bool is_matrix) {
    if (is_matrix) {
      height = shape.elements(0, shape.rank() - 1);
      return;
    }
    batch = shape[0];
    height = shape[1];
    if (shape.rank() == 4) width = shape[2];
  }
};

// One run of a layer.
class LayerRun {
 public:
  LayerRun(const Layer& layer, const KernelCall& call)
      : layer_(layer),
        filter_(layer.filter),
        products_(layer.routines.products(filter_.operands)),
        call_(call),
        window_(padded_window()),
        in_(call.inputs[ops::kCodesInput]->shape, is_matrix()),
        out_(call.outputs[0]->shape, is_matrix()),
        side_(filter_.method == Method::kWinograd ? filter_.points - 2 : 1),
        code_bytes_(filter_.method != Method::kDepthwise &&
                            filter_.operands == integer::Operands::kWords
                        ? 2
                        : 1),
        staged_columns_(window_.x.reads({0, round_up(out_.width, side_)})),
        is_staged_(!reads_in_place()),
        row_bytes_((is_staged_ ? staged_columns_.size() : in_.width) * pixel_bytes()),
        columns_(filter_.columns),
        panels_(filter_.panels) {
    if (filter_.copies == 1) return;
    if (out_.width % filter_.copies == 0) {
      out_.width /= filter_.copies;
      window_.x.stride = filter_.copies;
      columns_ *= filter_.copies;
    } else {
      panels_ = panels_.first(ceil_div(columns_, panels_[0].columns.size()));
    }
  }

  void run() {
    const int64_t image_units = ceil_div(out_.height, side_);
    const int64_t units = out_.batch * image_units;
    const int64_t threads = useful_threads(call_.pool, cycles());
    const int64_t row_parts = choose_row_parts(threads, units);
    const int64_t panel_parts = std::min<int64_t>(threads / row_parts, std::ssize(panels_));
    const int64_t band = std::min({band_units(), image_units, ceil_div(units, row_parts)});
    prepare(band, row_parts * panel_parts);
    call_.pool.for_each(row_parts * panel_parts, [&](int64_t task, int /*thread*/) {
      const Range panels = Range{0, std::ssize(panels_)}.part(task % panel_parts, panel_parts);
      const Range mine = Range{0, units}.part(task / panel_parts, row_parts);
      for (int64_t unit = mine.begin; unit < mine.end;) {
        const int64_t top = unit % image_units;
        const int64_t count = std::min({band, image_units - top, mine.end - unit});
        run_band(unit / image_units, {top * side_, (top + count) * side_}, panels,
                 workspaces_[task]);
        unit += count;
      }
    });
    if (call_.events != nullptr) describe(call_.events->front());
  }

 private:
  struct Workspace {
    uint8_t* staged = nullptr;
    integer::WinogradPoints inputs;
    integer::WinogradPoints sums;
  };

  kernels::Window padded_window() const {
    kernels::Window window = filter_.window;
    for (size_t axis = 0; 2 * axis < layer_.pads.size(); ++axis) {
      kernels::WindowAxis& along = axis == 0 ? window.y : window.x;
      along.padding = layer_.pads[axis].evaluate(call_.symbols);
      along.end_padding = layer_.pads[layer_.pads.size() / 2 + axis].evaluate(call_.symbols);
    }
    return window;
  }

  bool is_matrix() const {
    const auto is_plain = [](const kernels::WindowAxis& axis) {
      return axis.taps == 1 && axis.stride == 1 && axis.padding == 0 && axis.end_padding == 0;
    };
    return is_plain(window_.y) && is_plain(window_.x);
  }

  int64_t pixel_bytes() const { return filter_.channels * code_bytes_; }
  int64_t pixels() const { return out_.batch * out_.height * out_.width; }
  int shift() const {
    return filter_.method == Method::kDepthwise ? products_.depthwise_shift : products_.shift;
  }

  bool reads_in_place() const {
    const Range rows = window_.y.reads({0, out_.height});
    return filter_.method == Method::kDirect && code_bytes_ == 1 && shift() == 0 &&
           filter_.run_length % integer::kStepBytes == 0 && rows.begin >= 0 &&
           rows.end <= in_.height && staged_columns_.begin == 0 && staged_columns_.end <= in_.width;
  }

  double cycles() const {
    constexpr double kStepsForAResult = 4;  // what its rounding costs
    const double steps = static_cast<double>(filter_.weight_bytes()) / integer::kStepBytes *
                         (filter_.method == Method::kDepthwise ? 3 : 1) /
                         static_cast<double>(side_ * side_);
    return static_cast<double>(pixels()) *
           (steps + kStepsForAResult * static_cast<double>(columns_)) /
           static_cast<double>(2 * layer_.routines.lanes);
  }

  // Threads that share out the rows each read all the weights, and those that share out the panels
  // each read all the input.
  int64_t choose_row_parts(int64_t threads, int64_t units) const {
    constexpr double kCostOfAnInputByte = 4;  // it may have to come from another core
    const auto input_bytes = static_cast<double>(call_.inputs[ops::kCodesInput]->elements());
    const auto weight_bytes = static_cast<double>(filter_.weight_bytes());
    const auto share = [](int64_t count, int64_t parts) {
      return static_cast<double>(ceil_div(count, parts)) / static_cast<double>(count);
    };
    int64_t best = 1;
    double least = 0;
    for (int64_t parts = std::min(threads, units); parts > 0; --parts) {
      const double rows = share(units, parts);
      const double panels = share(std::ssize(panels_), threads / parts);
      const double cost = cycles() * rows * panels +
                          (weight_bytes * panels + kCostOfAnInputByte * input_bytes * rows) / 16;
      if (least > 0 && cost >= least) continue;
      least = cost;
      best = parts;
    }
    return best;
  }

  // In rows, or rows of tiles. With small weights, a band's input and output stay in the L1 cache.
  int64_t band_units() const {
    constexpr int64_t kSmallWeights = 64 << 10;
    if (filter_.method == Method::kWinograd) return ceil_div(4 * kBlockTiles, tiles_across());
    const int64_t budget = filter_.weight_bytes() <= kSmallWeights ? 24 << 10 : 192 << 10;
    const int64_t each = pixel_bytes() * window_.y.stride * window_.x.stride + columns_;
    const int64_t count = std::max(budget / each / kTileMultiple, int64_t{2}) * kTileMultiple;
    return std::max(ceil_div(count, out_.width), (window_.y.extent() - 1) / window_.y.stride);
  }

  int64_t tiles_across() const { return ceil_div(out_.width, side_); }

  void prepare(int64_t band, int64_t tasks) {
    Arena& scratch = call_.scratch;
    runs_ = filter_.runs(row_bytes_, pixel_bytes(), scratch);
    workspaces_ = scratch.make<Workspace>(tasks);
    if (is_staged_) {
      padding_ = scratch.take<uint8_t>(staged_columns_.size() * filter_.channels);
      std::ranges::fill(padding_, layer_.input_zero);
      const int64_t bytes = window_.y.reads({0, band * side_}).size() * row_bytes_;
      for (Workspace& workspace : workspaces_) {
        workspace.staged = scratch.take<uint8_t>(bytes + integer::kMaxVectorBytes).data();
      }
    }
    if (filter_.method == Method::kWinograd) return prepare_points();
    offsets_ = scratch.take<int64_t>(band * out_.width);
    int64_t* offset = offsets_.data();
    const int64_t step = window_.x.stride * pixel_bytes();
    for (int64_t y = 0; y < band; ++y) {
      const int64_t first = y * window_.y.stride * row_bytes_;
      for (int64_t x = 0; x < out_.width; ++x) *offset++ = first + x * step;
    }
  }

  void prepare_points() {
    const auto take_points = [&](int64_t bytes) {
      const int64_t tile_stride = round_up(bytes, 4 * layer_.routines.lanes);
      // An odd number of lines keeps the points in different cache sets.
      const int64_t point_stride = round_up(kBlockTiles * tile_stride, 128) + 64;
      return integer::WinogradPoints{
          call_.scratch.take<uint8_t>(filter_.run_count * point_stride).data(), point_stride,
          tile_stride};
    };
    for (Workspace& workspace : workspaces_) {
      workspace.inputs = take_points(pixel_bytes());
      workspace.sums = take_points(4 * layer_.routines.panel);
    }
    offsets_ = call_.scratch.take<int64_t>(kBlockTiles);
    for (int64_t tile = 0; tile < kBlockTiles; ++tile) {
      offsets_[tile] = tile * workspaces_[0].inputs.tile_stride;
    }
    no_starts_ = call_.scratch.make<int32_t>(layer_.routines.panel);
  }

  const uint8_t* input_row(int64_t image, int64_t y) const {
    return call_.inputs[ops::kCodesInput]->as<uint8_t>() +
           (image * in_.height + y) * in_.width * filter_.channels;
  }

  // Returns the end of what it wrote.
  uint8_t* stage_pixels(const uint8_t* codes, int64_t count, uint8_t* target) const {
    if (count == 0) return target;
    if (code_bytes_ == 1 && shift() == 0) {
      std::memcpy(target, codes, count * filter_.channels);
    } else {
      products_.stage(codes, count * filter_.channels, target);
    }
    return target + count * pixel_bytes();
  }

  void stage(int64_t image, Range rows, uint8_t* target) const {
    const Range columns = staged_columns_.intersect({0, in_.width});
    const bool rows_join = staged_columns_ == Range{0, in_.width};
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      if (y < 0 || y >= in_.height || columns.empty()) {
        target = stage_pixels(padding_.data(), staged_columns_.size(), target);
      } else if (rows_join) {
        const int64_t count = std::min(rows.end, in_.height) - y;
        target = stage_pixels(input_row(image, y), count * in_.width, target);
        y += count - 1;
      } else {
        target = stage_pixels(padding_.data(), columns.begin - staged_columns_.begin, target);
        target = stage_pixels(input_row(image, y) + columns.begin * filter_.channels,
                              columns.size(), target);
        target = stage_pixels(padding_.data(), staged_columns_.end - columns.end, target);
      }
    }
  }

  uint8_t* output_at(int64_t pixel, int64_t column) const {
    const TensorView& output = *call_.outputs[0];
    return output.as<uint8_t>() +
           (pixel * columns_ + column) * (output.dtype == DType::kU8 ? 1 : 4);
  }

  // `rows` may hang over the end by part of a tile.
  void run_band(int64_t image, Range rows, Range panels, const Workspace& workspace) const {
    const Range read = window_.y.reads(rows);
    if (is_staged_) stage(image, read, workspace.staged);
    const int64_t first = (image * out_.height + rows.begin) * out_.width;
    const Range pixels = {first, first + rows.intersect({0, out_.height}).size() * out_.width};
    if (filter_.method == Method::kWinograd) {
      run_tiles(rows.size(), pixels, panels, workspace);
    } else {
      run_panels(is_staged_ ? workspace.staged : input_row(image, read.begin), pixels, panels);
    }
    finish(pixels, {panels_[panels.begin].columns.begin,
                    std::min(panels_[panels.end - 1].columns.end, columns_)});
  }

  void run_panels(const uint8_t* input, Range pixels, Range panels) const {
    const auto compute =
        filter_.method == Method::kDepthwise ? products_.depthwise : products_.multiply;
    for (int64_t index = panels.begin; index < panels.end; ++index) {
      const IntegerFilter::Panel& panel = panels_[index];
      compute({input + panel.first_channel * code_bytes_, offsets_.data(), pixels.size(),
               runs_.data(), filter_.run_count, filter_.steps, panel.weights,
               panel.columns.intersect({0, columns_}).size(), panel.finish,
               output_at(pixels.begin, panel.columns.begin), columns_});
    }
  }

  void run_tiles(int64_t rows, Range pixels, Range panels, const Workspace& workspace) const {
    const integer::Routines& routines = layer_.routines;
    const Range all = {0, rows / side_ * tiles_across()};
    const int64_t blocks = ceil_div(all.size(), kBlockTiles);
    for (int64_t block = 0; block < blocks; ++block) {
      const Range part = all.part(block, blocks, kBlockUnit);
      const integer::WinogradTiles tiles = {filter_.points, part.begin, part.size(),
                                            tiles_across()};
      routines.winograd_input(
          tiles, {workspace.staged, 0, staged_columns_.size(), filter_.channels, filter_.channels},
          workspace.inputs);
      for (int64_t index = panels.begin; index < panels.end; ++index) {
        const IntegerFilter::Panel& panel = panels_[index];
        multiply_points(panel, part.size(), workspace);
        routines.winograd_output(
            tiles, workspace.sums, panel.finish,
            {output_at(pixels.begin, panel.columns.begin), pixels.size() / out_.width, out_.width,
             columns_, panel.columns.size()});
      }
    }
  }

  void multiply_points(const IntegerFilter::Panel& panel, int64_t tiles,
                       const Workspace& workspace) const {
    const int64_t columns = round_up(panel.columns.size(), layer_.routines.lanes);
    for (int64_t point = 0; point < filter_.run_count; ++point) {
      products_.multiply({workspace.inputs.data + point * workspace.inputs.point_stride,
                          offsets_.data(), tiles, runs_.data(), 1, filter_.steps,
                          panel.weights + point * filter_.steps * columns * integer::kStepBytes,
                          columns, integer::Finish{no_starts_.data()},
                          workspace.sums.data + point * workspace.sums.point_stride,
                          workspace.sums.tile_stride / 4});
    }
  }

  // The residual and the table, while the band is still in the cache.
  void finish(Range pixels, Range columns) const {
    const int64_t stride = columns_;
    integer::Block block = {output_at(pixels.begin, columns.begin), stride, pixels.size(),
                            columns.size()};
    if (columns.size() == stride) block = {block.data, 0, 1, pixels.size() * stride};
    if (layer_.residual) {
      const uint8_t* residual =
          call_.inputs[ops::kResidualInput]->as<uint8_t>() + pixels.begin * stride + columns.begin;
      integer::Rows first = {block.data, stride};
      integer::Rows second = {residual, stride};
      if (layer_.is_residual_first) std::swap(first, second);
      layer_.routines.combine(*layer_.residual, first, second, block);
    }
    if (const TensorView* table = call_.inputs[ops::kTableInput]) {
      layer_.routines.look_up(table->as<uint8_t>(), {block.data, stride}, block);
    }
  }

  void describe(TraceEvent& event) const {
    event.flops = 2 * static_cast<double>(pixels()) * static_cast<double>(columns_ * filter_.depth);
    event.executed_flops = event.flops;
    event.kernel = filter_.method == Method::kDepthwise ? "int8 depthwise" : "int8 gemm";
    if (filter_.method != Method::kWinograd) return;
    event.kernel = "int8 winograd";
    event.executed_flops *=
        static_cast<double>(filter_.run_count) / static_cast<double>(9 * side_ * side_);
  }

  const Layer& layer_;
  const IntegerFilter& filter_;
  const integer::Products& products_;
  const KernelCall& call_;
  kernels::Window window_;
  Extents in_;
  Extents out_;
  int64_t side_;  // of a tile of outputs
  int64_t code_bytes_;
  Range staged_columns_;
  bool is_staged_;
  int64_t row_bytes_;  // of what the routines read
  int64_t columns_;
  std::span<const IntegerFilter::Panel> panels_;
  std::span<const int64_t> runs_;
  std::span<int64_t> offsets_;  // of a band's pixels, or of a block's tiles
  std::span<uint8_t> padding_;
  std::span<int32_t> no_starts_;
  std::span<Workspace> workspaces_;
};

class IntegerProductKernel : public Kernel {
 public:
  IntegerProductKernel(const Node& node, const integer::Routines& routines, Packer& weights)
      : layer_{IntegerFilter(node, routines, weights), routines} {
    if (node.attributes.has("pads")) layer_.pads = node.attributes.dims("pads");
    layer_.input_zero = static_cast<uint8_t>(node.attributes.integer("input_zero"));
    if (node.has_input(ops::kResidualInput)) layer_.residual = ops::arithmetic_in(node.attributes);
    layer_.is_residual_first = node.attributes.integer("residual_first", 0) != 0;
  }

  void run(const KernelCall& call) const override { LayerRun(layer_, call).run(); }

 private:
  Layer layer_;
};

}  // namespace

std::optional<CompiledKernel> lower_integer_product(const Node& node,
                                                    const integer::Routines& routines,
                                                    Packer& weights) {
  const bool is_conv = node.is("linnet.IntegerConv") && node.output()->rank() <= 4 &&
                       node.attributes.integer("channels_last", 0) != 0;
  if (!is_conv && !node.is("linnet.IntegerMatMul")) return std::nullopt;
  std::vector<const Value*> inputs(node.inputs.begin(), node.inputs.end());
  inputs.resize(ops::kIntegerInputs);
  for (size_t packed = ops::kWeightsInput; packed <= ops::kOffsetsInput; ++packed) {
    if (!inputs[packed]->constant) return std::nullopt;
    inputs[packed] = nullptr;
  }
  return {{std::make_unique<IntegerProductKernel>(node, routines, weights), std::move(inputs)}};
}

}  // namespace linnet::cpu
