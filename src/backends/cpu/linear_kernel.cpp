#include "backends/cpu/linear_kernel.h"

#include <algorithm>
#include <array>
#include <utility>

#include "backends/cpu/sharing.h"
#include "base/error.h"
#include "base/log.h"
#include "kernels/compact/compact.h"
#include "kernels/compact/equalizing.h"

namespace linnet::cpu {
namespace {

namespace compact = kernels::compact;
using compact::Format;
using compact::kBlockRows;
using compact::kPanel;

// In the order of Format.
constexpr std::array<std::string_view, 4> kFormatNames = {"f16", "bf16", "int8", "int4"};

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

  // Codes that a file holds are taken as they are. Any other weights are rounded now.
  bool pack(LinearWeights& weights, Packer& packer) {
    using Form = CodedElements::Form;
    depth_ = weights.depth();
    std::vector<GroupedCodes> stored;
    std::vector<float> factors;
    if (format_ == Format::kInt4) {
      input_factors_ = packer.pack<float>(depth_, [&](float* inverses) {
        stored = weights.stored_codes(Form::kInt4);
        if (stored.empty()) {
          factors = compact::equalizing_factors(depth_, weights.columns(), [&](Range columns) {
            const TapWeights read = weights.read(columns);
            return compact::WeightColumns{read.data, read.channel_stride, read.column_stride};
          });
          std::ranges::transform(factors, inverses, [](float factor) { return 1 / factor; });
        } else {
          std::fill_n(inverses, depth_, 1.0F);
          std::ranges::copy(stored.front().factors, inverses);
        }
      });
    }
    const int64_t bytes = ceil_div(weights.columns(), kPanel) * panel_bytes();
    packed_ = packer.try_pack<uint8_t>(bytes, [&](uint8_t* packed) {
      if (format_ == Format::kInt8) stored = weights.stored_codes(Form::kInt8);
      if (stored.empty()) return encode(weights, factors, packed);
      arrange(stored, {packed, static_cast<size_t>(bytes)});
      return true;
    });
    return packed_ != nullptr;
  }

  void run(const KernelCall& call) const override {
    fetch_start();
    Frame frame = frame_for(call);
    merge_axes_of(frame, 1, call.scratch);
    const double products =
        static_cast<double>(frame.shape.elements()) * static_cast<double>(depth_);
    const int64_t threads = useful_threads(call.pool, products / kProductsPerCycle);
    const int64_t blocks = frame.matrices() * row_parts(frame);
    const std::byte* staged = stage(call, frame, blocks);
    const Range columns = {0, frame.columns()};
    if (blocks == 1) {
      // Each thread reads one run of the weights, which memory then streams.
      const double cycles = products / kProductsPerCycle / static_cast<double>(threads);
      const auto work = [&](int64_t part, Share share, int /*thread*/) {
        run_block(frame, staged, 0,
                  share.of(columns.part(part, threads, kColumnUnit), kColumnUnit));
      };
      share_out(call.pool, call.scratch, threads, cycles, work, /*min_cut_cycles=*/25'000);
    } else {
      // All blocks meet a part of the weights while it is in the L2 cache. Each thread gets several
      // tasks, so that a slow core holds nobody up.
      constexpr int64_t kPartBytes = 384 << 10;
      const int64_t bytes = ceil_div(frame.columns(), kPanel) * panel_bytes();
      const int64_t parts =
          std::min(std::max(ceil_div(bytes, kPartBytes), ceil_div(4 * threads, blocks)),
                   ceil_div(frame.columns(), kColumnUnit));
      const int64_t tasks = threads == 1 ? 1 : parts * blocks;
      call.pool.for_each(tasks, [&](int64_t task, int /*thread*/) {
        const Range mine = Range{0, parts * blocks}.part(task, tasks);
        for (int64_t index = mine.begin; index < mine.end; ++index)
          run_block(frame, staged, index % blocks,
                    columns.part(index / blocks, parts, kColumnUnit));
      });
    }

    if (call.events == nullptr) return;
    TraceEvent& event = call.events->front();
    event.kernel =
        fmt::format("{} on {}", kFormatNames[static_cast<size_t>(format_)], routines_.name);
    event.flops = event.executed_flops = 2 * products;
  }

 private:
  static constexpr int64_t kRowUnit = 12;  // every register tile divides these two
  static constexpr int64_t kColumnUnit = 2 * kPanel;
  static constexpr double kProductsPerCycle = 4;  // for one row, which waits for memory

  int64_t groups() const { return ceil_div(depth_, compact::kGroup); }
  int64_t panel_bytes() const { return groups() * compact::group_bytes(format_); }
  int64_t row_bytes() const { return groups() * compact::input_group_bytes(format_); }

  bool encode(LinearWeights& weights, std::span<const float> factors, uint8_t* packed) const {
    const int64_t panels = ceil_div(weights.columns(), kPanel);
    std::vector<float> plain(groups() * compact::kGroup * kPanel);
    for (int64_t panel = 0; panel < panels; ++panel) {
      const Range columns = Range{0, weights.columns()}.part(panel, panels, kPanel);
      if (columns.size() < kPanel) std::ranges::fill(plain, 0);
      const TapWeights source = weights.read(columns);
      table().copy_matrix(source.data, source.channel_stride, source.column_stride, depth_,
                          columns.size(), plain.data(), kPanel);
      for (int64_t step = 0; step < std::ssize(factors); ++step) {
        const float factor = factors[step];
        for (float& weight : std::span<float, kPanel>(&plain[step * kPanel], kPanel))
          weight *= factor;
      }
      if (!routines_.encode(format_, plain.data(), groups(), packed + panel * panel_bytes())) {
        return false;
      }
    }
    return true;
  }

  void arrange(std::span<const GroupedCodes> matrices, std::span<uint8_t> packed) const {
    static_assert(GroupedCodes::kGroup == compact::kGroup);
    std::ranges::fill(packed, 0);  // so the columns of the padding have a scale of 0
    int64_t column = 0;
    for (const GroupedCodes& matrix : matrices) {
      for (int64_t own = 0; own < matrix.layout.columns; ++own, ++column) {
        compact::place_column(format_, &matrix.scales[own * groups()],
                              {&matrix.codes[own * depth_], static_cast<size_t>(depth_)},
                              column % kPanel, &packed[column / kPanel * panel_bytes()]);
      }
    }
  }

  // Memory would be idle while the input is staged. Unless this is inlined, g++ drops the call.
  [[gnu::always_inline]] void fetch_start() const {
    constexpr int64_t kWeightBytes = 3072;  // later ones are fetched by the products
    const int64_t factors = input_factors_ != nullptr ? depth_ : 0;
    for (int64_t at = 0; at < factors; at += kCacheLine / sizeof(float))
      __builtin_prefetch(input_factors_ + at);
    for (int64_t at = 0; at < std::min(kWeightBytes, panel_bytes()); at += kCacheLine)
      __builtin_prefetch(packed_ + at);
  }

  static int64_t row_parts(const Frame& frame) { return ceil_div(frame.rows(), kBlockRows); }

  // Counted through all matrices.
  static Range rows_of(const Frame& frame, int64_t block) {
    const int64_t parts = row_parts(frame);
    const int64_t first = block / parts * frame.rows();
    return Range{first, first + frame.rows()}.part(block % parts, parts, kRowUnit);
  }

  const std::byte* stage(const KernelCall& call, const Frame& frame, int64_t blocks) const {
    const int64_t all_rows = frame.matrices() * frame.rows();
    std::byte* staged = call.scratch.take<std::byte>(all_rows * row_bytes()).data();
    const int64_t tasks =
        std::min(blocks, useful_threads(call.pool, static_cast<double>(all_rows * depth_)));
    call.pool.for_each(tasks, [&](int64_t task, int /*thread*/) {
      const Range mine = Range{0, blocks}.part(task, tasks);
      for (int64_t block = mine.begin; block < mine.end; ++block) {
        const Range rows = rows_of(frame, block);
        std::byte* target = staged + rows.begin * row_bytes();
        for (int64_t row = rows.begin; row < rows.end; ++row) {
          routines_.stage(format_, {call.inputs[0]->as<float>() + row * depth_, depth_,
                                    input_factors_, target, rows.size()});
          target += compact::input_group_bytes(format_);
        }
      }
    });
    return staged;
  }

  void run_block(const Frame& frame, const std::byte* staged, int64_t block, Range columns) const {
    if (columns.empty()) return;
    const Range rows = rows_of(frame, block);
    float* output = frame.output.floats(rows.begin * frame.columns() + columns.begin);
    compact::Product product = {.input = staged + rows.begin * row_bytes(),
                                .rows = rows.size(),
                                .groups = groups(),
                                .weights = packed_ + columns.begin / kPanel * panel_bytes(),
                                .panels = columns.size() / kPanel,
                                .output = output,
                                .output_stride = frame.columns()};
    routines_.multiply(format_, product);
    if (const int64_t left = columns.size() % kPanel; left > 0) {
      float spare[kBlockRows * kPanel];
      product.weights += std::exchange(product.panels, 1) * panel_bytes();
      product.output = spare;
      product.output_stride = kPanel;
      routines_.multiply(format_, product);
      table().copy_matrix(spare, kPanel, 1, rows.size(), left, output + columns.size() - left,
                          frame.columns());
    }
    if (!store().has_rest()) return;
    Shape corner = corner_of(frame, 0, rows.begin);
    corner[frame.column_axis()] = columns.begin;
    store().finish(table(), frame, {corner, rows.size(), columns.size()});
  }

  compact::Routines routines_;
  Format format_;
  int64_t depth_ = 0;
  const uint8_t* packed_ = nullptr;
  const float* input_factors_ = nullptr;
};

}  // namespace

bool is_tuned_linear(const Node& node) {
  if (!node.is("linnet.Linear") || node.inputs[0]->rank() < 2) return false;
  return std::ranges::all_of(weights_of(node), [](const Value* weights) {
    return weights->constant && weights->constant->shape().elements() > 0;
  });
}

double linear_cost(const Node& region) {
  // The less of what one row takes, which waits for memory, and of what many take.
  constexpr std::array kCosts = {0.5, 0.5, 0.27, 0.15};  // in the order of Format
  const std::optional<Format> format = format_for(region);
  return format ? kCosts[static_cast<size_t>(*format)] : 1;
}

std::optional<CompiledKernel> lower_compact_linear(const Node& region, LinearWeights& weights,
                                                   const kernels::KernelTable& table,
                                                   Packer& packer) {
  const std::optional<Format> format = format_for(region);
  if (!format) return std::nullopt;
  auto kernel = std::make_unique<CompactKernel>(region, table, *format);
  if (!kernel->pack(weights, packer)) {
    warn(fmt::format("'{}' has weights beyond the range of {}, and so stays in float32",
                     region.name, kFormatNames[static_cast<size_t>(*format)]));
    return std::nullopt;
  }
  return CompiledKernel{std::move(kernel), inputs_after_packing(region)};
}

}  // namespace linnet::cpu
