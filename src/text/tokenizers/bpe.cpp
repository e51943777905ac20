// Byte-pair encoding: a word starts as characters, and the neighbours of best rank join until no
// pair has a rank.
#include <algorithm>
#include <bitset>
#include <functional>
#include <span>

#include "base/error.h"
#include "text/tokenizers/components.h"
#include "text/tokenizers/model.h"

namespace linnet::tokenizers {
namespace {

constexpr uint32_t kNoRank = UINT32_MAX;

struct Merge {
  uint32_t rank = kNoRank;
  int32_t result = kNoToken;
};

// A hash table with open addressing, so that a look-up is usually one read from memory.
class MergeTable {
 public:
  explicit MergeTable(size_t count) : slots_(count + count / 2 + 1) {}

  void set(int32_t left, int32_t right, Merge merge) {
    slots_[slot_of(left, right)] = {left, right, merge};
  }
  Merge find(int32_t left, int32_t right) const { return slots_[slot_of(left, right)].merge; }

 private:
  struct Slot {
    int32_t left = kNoToken;
    int32_t right = kNoToken;
    Merge merge;
  };

  size_t slot_of(int32_t left, int32_t right) const {
    const uint64_t pair = static_cast<uint64_t>(left) << 32 | static_cast<uint32_t>(right);
    size_t at = place_of(static_cast<uint32_t>(pair * 0x9E3779B97F4A7C15 >> 32), slots_.size());
    while (slots_[at].left != kNoToken && (slots_[at].left != left || slots_[at].right != right)) {
      if (++at == slots_.size()) at = 0;
    }
    return at;
  }

  std::vector<Slot> slots_;
};

// Applies the merges to a run of tokens in O(n log n): a linked list, and a heap of its pairs.
class Merger {
 public:
  explicit Merger(const MergeTable& table) : table_(table) {}

  // Writes the result from `out` on, which may be where `ids` starts or before, and gives its end.
  int32_t* run(std::span<const int32_t> ids, int32_t* out) {
    const auto size = static_cast<int32_t>(ids.size());
    symbols_.resize(size);
    heap_.reserve(size);
    for (int32_t i = 0; i < size; ++i) symbols_[i] = {ids[i], i - 1, i + 1 < size ? i + 1 : kEnd};
    for (int32_t i = 0; i < size; ++i) rank_pair_at(i);
    while (!heap_.empty()) {
      std::ranges::pop_heap(heap_, std::greater());
      const uint64_t entry = heap_.back();
      heap_.pop_back();
      const auto at = static_cast<int32_t>(entry);
      if (symbols_[at].merge.rank == entry >> 32) join_at(at);  // or else the pair has changed
    }
    for (int32_t at = 0; at != kEnd; at = symbols_[at].next) *out++ = symbols_[at].id;
    return out;
  }

 private:
  static constexpr int32_t kEnd = -1;

  struct Symbol {
    int32_t id;
    int32_t previous;
    int32_t next;
    Merge merge;  // with the next
  };

  void rank_pair_at(int32_t at) {
    Symbol& symbol = symbols_[at];
    symbol.merge = symbol.next == kEnd ? Merge{} : table_.find(symbol.id, symbols_[symbol.next].id);
    if (symbol.merge.rank == kNoRank) return;
    heap_.push_back(uint64_t{symbol.merge.rank} << 32 | static_cast<uint32_t>(at));
    std::ranges::push_heap(heap_, std::greater());
  }

  void join_at(int32_t at) {
    Symbol& left = symbols_[at];
    Symbol& right = symbols_[left.next];
    left.id = left.merge.result;
    left.next = right.next;
    right.merge = {};
    if (left.next != kEnd) symbols_[left.next].previous = at;
    if (left.previous != kEnd) rank_pair_at(left.previous);
    rank_pair_at(at);
  }

  const MergeTable& table_;
  std::vector<Symbol> symbols_;
  std::vector<uint64_t> heap_;  // a rank above a position, so that the leftmost of equals is first
};

class Bpe : public Model {
 public:
  Bpe(const JsonField& model, const Vocabulary& vocabulary, const MergeList& merges)
      : vocabulary_(vocabulary),
        table_(merges.size()),
        bytes_(model, vocabulary),
        prefix_(text_or(model["continuing_subword_prefix"], "")),
        suffix_(text_or(model["end_of_word_suffix"], "")),
        drops_unknown_(!model["unk_token"].present()),
        unknown_(drops_unknown_ ? kNoToken : vocabulary.find(model["unk_token"].text())),
        fuses_unknown_(flag(model["fuse_unk"], false)),
        prefers_whole_words_(flag(model["ignore_merges"], false)) {
    if (model["dropout"].number(0, 1, 0) > 0) model["dropout"].reject("null: it is for training");
    for (uint32_t rank = 0; rank < merges.size(); ++rank) {
      const auto [left, right] = merges[rank];
      add_merge(left, right, rank);
    }
  }

  void encode(std::string_view word, std::vector<int32_t>& ids) const override {
    if (const int32_t id = prefers_whole_words_ ? vocabulary_.find(word) : kNoToken;
        id != kNoToken) {
      return ids.push_back(id);
    }
    const size_t first = ids.size();
    append_characters(word, ids);

    // Llama 2 has no pre-tokenizer, so its word is the whole text. Cutting that where no merge can
    // reach across changes nothing, and keeps the heap small.
    Merger merger(table_);
    int32_t* out = ids.data() + first;
    for (size_t start = first, end = first + 1; end <= ids.size(); ++end) {
      if (end < ids.size() && seams_[seam_of(vocabulary_[ids[end - 1]], vocabulary_[ids[end]])]) {
        continue;
      }
      out = merger.run(std::span(ids).subspan(start, end - start), out);
      start = end;
    }
    ids.resize(out - ids.data());
  }

 private:
  // The two bytes that meet where tokens join.
  static size_t seam_of(std::string_view left, std::string_view right) {
    if (left.empty() || right.empty()) return 0;
    return static_cast<uint8_t>(left.back()) * 256 + static_cast<uint8_t>(right.front());
  }

  void add_merge(std::string_view left, std::string_view right, uint32_t rank) {
    const auto id_of = [&](std::string_view head, std::string_view tail = {}) {
      const int32_t id = vocabulary_.find(head, tail);
      if (id != kNoToken) return id;
      fail(ErrorCode::kModel,
           "merge {} needs the token '{}{}', which the vocabulary lacks; take both from one model",
           rank + 1, head, tail);
    };
    const int32_t left_id = id_of(left);
    const int32_t right_id = id_of(right);
    const int32_t result = id_of(left, right.substr(std::min(prefix_.size(), right.size())));
    table_.set(left_id, right_id, {rank, result});
    seams_.set(seam_of(left, right));
  }

  void append_characters(std::string_view word, std::vector<int32_t>& ids) const {
    // As in `tokenizers`, an unknown token waits for the next known character, even past bytes.
    bool owes_unknown = false;
    std::string affixed;
    for (size_t at = 0; at < word.size(); at += character_size(word[at])) {
      std::string_view symbol = character_at(word, at);
      const std::string_view prefix = at > 0 ? prefix_ : std::string_view();
      const std::string_view suffix =
          at + symbol.size() == word.size() ? suffix_ : std::string_view();
      if (!prefix.empty() || !suffix.empty()) {
        symbol = affixed.assign(prefix).append(symbol).append(suffix);
      }
      if (const int32_t id = vocabulary_.find(symbol); id != kNoToken) {
        if (owes_unknown) ids.push_back(unknown_);
        owes_unknown = false;
        ids.push_back(id);
      } else if (!bytes_.append(symbol, ids) && !drops_unknown_) {
        require_unknown(unknown_, word.substr(at));
        if (owes_unknown && !fuses_unknown_) ids.push_back(unknown_);
        owes_unknown = true;
      }
    }
    if (owes_unknown) ids.push_back(unknown_);
  }

  const Vocabulary& vocabulary_;
  MergeTable table_;
  std::bitset<256 * 256> seams_;  // of all the merges
  ByteTokens bytes_;
  std::string prefix_;
  std::string suffix_;
  bool drops_unknown_;
  int32_t unknown_;
  bool fuses_unknown_;
  bool prefers_whole_words_;
};

}  // namespace

std::unique_ptr<Model> make_bpe(const Description& description, const Vocabulary& vocabulary) {
  return std::make_unique<Bpe>(description.settings["model"], vocabulary, description.merges);
}

}  // namespace linnet::tokenizers
