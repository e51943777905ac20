// Attention by tiles of keys, with a softmax that is rescaled as it goes, so no scores are stored.
// A group has a few queries of one head. For each tile, a thread scores one key; the lanes of each
// query turn the scores into weights; and a thread sums one quad of some of the values.
#include <algorithm>
#include <bit>

#include "backends/gpu/lower/combine.h"
#include "backends/gpu/lower/lowering.h"
#include "backends/gpu/lower/store.h"

namespace linnet::gpu {
namespace {

constexpr std::string_view kKernel = R"(
int first_query = group % $query_tiles * $tile;
int head = group / $query_tiles % $heads;
int batch = group / $query_tiles / $heads;
int key_head = head / ($heads / $key_heads);
int mine = thread / $lanes;
int slice = thread / $width_quads;
int part = thread % $width_quads * 4;
await_inputs();
for (int item = thread; item < $tile * $depth_quads; item += $threads) {
  int query = min(first_query + item / $depth_quads, $queries - 1);
  int position = item % $depth_quads * 4;
  asked[item] = $query_quad;
}
float peak = -infinity();
float total = 0.0f;
@for q tile
  float4 sum$q = splat(0.0f);
@end
int end = min($keys, min(first_query + $tile, $queries) - 1 + $high);

for (int first = max(first_query + $low, 0); first < end; first += $threads) {
  barrier();
  {
    int key = first + thread;
    @for q tile
      float score$q = 0.0f;
    @end
    for (int start = 0; start < pick(0, $depth_quads, key < end); start += $unroll) {
      @for u unroll
      {
        int position = (start + $u) * 4;
        float4 seen = $key_quad;
        @for q tile
          score$q = add_dot(score$q, asked[$q * $depth_quads + start + $u], seen);
        @end
      }
      @end
    }
    @for q tile
    {
      int query = min(first_query + $q, $queries - 1);
      bool is_seen = key < end && key >= query + $low && key < query + $high;
      float bias = pick(0.0f, $mask, is_seen);
      float score = pick(score$q * $scale + bias, bias, bias <= -1e30f);
      weights[$q * $threads + thread] = pick(-infinity(), score, is_seen);
    }
    @end
  }
  barrier();
  float highest = peak;
  @for q tile
    highest = larger(highest, weights[mine * $threads + $q * $lanes + thread % $lanes]);
  @end
  $combine_highest
  float shift = pick(highest, 0.0f, is_lowest(highest));
  float fade = exp(peak - shift);
  peak = highest;
  total = total * fade;
  @for q tile
  {
    int place = mine * $threads + $q * $lanes + thread % $lanes;
    float weight = exp(weights[place] - shift);
    weights[place] = weight;
    total += weight;
  }
  @end
  if (thread % $lanes == 0) {
    factors[mine] = fade;
  }
  barrier();
  @for q tile
    sum$q = sum$q * factors[$q];
  @end
  for (int start = slice; start < pick(0, min(end - first, $threads), slice < $slices); start += 4 * $slices) {
    @for u 4
      int place$u = min(start + $u * $slices, $threads - 1);
      int key$u = first + start + $u * $slices;
      float4 value$u = $value_quad;
    @end
    @for u 4
      @for q tile
        sum$q = sum$q + value$u * weights[$q * $threads + place$u];
      @end
    @end
  }
}

$combine_total
barrier();
if (thread % $lanes == 0) {
  factors[mine] = pick(1.0f / total, pick($unseen, 0.0f, $keys == 0), is_lowest(peak));
}
@for q tile
  partial[$q * $threads + thread] = sum$q;
@end
barrier();
for (int item = thread; item < min($tile, $queries - first_query) * $width_quads; item += $threads) {
  int which = item / $width_quads;
  int position = item % $width_quads * 4;
  float4 element = splat(0.0f);
  for (int other = 0; other < $slices; other++) {
    element = element + partial[which * $threads + other * $width_quads + item % $width_quads];
  }
  element = element * factors[which];
  int at = ((batch * $queries + first_query + which) * $heads + head) * $width + position;
  int count = min($width - position, 4);
  $store
}
)";

// Turns the queries into scratch memory, and the keys and values into the cache.
constexpr std::string_view kCacheWriter = R"(
int item = group * $threads + thread;
await_inputs();
if (item < $length * ($width + 2 * $key_width)) {
  int row = item / ($width + 2 * $key_width);
  int column = item % ($width + 2 * $key_width);
  bool is_first_half = column % $depth < $depth / 2;
  int twin = pick(column - $depth / 2, column + $depth / 2, is_first_half);
  float element = 0.0f;
  float partner = 0.0f;
  if (column < $width) {
    element = $queries[row * $query_stride + column];
    partner = $queries[row * $query_stride + twin];
  } else if (column < $width + $key_width) {
    element = $keys[row * $key_stride + column - $key_shift];
    partner = $keys[row * $key_stride + twin - $key_shift];
  } else {
    element = $values[row * $key_stride + column - $value_shift];
  }
  @if cosines
    if (column < $width + $key_width) {
      int pair = row * ($depth / 2) + column % ($depth / 2);
      element = element * $cosines[pair] + pick(partner, -partner, is_first_half) * $sines[pair];
    }
  @end
  if (column < $width) {
    $turned[row * $width + column] = element;
  } else {
    $cache[($past + row) * 2 * $key_width + column - $width] = $narrow(element);
  }
}
)";

// Each tensor is [batch, heads, positions, depth].
struct Attention {
  Strided queries;
  Strided keys;
  Strided values;
  std::optional<Strided> mask;
  Dim low;  // query i sees the keys from i + low up to i + high
  Dim high;
};

std::string row_start(Writer& writer, const Strided& tensor, std::string_view head,
                      std::string_view row) {
  std::vector<std::string> terms = {"0"};
  size_t axis = 0;
  for (const std::string_view index : {std::string_view("batch"), head, row}) {
    if (tensor.shape[axis] != 1)
      terms.push_back(fmt::format("{} * {}", index, writer.size(tensor.strides[axis])));
    ++axis;
  }
  return fmt::format("{}", fmt::join(terms, " + "));
}

std::string mask_code(Writer& writer, const std::optional<Strided>& mask) {
  if (!mask) return "0.0f";
  const std::string buffer = writer.read(mask->binding);
  const std::string first = writer.size(mask->offset);
  const std::string start = row_start(writer, *mask, "head", "query");
  return fmt::format("{}[{} + {} + key * {}]", buffer, first, start, writer.size(mask->strides[3]));
}

Dispatch attend(const Node& node, const Target& target, const Attention& attention, int tile) {
  const auto& [queries, keys, values, mask, low, high] = attention;
  const int64_t depth_quads = ceil_div(constant_size(queries.shape[3]), 4);
  const int64_t width = constant_size(values.shape[3]);
  const int64_t width_quads = ceil_div(width, 4);
  const Traits& traits = target.traits;
  const bool is_wide = tile == 1 && traits.kind != Kind::kSoftware && traits.max_threads >= 256;
  Writer writer(target, node, "attention", is_wide ? 256 : usual_threads(traits));
  const int threads = writer.threads();
  if (depth_quads == 0 || width_quads > threads) refuse("its heads are too wide, or empty");
  const Lanes lanes = {threads / tile};
  writer.share("asked", "float4", tile * depth_quads);
  writer.share("partial", "float4", int64_t{tile} * threads);
  writer.share("weights", "float", int64_t{tile} * threads);
  writer.share("factors", "float", tile);

  int64_t unroll = 16;
  while (depth_quads % unroll != 0) --unroll;
  const Dim query_tiles = ceil_div(queries.shape[2], tile);
  const bool has_zeros = node.attributes.integer("zero_masked_rows", 0) != 0;
  const Fields fields = {
      {"tile", tile},
      {"lanes", lanes.count},
      {"unroll", unroll},
      {"slices", threads / width_quads},
      {"depth_quads", depth_quads},
      {"width", width},
      {"width_quads", width_quads},
      {"query_tiles", writer.size(query_tiles)},
      {"heads", writer.size(queries.shape[1])},
      {"key_heads", writer.size(keys.shape[1])},
      {"queries", writer.size(queries.shape[2])},
      {"keys", writer.size(keys.shape[2])},
      {"low", writer.size(low)},
      {"high", writer.size(high)},
      {"scale", float_literal(node.attributes.real("scale", 1))},
      {"unseen", has_zeros ? "0.0f" : "not_a_number()"},
      {"query_quad",
       writer.quad(queries, 3, row_start(writer, queries, "head", "query"), "position")},
      {"key_quad", writer.quad(keys, 3, row_start(writer, keys, "key_head", "key"), "position")},
      {"value_quad", writer.quad(values, 3, row_start(writer, values, "key_head", "key$u"), "part",
                                 "key$u < min(end, first + $threads)")},
      {"mask", mask_code(writer, mask)},
      {"combine_highest", combine_code(writer, lanes, "highest", "larger($a, $b)")},
      {"combine_total", combine_code(writer, lanes, "total", "$a + $b")},
      {"store", store_quad_code(writer, width % 4 == 0)}};
  return writer.finish(kKernel, fields, queries.shape[0] * queries.shape[1] * query_tiles,
                       (ceil_div(keys.shape[2], threads) + 8) * (depth_quads + width_quads + 64));
}

// One query to a group has the most groups, and several share each load of a key.
Plan plan_attention(const Node& node, const Target& target, const Attention& attention) {
  const Dims& shape = attention.queries.shape;
  const size_t query_bytes = 4 * constant_size(shape[3]) + 20 * usual_threads(target.traits) + 128;
  const int many = static_cast<int>(
      std::bit_floor(std::clamp<size_t>(target.traits.max_shared_bytes / query_bytes, 2, 8)));
  const Dim rows = shape[0] * shape[1] * shape[2];
  const int64_t enough = int64_t{4} * target.traits.compute_units;
  const auto is_many = [rows, queries = shape[2], enough](Symbolic symbols) {
    return queries.evaluate(symbols) > 2 && rows.evaluate(symbols) > enough;
  };
  Plan plan;
  const bool is_known = rows.is_constant() && shape[2].is_constant();
  for (const int tile : {1, many}) {
    if (is_known ? is_many({}) != (tile > 1) : shape[2] == 1 && tile > 1) continue;
    plan.variants.push_back(
        {fmt::format("attention ({} to a group)", tile), {attend(node, target, attention, tile)}});
  }
  plan.choose = [is_many](Symbolic symbols) { return is_many(symbols) ? 1U : 0U; };
  plan.flops = rows * attention.keys.shape[2] * (shape[3] + attention.values.shape[3]) * 2;
  return plan;
}

constexpr Binding kTurnedQueries = {Binding::Kind::kScratch, 0};
constexpr Binding kCache = {Binding::Kind::kCache, 0};

Dispatch write_cache(const Node& node, const Target& target) {
  Writer writer(target, node, "write_cache", usual_threads(target.traits));
  const auto input = [&](size_t index) {
    return node.has_input(index) ? writer.read({Binding::Kind::kInput, index}) : "";
  };
  const Value& cache = *node.inputs[3];
  const Dim& length = node.output()->shape[1];
  const Dim& width = node.output()->shape[2];
  const Dim key_width = cache.shape[1] * cache.shape[3];
  const bool is_packed = !node.has_input(1);
  const Fields fields = {{"length", writer.size(length)},
                         {"width", writer.size(width)},
                         {"key_width", writer.size(key_width)},
                         {"depth", writer.size(cache.shape[3])},
                         {"past", writer.size(node.attributes.dims("past")[0])},
                         {"queries", input(0)},
                         {"keys", input(is_packed ? 0 : 1)},
                         {"values", input(is_packed ? 0 : 2)},
                         {"cosines", input(4)},
                         {"sines", input(5)},
                         {"query_stride", writer.size(node.inputs[0]->shape[2])},
                         {"key_stride", writer.size(node.inputs[is_packed ? 0 : 1]->shape[2])},
                         {"key_shift", writer.size(is_packed ? 0 : width)},
                         {"value_shift", writer.size(is_packed ? 0 : width + key_width)},
                         {"narrow", cache.dtype == DType::kF16 ? "round_to_half" : ""},
                         {"turned", writer.write(kTurnedQueries)},
                         {"cache", writer.write(kCache)}};
  return writer.finish(kCacheWriter, fields,
                       ceil_div(length * (width + key_width * 2), writer.threads()));
}

}  // namespace

Plan lower_attention(const Node& node, const Target& target) {
  Attention attention = {Strided::input(node, 0), Strided::input(node, 1), Strided::input(node, 2)};
  const Dims& shape = attention.queries.shape;
  const Dim& keys = attention.keys.shape[2];
  if (has_core_input(node, 3)) {
    attention.mask = Strided::input(node, 3).broadcast_to({shape[0], shape[1], shape[2], keys});
  }
  attention.low = -shape[2];
  attention.high = keys;
  if (node.attributes.has("window")) {
    const Dims& window = node.attributes.dims("window");
    attention.low = min(max(window[0], -shape[2]), keys);
    attention.high = min(max(window[1], -shape[2]), keys);
  }
  return plan_attention(node, target, attention);
}

Plan lower_cached_attention(const Node& node, const Target& target) {
  constexpr size_t kCacheInput = 3;
  const Dims& cache = node.inputs[kCacheInput]->shape;
  const int64_t key_heads = constant_size(cache[1]);
  const int64_t depth = constant_size(cache[3]);
  const int64_t width = constant_size(node.output()->shape[2]);
  const Dim& length = node.output()->shape[1];
  const Dim& past = node.attributes.dims("past")[0];
  Attention attention = {
      .queries = {kTurnedQueries, {1, width / depth, length, depth}, {0, depth, width, 1}},
      .keys = {kCache, {1, key_heads, past + length, depth}, {0, depth, 2 * key_heads * depth, 1}},
      .low = node.attributes.has("window")
                 ? past + 1 - std::min(node.attributes.integer("window"), kMaxIndex)
                 : -length,
      .high = past + 1};
  attention.values = attention.keys;
  attention.values.offset = key_heads * depth;

  Plan plan = plan_attention(node, target, attention);
  for (Variant& variant : plan.variants) {
    variant.dispatches.insert(variant.dispatches.begin(), write_cache(node, target));
    variant.scratch = {length * width};
  }
  plan.host_inputs = {kCacheInput};
  plan.cache = {kCacheInput, node.attributes.integer("slot"), past, length};
  return plan;
}

}  // namespace linnet::gpu
