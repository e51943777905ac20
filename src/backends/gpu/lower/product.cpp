#include "backends/gpu/lower/product.h"

#include <algorithm>
#include <array>

#include "backends/gpu/lower/expression.h"
#include "backends/gpu/lower/product_text.h"
#include "backends/gpu/lower/store.h"
#include "base/error.h"

namespace linnet::gpu {
namespace {

constexpr Binding kPartials = {Binding::Kind::kScratch, 0};

// Batches, rows, columns and depth.
using Sizes = std::array<Dim, 4>;

ProductSizes evaluate(const Sizes& sizes, Symbolic symbols) {
  return {sizes[0].evaluate(symbols), sizes[1].evaluate(symbols), sizes[2].evaluate(symbols),
          sizes[3].evaluate(symbols)};
}

// Nothing tells a batch's symbol from a length's, so all take each value together.
std::vector<ProductSizes> samples_of(const Sizes& sizes) {
  std::vector<ProductSizes> samples;
  for (const int64_t value : {1, 4, 10, 24, 64, 256}) {
    Sizes fixed = sizes;
    try {
      for (Dim& size : fixed)
        size = min(max(size.substitute([&](SymbolId) { return Dim(value); }), 1), kMaxIndex);
    } catch (const Error&) {
      continue;  // no run has these values, which divide by zero or overflow
    }
    samples.push_back(evaluate(fixed, {}));
    if (fixed == sizes) break;
  }
  if (samples.empty()) samples.push_back({1, 64, 64, 64});
  return samples;
}

Arithmetic arithmetic_for(const Node& node, const Target& target) {
  if (!target.traits.has_tensor_cores || node.attributes.integer("whole_numbers", 0) != 0)
    return Arithmetic::kPlain;
  return target.precision == DType::kF32 ? Arithmetic::kTripleTf32 : Arithmetic::kHalves;
}

Format format_for(const Node& node, const Target& target, const Product& product) {
  if (!product.weights || node.attributes.integer("whole_numbers", 0) != 0) return Format::kF32;
  if (is_integer(product.format) || target.precision == DType::kF32) return product.format;
  return target.precision == DType::kF16 ? Format::kF16 : Format::kBF16;
}

double weight_bytes(Format format) {
  constexpr std::array kBytes = {4.0, 2.0, 2.0, 1.0, 0.5};
  return kBytes[static_cast<size_t>(format)];
}

class ProductLowering {
 public:
  ProductLowering(const Node& node, const Target& target, const Product& product)
      : node_(node),
        target_(target),
        product_(product),
        arithmetic_(arithmetic_for(node, target)),
        format_(format_for(node, target, product)),
        model_(target.traits, arithmetic_, weight_bytes(format_), product.taps,
               node.region && !node.region->load.empty()) {}

  Plan lower() {
    if (product_.depth == 0) refuse("it sums nothing");
    if (product_.weights) plan_weights();
    const Sizes sizes = {product_.batches, product_.rows, product_.columns, product_.depth};
    std::vector<Tile> tiles = model_.choose(samples_of(sizes));
    for (const Tile& tile : tiles) plan_.variants.push_back(variant_for(tile));
    plan_.choose = [sizes, tiles = std::move(tiles), model = model_](Symbolic symbols) {
      const ProductSizes actual = evaluate(sizes, symbols);
      std::vector<double> cycles;
      for (const Tile& tile : tiles) cycles.push_back(model.cycles(tile, actual));
      return static_cast<size_t>(std::ranges::min_element(cycles) - cycles.begin());
    };
    plan_.flops = product(sizes) * 2;
    return std::move(plan_);
  }

 private:
  // Weights past the limit of one buffer are cut into pieces, each with a launch of its own.
  void plan_weights() {
    layout_ = {format_, constant_size(product_.batches), constant_size(product_.columns),
               constant_size(product_.depth), model_.quads()};
    const int64_t panel_bytes = layout_.batches * layout_.bytes();
    const int64_t most =
        std::min(static_cast<int64_t>(target_.traits.max_buffer_bytes), kMaxIndex) / panel_bytes;
    if (most == 0) exceed("32 columns of its weights are past the limit of one buffer");
    const auto packer = std::make_shared<WeightPacker>(product_.weights, layout_, node_.label());
    for (int64_t first = 0; first < layout_.panels(); first += most) {
      const Range piece =
          pieces_.emplace_back(Range{first, std::min(first + most, layout_.panels())});
      plan_.packers.emplace_back([packer, piece] { return packer->pack(piece); });
    }
    if (format_ == Format::kInt4)
      plan_.packers.emplace_back([packer] { return packer->input_factors(); });
    plan_.packed_bytes = layout_.panels() * panel_bytes;
  }

  Variant variant_for(const Tile& tile) const {
    constexpr std::array kArithmetics = {"", " on tensor cores, 3 x tf32", " on tensor cores"};
    Variant variant = {fmt::format("{} {}{} ({})", product_.name, name_of(format_),
                                   kArithmetics[static_cast<size_t>(arithmetic_)],
                                   tile.describe())};
    for (size_t piece = 0; piece < std::max<size_t>(pieces_.size(), 1); ++piece)
      variant.dispatches.push_back(multiply(tile, piece));
    if (tile.splits == 1) return variant;

    const Dim quads = product_.batches * product_.rows * ceil_div(product_.columns, 4);
    variant.scratch = {quads * (int64_t{4} * tile.splits)};
    Writer writer(target_, node_, "join_splits", usual_threads(target_.traits));
    Fields fields = result_fields(writer, tile);
    fields["partials"] = writer.read(kPartials, "float4");
    add_store(writer, fields);
    variant.dispatches.push_back(
        writer.finish(product_text::joining_kernel(), fields, ceil_div(quads, writer.threads())));
    return variant;
  }

  Fields result_fields(Writer& writer, const Tile& tile) const {
    return {{"batches", writer.size(product_.batches)},
            {"rows", writer.size(product_.rows)},
            {"column_quads", writer.size(ceil_div(product_.columns, 4))},
            {"splits", tile.splits}};
  }

  std::string locate(Writer& writer) const {
    if (product_.locate) return product_.locate(writer);
    return fill_in(
        "int at = (batch * $rows + row) * $columns + column;\n"
        "int count = min($columns - column, 4);\n",
        {{"columns", writer.size(product_.columns)}});
  }

  void add_store(Writer& writer, Fields& fields) const {
    fields["locate"] = locate(writer);
    fields["store"] = store_quad_code(writer, product_.has_whole_quads, product_.bias);
  }

  Dispatch multiply(const Tile& tile, size_t piece) const {
    Writer writer(target_, node_, product_.name, model_.threads(tile));
    const Dim first_column = pieces_.empty() ? 0 : pieces_[piece].begin * kPanel;
    const Dim end_column =
        pieces_.empty() ? product_.columns : min(pieces_[piece].end * kPanel, product_.columns);
    const Dim column_tiles = ceil_div(end_column - first_column, kPanel * tile.panels);
    const Dim row_tiles = ceil_div(product_.rows, int64_t{model_.unit_rows(tile)} * tile.row_units);
    const Dim steps = ceil_div(product_.depth, int64_t{4} * model_.quads());
    const Dim split_steps = ceil_div(steps, tile.splits);

    Fields fields = result_fields(writer, tile);
    fields.insert({{"lanes", model_.lanes()},
                   {"quads", model_.quads()},
                   {"loaded_rows", tile.rows},
                   {"held_rows", model_.held_rows(tile)},
                   {"sums_per_row", model_.held_rows(tile) / tile.rows},
                   {"unit_rows", model_.unit_rows(tile)},
                   {"panels", tile.panels},
                   {"row_units", tile.row_units},
                   {"slices", tile.slices},
                   {"is_pipelined", tile.is_pipelined},
                   {"items", ceil_div(int64_t{model_.held_rows(tile)} * tile.panels, tile.slices)},
                   {"has_factors", format_ == Format::kInt4},
                   {"write", ""},
                   {"has_slices", tile.slices > 1},
                   {"has_splits", tile.splits > 1},
                   {"has_few_columns", product_.has_few_columns},
                   {"first_column", writer.size(first_column)},
                   {"end_column", writer.size(end_column)},
                   {"column_tiles", writer.size(column_tiles)},
                   {"row_tiles", writer.size(row_tiles)},
                   {"steps", writer.size(steps)},
                   {"split_steps", writer.size(split_steps)}});
    add_left(writer, fields);
    if (product_.weights) {
      add_weights(writer, piece, fields);
    } else {
      add_right(writer, fields);
    }
    writer.define(product_text::add_arithmetic(arithmetic_, target_.precision, format_, fields));
    if (tile.slices > 1)
      writer.share("partial", "float4",
                   int64_t{writer.threads()} * model_.held_rows(tile) * tile.panels);
    if (tile.splits > 1) {
      fields["partials"] = writer.write(kPartials, "float4");
    } else if (product_.has_whole_quads) {
      fields["locate"] = locate(writer);
      fields["store"] = finish_quad_code(writer, product_.bias);
      fields["write"] = write_quad_code(writer, "places[$n]", "results[$n]");
    } else {
      add_store(writer, fields);
    }
    return writer.finish(product_text::kernel(), fields,
                         product_.batches * row_tiles * column_tiles * tile.splits,
                         ceil_div(split_steps, tile.slices) + 128);
  }

  void add_left(Writer& writer, Fields& fields) const {
    LeftCode left = product_.left(writer);
    std::string adjust;
    if (node_.region && !node_.region->load.empty()) {
      writer.define(print_function("on_load", node_.region->load));
      adjust = "left${u}_$i = " + call_on_quads("on_load", {"left${u}_$i"}) + ";\n";
    }
    if (format_ == Format::kInt4) {
      left.step_setup +=
          fmt::format("float4 factors$u = {}[position$u / 4];\n",
                      writer.read({Binding::Kind::kPacked, pieces_.size()}, "float4"));
      adjust += "left${u}_$i = left${u}_$i * factors$u;\n";
    }
    fields.insert({{"row_setup", left.row_setup},
                   {"step_setup", left.step_setup},
                   {"left", left.quad},
                   {"adjust_left", adjust}});
  }

  void add_weights(Writer& writer, size_t piece, Fields& fields) const {
    constexpr size_t kMostPrefetchedBytes = 16 << 20;
    const Binding packed = {Binding::Kind::kPacked, piece};
    const std::string_view type = format_ == Format::kF32    ? "float4"
                                  : format_ == Format::kInt4 ? "uint2"
                                                             : "uint4";
    const int64_t panels = pieces_[piece].size();
    fields.insert({{"weights", writer.read(packed, type)},
                   {"part_type", type},
                   {"parts", layout_.parts()},
                   {"panel_count", panels},
                   {"step_bytes", 4 * layout_.block_words() / layout_.steps()},
                   {"prefetches", target_.traits.dialect == Dialect::kCuda &&
                                      plan_.packed_bytes <= kMostPrefetchedBytes},
                   {"scales", is_integer(format_) ? writer.read(packed, "uint2") : ""},
                   {"first_scale", layout_.batches * panels * layout_.block_words() / 2},
                   {"groups", layout_.groups()}});
    writer.define(product_text::decoding_functions(format_));
    product_text::add_packed_right(format_, fields);
  }

  void add_right(Writer& writer, Fields& fields) const {
    const Strided& right = product_.right;
    const size_t depth_axis = right.shape.size() - 2;
    const bool is_along_columns = right.has_quads_along(depth_axis + 1);
    const size_t across = is_along_columns ? depth_axis : depth_axis + 1;
    const std::string line = is_along_columns ? "(position$u + $p)" : "(column$c + $p)";
    const std::string matrix =
        writer.offset("batch", {right.shape.begin(), right.shape.end() - 2}, right.strides);
    const std::string base =
        fmt::format("{} + {} * {}", matrix, line, writer.size(right.strides[across]));
    const std::string exists = fmt::format("{} < {}", line, writer.size(right.shape[across]));
    fields["right"] = writer.quad(right, is_along_columns ? depth_axis + 1 : depth_axis, base,
                                  is_along_columns ? "column$c" : "position$u", exists);
    product_text::add_tensor_right(is_along_columns, fields);
  }

  const Node& node_;
  const Target& target_;
  const Product& product_;
  Arithmetic arithmetic_;
  Format format_;
  TileModel model_;
  WeightLayout layout_;
  std::vector<Range> pieces_;  // of the panels
  Plan plan_;
};

}  // namespace

Plan lower_product(const Node& node, const Target& target, const Product& product) {
  return ProductLowering(node, target, product).lower();
}

}  // namespace linnet::gpu
