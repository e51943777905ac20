#include <algorithm>
#include <map>
#include <memory>

#include "ops/common/lookup.h"

namespace linnet::ops {
namespace {

Tensor pool_of(const Attributes& attributes) {
  if (attributes.has("pool_strings") == attributes.has("pool_int64s")) {
    fail(ErrorCode::kModel, "it must have one of 'pool_strings' and 'pool_int64s'");
  }
  if (attributes.has("pool_strings")) return string_tensor(attributes.texts("pool_strings"));
  const std::vector<int64_t> pool = attributes.integers("pool_int64s");
  return Tensor::integers({std::ssize(pool)}, pool);
}

// The n-grams that are counted, as a tree in which each edge is a token.
class Vocabulary : public AttributeObject {
 public:
  Vocabulary(const Attributes& attributes, const Tensor& pool)
      : tokens_(pool),
        is_text_(pool.dtype == DType::kString),
        min_length_(attributes.integer("min_gram_length")),
        max_length_(attributes.integer("max_gram_length")),
        max_skip_(attributes.integer("max_skip_count")),
        columns_(attributes.integers("ngram_indexes")) {
    if (min_length_ < 1 || max_length_ < min_length_ || max_skip_ < 0) {
      fail(ErrorCode::kModel,
           "the lengths of n-grams must be positive and in order, and the skip not negative");
    }
    add_grams(attributes, pool);
    choose_weights(attributes);
  }

  bool is_text() const { return is_text_; }
  int64_t width() const { return width_; }
  const KeyTable& tokens() const { return tokens_; }

  void count(std::span<const int64_t> tokens, std::span<float> scores) const {
    std::ranges::fill(scores, 0);
    const int64_t size = std::ssize(tokens);
    for (int64_t skip = 0; skip <= std::min(max_skip_, size); ++skip) {
      // A skip makes no difference to single tokens, which count once.
      const int64_t shortest = std::max<int64_t>(min_length_, skip == 0 ? 1 : 2);
      if (shortest > max_length_) break;
      for (int64_t start = 0; start < size; ++start) {
        count_from(tokens.subspan(start), skip + 1, shortest, scores);
      }
    }
  }

 private:
  static constexpr int64_t kNoGram = -1;

  void count_from(std::span<const int64_t> tokens, int64_t step, int64_t shortest,
                  std::span<float> scores) const {
    size_t node = 0;
    for (int64_t length = 1; length <= max_length_ && (length - 1) * step < std::ssize(tokens);
         ++length) {
      const auto edge = edges_.find({node, tokens[(length - 1) * step]});
      if (edge == edges_.end()) return;
      node = edge->second;
      const int64_t gram = grams_[node];
      if (length < shortest || gram == kNoGram) continue;
      float& score = scores[columns_[gram]];
      score = (counts_once_ ? 0 : score) + weights_[gram];
    }
  }

  void add_grams(const Attributes& attributes, const Tensor& pool) {
    std::vector<int64_t> tokens(pool.elements());
    tokens_.find(pool, tokens.data());
    std::vector<int64_t> starts = attributes.integers("ngram_counts");
    starts.push_back(std::ssize(tokens));
    if (starts.front() < 0 || !std::ranges::is_sorted(starts)) {
      fail(ErrorCode::kModel, "'ngram_counts' must be positions in the pool, in order");
    }
    for (const int64_t column : columns_) {
      if (column < 0 || column >= kMaxElements) {
        fail(ErrorCode::kModel, "'ngram_indexes' holds {}, which is out of range", column);
      }
      width_ = std::max(width_, column + 1);
    }
    int64_t gram = 0;
    for (int64_t length = 1; length < std::ssize(starts); ++length) {
      for (int64_t start = starts[length - 1]; start < starts[length]; start += length) {
        if (start + length > starts[length] || gram == std::ssize(columns_)) {
          fail(ErrorCode::kModel, "the pool does not match 'ngram_counts' and 'ngram_indexes'");
        }
        add_gram(std::span(tokens).subspan(start, length), gram++);
      }
    }
  }

  void add_gram(std::span<const int64_t> tokens, int64_t gram) {
    size_t node = 0;
    for (const int64_t token : tokens) {
      const auto [edge, is_new] = edges_.try_emplace({node, token}, grams_.size());
      if (is_new) grams_.push_back(kNoGram);
      node = edge->second;
    }
    if (grams_[node] != kNoGram) fail(ErrorCode::kModel, "an n-gram is in the pool twice");
    grams_[node] = gram;
  }

  void choose_weights(const Attributes& attributes) {
    const std::string_view mode = attributes.text("mode", "");
    if (mode != "TF" && mode != "IDF" && mode != "TFIDF") {
      fail(ErrorCode::kModel, "'mode' must be TF, IDF or TFIDF, not '{}'", mode);
    }
    counts_once_ = mode == "IDF";
    if (mode != "TF" && attributes.has("weights")) weights_ = attributes.reals("weights");
    if (weights_.empty()) weights_.assign(columns_.size(), 1);
    check_count(weights_.size(), columns_.size(), "weights");
  }

  KeyTable tokens_;
  bool is_text_;
  int64_t min_length_;
  int64_t max_length_;
  int64_t max_skip_;
  std::vector<int64_t> columns_;                        // by n-gram
  std::map<std::pair<size_t, int64_t>, size_t> edges_;  // from a node and a token to the next node
  std::vector<int64_t> grams_ = {kNoGram};  // the one that ends at each node; the first is the root
  int64_t width_ = 0;
  bool counts_once_ = false;
  std::vector<float> weights_;  // by n-gram
};

Values expand(Builder& builder, const SourceNode& source) {
  const auto vocabulary =
      std::make_shared<Vocabulary>(source.attributes, pool_of(source.attributes));
  return {builder.add("TfIdfVectorizer", source.inputs, {{"vocabulary", vocabulary}})};
}

void infer(ShapeRule& rule) {
  const auto& vocabulary = rule.attributes().object<Vocabulary>("vocabulary");
  input_type(rule, 0, vocabulary.is_text() ? Types::kStrings : Types::kIndices);
  Dims shape = rule.input(0).shape;
  if (shape.size() > 2)
    fail(ErrorCode::kModel, "the input must have rank 1 or 2, not {}", shape.size());
  if (shape.empty()) shape.emplace_back();
  shape.back() = vocabulary.width();
  rule.set_output(0, DType::kF32, std::move(shape));
}

void run(const Call& call) {
  const auto& vocabulary = call.attributes.object<Vocabulary>("vocabulary");
  const std::span<int64_t> tokens = call.scratch.take<int64_t>(call.input(0).elements());
  vocabulary.tokens().find(call.input(0), tokens.data());
  const int64_t width = vocabulary.width();
  const int64_t rows = call.output().elements() / width;
  const int64_t length = std::ssize(tokens) / rows;
  for (int64_t row = 0; row < rows; ++row) {
    vocabulary.count(tokens.subspan(row * length, length),
                     call.output().span<float>().subspan(row * width, width));
  }
}

}  // namespace

void define_tf_idf_vectorizer(OpSet& ops) {
  ops.add({
      .name = "TfIdfVectorizer",
      .attributes = {{"max_gram_length"},
                     {"max_skip_count"},
                     {"min_gram_length"},
                     {"mode"},
                     {"ngram_counts"},
                     {"ngram_indexes"},
                     {"pool_int64s"},
                     {"pool_strings"},
                     {"weights"},
                     {.name = "vocabulary", .internal = true}},
      .profile = {.possible_primitives = {"hash_lookup", "prefix_tree"},
                  .pipeline = {"look up tokens", "count n-grams", "weigh"},
                  .summary = "Counts and weighs the known n-grams in each row of tokens."},
      .expand = expand,
      .infer = infer,
      .run = run,
  });
}

}  // namespace linnet::ops
