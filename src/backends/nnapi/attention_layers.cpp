// Attention, a head at a time. NNAPI does its two products, and the CPU the softmax between them.
#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "backends/nnapi/multiplier.h"
#include "base/convert.h"
#include "base/strided.h"

namespace linnet::nnapi {
namespace {

// Of one head. Queries and keys have `depth` elements, and values `width`.
template <typename Size>
struct HeadOf {
  ProductOf<Size> scores() const { return {queries, depth, keys}; }
  ProductOf<Size> sums() const { return {queries, keys, width}; }

  Size queries;
  Size keys;
  Size depth;
  Size width;
};
using FixedHead = HeadOf<std::optional<int64_t>>;

struct Softmax {
  float scale = 1;
  Range window;      // query i sees the keys from i + begin up to i + end
  float unseen = 0;  // the result of a query that sees nothing
};

// Attends with heads of one size, within one run.
class Attender {
 public:
  Attender(const Operation& operation, const FixedHead& fixed, const HeadOf<int64_t>& sizes,
           const Softmax& softmax, const KernelCall& call, Report& report)
      : sizes_(sizes),
        softmax_(softmax),
        to_scores_(operation, fixed.scores(), sizes.scores(), call, report),
        to_sums_(operation, fixed.sums(), sizes.sums(), call, report),
        scores_(call.scratch.take<float>(sizes.queries * sizes.keys)),
        sees_nothing_(call.scratch.take<bool>(sizes.queries)) {}

  // The rows of `values` are keys, and those of `mask`, which may have no data, queries.
  void attend(const Matrix& queries, const Matrix& keys, const Matrix& values, const Matrix& mask,
              float* output, int64_t row_stride) const {
    to_scores_.multiply(queries, keys, scores_.data(), sizes_.keys);
    for (int64_t query = 0; query < sizes_.queries; ++query) {
      sees_nothing_[query] = sizes_.keys > 0 && !to_weights(query, mask);
    }
    to_sums_.multiply({scores_.data(), sizes_.keys},
                      {values.data, values.depth_stride, values.row_stride}, output, row_stride);
    for (int64_t query = 0; query < sizes_.queries; ++query) {
      if (sees_nothing_[query])
        std::fill_n(output + query * row_stride, sizes_.width, softmax_.unseen);
    }
  }

 private:
  // False, leaving zeros, if no score is above minus infinity.
  bool to_weights(int64_t query, const Matrix& mask) const {
    constexpr float kHidden = -std::numeric_limits<float>::infinity();
    constexpr float kHidingMask = -1e30F;
    const std::span<float> row = scores_.subspan(query * sizes_.keys, sizes_.keys);
    float peak = kHidden;
    for (int64_t key = 0; key < sizes_.keys; ++key) {
      const float bias =
          mask.data != nullptr ? mask.data[query * mask.row_stride + key * mask.depth_stride] : 0;
      const float score = bias <= kHidingMask ? bias : row[key] * softmax_.scale + bias;
      row[key] = softmax_.window.contains(key - query) ? score : kHidden;
      if (row[key] > peak || std::isnan(row[key])) peak = row[key];
    }
    if (peak == kHidden) {
      std::ranges::fill(row, 0.0F);
      return false;
    }
    double total = 0;
    for (float& score : row) {
      score = std::exp(score - peak);
      total += score;
    }
    for (float& weight : row) weight = static_cast<float>(weight / total);
    return true;
  }

  HeadOf<int64_t> sizes_;
  Softmax softmax_;
  Multiplier to_scores_;
  Multiplier to_sums_;
  std::span<float> scores_;
  std::span<bool> sees_nothing_;
};

void prepare_attention(const Operation& operation, const FixedHead& fixed) {
  prepare_product(operation, fixed.scores());
  prepare_product(operation, fixed.sums());
}

// One matrix of a tensor that broadcasts to [batch, heads, rows, depth].
Matrix head_of(const Strided& tensor, int64_t batch, int64_t head) {
  if (tensor.data == nullptr) return {};
  Shape strides = Shape::filled(4 - tensor.strides.rank(), 0);
  for (const int64_t stride : tensor.strides) strides.push_back(stride);
  return {tensor.data + batch * strides[0] + head * strides[1], strides[2], strides[3]};
}

class AttentionLayer : public Layer {
 public:
  AttentionLayer(const Node& node, const Target& target)
      : queries_(node, 0),
        keys_(node, 1),
        values_(node, 2),
        mask_(node, 3),
        window_(node.attributes.has("window") ? node.attributes.dims("window")
                                              : Dims{-kMaxElements, kMaxElements}),
        scale_(node.attributes.real("scale", 1)),
        unseen_(node.attributes.integer("zero_masked_rows", 0) != 0 ? 0 : std::nanf("")),
        fixed_{queries_.shape()[2].constant(), keys_.shape()[2].constant(),
               keys_.shape()[3].constant(), values_.shape()[3].constant()},
        operation_(target.product) {
    prepare_attention(*operation_, fixed_);
  }

  void run(const KernelCall& call, Report& report) const override {
    const Strided queries = queries_.in(call);
    const Strided keys = keys_.in(call);
    const Strided values = values_.in(call);
    const Strided mask = mask_.in(call);
    const TensorView& output = *call.outputs[0];  // [batch, queries, heads, width]
    const Shape strides = output.shape.strides();
    const Range window = {window_[0].evaluate(call.symbols), window_[1].evaluate(call.symbols)};
    const Attender attender(*operation_, fixed_,
                            {output.shape[1], keys.shape[2], keys.shape[3], output.shape[3]},
                            {scale_, window, unseen_}, call, report);
    for (int64_t batch = 0; batch < output.shape[0]; ++batch) {
      for (int64_t head = 0; head < output.shape[2]; ++head) {
        const int64_t key_head = head / (output.shape[2] / keys.shape[1]);
        attender.attend(head_of(queries, batch, head), head_of(keys, batch, key_head),
                        head_of(values, batch, key_head), head_of(mask, batch, head),
                        output.as<float>() + batch * strides[0] + head * strides[2], strides[1]);
      }
    }
  }

 private:
  CoreInput queries_;
  CoreInput keys_;
  CoreInput values_;
  CoreInput mask_;
  Dims window_;
  float scale_;
  float unseen_;
  FixedHead fixed_;
  std::shared_ptr<const Operation> operation_;
};

// The tensors of one run of linnet.CachedAttention, whose definition tells their layouts.
class CachedHeads {
 public:
  enum Input : uint8_t { kQueries, kKeys, kValues, kCache, kCosines, kSines };

  CachedHeads(const KernelCall& call, int64_t slot, int64_t past)
      : call_(call),
        cache_(*call.inputs[kCache]),
        slot_(slot),
        past_(past),
        length_(call.outputs[0]->shape[1]),
        depth_(cache_.shape[3]) {}

  int64_t heads() const { return call_.outputs[0]->shape[2] / depth_; }
  int64_t key_heads() const { return cache_.shape[1]; }
  HeadOf<int64_t> sizes() const { return {length_, past_ + length_, depth_, depth_}; }

  // One head of an input as [length, depth], turned by position unless it is of values.
  void read(Input input, int64_t head, float* target) const {
    const bool follows_queries = input != kQueries && !has(kKeys);
    if (follows_queries) head += heads() + (input == kValues ? key_heads() : 0);
    const TensorView& source = *call_.inputs[follows_queries ? kQueries : input];
    const int64_t pairs = input != kValues && has(kCosines) ? depth_ / 2 : 0;
    for (int64_t position = 0; position < length_; ++position, target += depth_) {
      const float* row = source.as<float>() + position * source.shape[2] + head * depth_;
      std::copy_n(row, depth_, target);
      for (int64_t pair = 0; pair < pairs; ++pair) {
        const float cosine = call_.inputs[kCosines]->as<float>()[position * pairs + pair];
        const float sine = call_.inputs[kSines]->as<float>()[position * pairs + pair];
        target[pair] = row[pair] * cosine - row[pairs + pair] * sine;
        target[pairs + pair] = row[pair] * sine + row[pairs + pair] * cosine;
      }
    }
  }

  // Adds one head's new keys or values to the cache, and gives all that it then has.
  void append(Input input, int64_t head, float* all) const {
    constexpr float kLargestHalf = 65504;
    const std::span<float> fresh(all + past_ * depth_, length_ * depth_);
    read(input, head, fresh.data());
    for (float& element : fresh) {
      if (cache_.dtype == DType::kF16) element = std::clamp(element, -kLargestHalf, kLargestHalf);
    }
    const int64_t matrix = (slot_ + (input == kValues ? 1 : 0)) * key_heads() + head;
    const int64_t row_bytes = depth_ * static_cast<int64_t>(size_of(cache_.dtype));
    std::byte* cached = cache_.bytes() + matrix * cache_.shape[2] * row_bytes;
    convert(DType::kF32, fresh.data(), 1, cache_.dtype, cached + past_ * row_bytes,
            std::ssize(fresh));
    convert(cache_.dtype, cached, 1, DType::kF32, all, (past_ + length_) * depth_);
  }

 private:
  bool has(Input input) const {
    return input < call_.inputs.size() && call_.inputs[input] != nullptr;
  }

  const KernelCall& call_;
  const TensorView& cache_;
  int64_t slot_;
  int64_t past_;
  int64_t length_;
  int64_t depth_;
};

class CachedAttentionLayer : public Layer {
 public:
  CachedAttentionLayer(const Node& node, const Target& target)
      : past_(node.attributes.dims("past")[0]),
        slot_(node.attributes.integer("slot")),
        window_(node.attributes.integer("window", kMaxElements)),
        scale_(node.attributes.real("scale", 1)),
        operation_(target.product) {
    const Dim& length = node.output()->shape[1];
    const std::optional<int64_t> depth = node.inputs[CachedHeads::kCache]->shape[3].constant();
    fixed_ = {length.constant(), (past_ + length).constant(), depth, depth};
    prepare_attention(*operation_, fixed_);
  }

  void run(const KernelCall& call, Report& report) const override {
    const int64_t past = past_.evaluate(call.symbols);
    const CachedHeads heads(call, slot_, past);
    const HeadOf<int64_t> sizes = heads.sizes();
    const Attender attender(*operation_, fixed_, sizes,
                            {scale_, {past + 1 - window_, past + 1}, std::nanf("")}, call, report);
    float* queries = call.scratch.take<float>(sizes.queries * sizes.depth).data();
    float* keys = call.scratch.take<float>(sizes.keys * sizes.depth).data();
    float* values = call.scratch.take<float>(sizes.keys * sizes.depth).data();
    const TensorView& output = *call.outputs[0];
    const int64_t sharers = heads.heads() / heads.key_heads();
    for (int64_t head = 0; head < heads.heads(); ++head) {
      if (head % sharers == 0) {
        heads.append(CachedHeads::kKeys, head / sharers, keys);
        heads.append(CachedHeads::kValues, head / sharers, values);
      }
      heads.read(CachedHeads::kQueries, head, queries);
      attender.attend({queries, sizes.depth}, {keys, sizes.depth}, {values, sizes.depth}, {},
                      output.as<float>() + head * sizes.depth, output.shape[2]);
    }
  }

 private:
  Dim past_;
  int64_t slot_;
  int64_t window_;
  float scale_;
  std::shared_ptr<const Operation> operation_;
  FixedHead fixed_;
};

}  // namespace

std::unique_ptr<const Layer> make_attention(const Node& node, const Target& target) {
  return std::make_unique<AttentionLayer>(node, target);
}

std::unique_ptr<const Layer> make_cached_attention(const Node& node, const Target& target) {
  return std::make_unique<CachedAttentionLayer>(node, target);
}

}  // namespace linnet::nnapi
