// GroupNormalization reads its input twice: for the statistics of each piece, and then to write.
// Moments is the first half alone.
#include <algorithm>
#include <cmath>
#include <memory>

#include "backends/cpu/axis_kernels.h"
#include "backends/cpu/pieces.h"
#include "backends/cpu/region_kernel.h"
#include "base/strided.h"

namespace linnet::cpu {
namespace {

// The input as [planes, positions, width]: a plane is an image with its channels last, or else one
// channel.
struct Sizes {
  Sizes(const Shape& shape, size_t axis)
      : channels(shape[axis]),
        width(axis + 1 == shape.rank() ? channels : 1),
        planes(shape[0] * channels / width),
        positions(shape.elements() / (planes * width)) {}

  int64_t channels;
  int64_t width;
  int64_t planes;
  int64_t positions;
};

// Calls take(line, mean, variance) for each channel of each image, with those of its group of
// `members` channels. The squares are taken round each chunk's own mean, while it is in cache:
// E[x^2] - E[x]^2 would cancel badly.
template <typename Take>
void measure_groups(const kernels::KernelTable& table, const KernelCall& call, const Sizes& sizes,
                    int64_t members, const Take& take) {
  constexpr double kCyclesPerElement = 0.4;
  const Pieces pieces = Pieces::for_sums(sizes.planes, sizes.positions, sizes.width);
  const std::span<float> means = call.scratch.take<float>(pieces.results());
  const std::span<float> squares = call.scratch.take<float>(pieces.results());
  const auto work = [&](const kernels::Columns& piece, int64_t at) {
    table.fold_columns(kernels::Fold::kSum, piece, nullptr, &means[at]);
    for (float& mean : means.subspan(at, piece.columns)) mean /= static_cast<float>(piece.length);
    table.fold_columns(kernels::Fold::kSumOfSquares, piece, &means[at], &squares[at]);
  };
  pieces.for_each(call.pool, call.inputs[0]->as<float>(), kCyclesPerElement, work);

  const int64_t chunks = pieces.chunks();
  const auto count = static_cast<double>(members * sizes.positions);
  for (int64_t first = 0; first < sizes.planes * sizes.width; first += members) {
    const auto mean_over_pieces = [&](const auto& term) {
      double sum = 0;
      for (int64_t line = first; line < first + members; ++line) {
        const int64_t start = line / sizes.width * chunks * sizes.width + line % sizes.width;
        for (int64_t chunk = 0; chunk < chunks; ++chunk) {
          sum += term(start + chunk * sizes.width, static_cast<double>(pieces.rows_in(chunk)));
        }
      }
      return sum / count;
    };
    const double mean = mean_over_pieces([&](int64_t at, double rows) { return means[at] * rows; });
    const double variance = mean_over_pieces([&](int64_t at, double rows) {
      return squares[at] + rows * (means[at] - mean) * (means[at] - mean);
    });
    for (int64_t line = first; line < first + members; ++line) take(line, mean, variance);
  }
}

class MomentsKernel : public Kernel {
 public:
  MomentsKernel(const Node& node, const kernels::KernelTable& table)
      : table_(table), epsilon_(node.attributes.real("epsilon", 0)) {}

  void run(const KernelCall& call) const override {
    const auto take = [&](int64_t line, double mean, double variance) {
      call.outputs[0]->as<float>()[line] = static_cast<float>(mean);
      call.outputs[1]->as<float>()[line] = static_cast<float>(1 / std::sqrt(variance + epsilon_));
    };
    if (call.inputs[0]->elements() > 0) {
      measure_groups(table_, call, Sizes(call.inputs[0]->shape, 2), 1, take);
    } else {
      for (int64_t line = 0; line < call.outputs[0]->elements(); ++line) take(line, NAN, NAN);
    }
    if (call.events != nullptr) call.events->front().kernel = "moments";
  }

 private:
  kernels::KernelTable table_;
  double epsilon_;
};

class GroupNormalizationKernel : public RegionKernel {
 public:
  GroupNormalizationKernel(const Node& node, const kernels::KernelTable& table)
      : RegionKernel(node, table, false),
        axis_(node.attributes.integer("axis")),
        groups_(node.attributes.integer("num_groups", 0)),
        epsilon_(node.attributes.real("epsilon", 0)) {}

  void run(const KernelCall& call) const override {
    constexpr double kCyclesPerElement = 0.7;
    constexpr int64_t kBlockElements = 4096;  // still in the L1 cache for the store expression
    const Sizes sizes(call.inputs[0]->shape, axis_);
    const kernels::Standardization terms = find_terms(call, sizes);
    Frame frame = frame_for(call);
    merge_axes_of(frame, 1, call.scratch);
    const int64_t block = ceil_div(kBlockElements, frame.columns());
    for_row_blocks(frame, call.pool, kCyclesPerElement, [&](int64_t matrix, Range rows) {
      for (int64_t row = rows.begin; row < rows.end; row += block) {
        const Rectangle rectangle = {corner_of(frame, matrix, row), std::min(block, rows.end - row),
                                     frame.columns()};
        const int64_t first = offset_of(rectangle.corner, frame.strides);
        write(frame, sizes, terms, {first, first + rectangle.rows * rectangle.columns});
        store().finish(table(), frame, rectangle);
      }
    });
    if (call.events != nullptr) call.events->front().kernel = "group normalize";
  }

 private:
  // As [image, channel].
  kernels::Standardization find_terms(const KernelCall& call, const Sizes& sizes) const {
    const int64_t total = sizes.planes * sizes.width;
    float* means = call.scratch.take<float>(total).data();
    float* factors = call.scratch.take<float>(total).data();
    float* shifts = call.scratch.take<float>(total).data();
    const auto take = [&](int64_t line, double mean, double variance) {
      const int64_t channel = line % sizes.channels;
      means[line] = static_cast<float>(mean);
      factors[line] =
          static_cast<float>(call.inputs[1]->as<float>()[channel] / std::sqrt(variance + epsilon_));
      shifts[line] = call.inputs[2]->as<float>()[channel];
    };
    measure_groups(table(), call, sizes, groups_ == 0 ? 1 : sizes.channels / groups_, take);
    return {means, factors, shifts};
  }

  void write(const Frame& frame, const Sizes& sizes, const kernels::Standardization& terms,
             Range elements) const {
    const int64_t plane_size = sizes.positions * sizes.width;
    for (int64_t plane = elements.begin / plane_size; plane * plane_size < elements.end; ++plane) {
      const Range part = elements.intersect({plane * plane_size, (plane + 1) * plane_size});
      const int64_t line = plane * sizes.width;
      table().standardize(frame.inputs[0].floats(part.begin), part.size() / sizes.width,
                          sizes.width,
                          {terms.means + line, terms.factors + line, terms.shifts + line},
                          frame.output.floats(part.begin));
    }
  }

  size_t axis_;
  int64_t groups_;  // 0: one for each channel
  double epsilon_;
};

}  // namespace

bool is_tuned_group_normalization(const Node& node) {
  if (!node.is("GroupNormalization") || node.attributes.integer("batch_axis") != 0) return false;
  const int64_t axis = node.attributes.integer("axis");
  return axis == 1 || axis + 1 == std::ssize(node.output()->shape);
}

std::optional<CompiledKernel> lower_moments(const Node& node, const kernels::KernelTable& table) {
  if (!node.is("linnet.Moments") || node.output()->dtype != DType::kF32) return std::nullopt;
  return {{std::make_unique<MomentsKernel>(node, table), {node.inputs[0]}}};
}

CompiledKernel lower_group_normalization(const Node& region, const kernels::KernelTable& table) {
  return {std::make_unique<GroupNormalizationKernel>(region, table),
          {region.inputs.begin(), region.inputs.end()}};
}

}  // namespace linnet::cpu
