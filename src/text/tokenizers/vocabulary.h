#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizers/utf8.h"

namespace linnet::tokenizers {

inline constexpr int32_t kNoToken = -1;
inline constexpr int32_t kMaxTokenId = (1 << 22) - 1;

// FNV-1a, which can be carried on from a text to a longer one.
class TextHash {
 public:
  TextHash& add(std::string_view bytes) {
    for (const char byte : bytes) state_ = (state_ ^ static_cast<uint8_t>(byte)) * 0x100000001B3;
    return *this;
  }

  uint32_t value() const { return static_cast<uint32_t>(state_ * 0x9E3779B97F4A7C15 >> 32); }

 private:
  uint64_t state_ = 0xCBF29CE484222325;
};

// Maps a hash evenly onto 0 to size - 1, without a division.
inline size_t place_of(uint32_t hash, size_t size) { return uint64_t{hash} * size >> 32; }

// Tokens by id and ids by token, in three flat arrays.
class Vocabulary {
 public:
  // Throws if the id is out of range or taken. A token that is added twice is found by its last id.
  void add(std::string_view token, int64_t id);
  void add(std::string_view token) { add(token, size()); }

  // The id of `head` followed by `tail`, or kNoToken.
  int32_t find(std::string_view head, std::string_view tail = {}) const {
    return find(head, tail, TextHash().add(head).add(tail).value());
  }
  int32_t find(std::string_view head, std::string_view tail, uint32_t hash) const {
    return slots_[slot_of(head, tail, hash)].id;
  }

  bool has(int32_t id) const { return id >= 0 && id < size() && spans_[id].start != kUnused; }
  std::string_view operator[](int32_t id) const {
    return {bytes_.data() + spans_[id].start, spans_[id].size};
  }

  int32_t size() const { return static_cast<int32_t>(spans_.size()); }  // the highest id, plus 1
  int32_t count() const { return count_; }                              // of distinct tokens
  size_t text_size() const { return bytes_.size(); }

 private:
  static constexpr uint32_t kUnused = UINT32_MAX;

  struct Span {
    uint32_t start = kUnused;
    uint32_t size = 0;
  };
  struct Slot {
    uint32_t hash = 0;
    int32_t id = kNoToken;
  };

  // The slot that holds the token, or the free one where it would go.
  size_t slot_of(std::string_view head, std::string_view tail, uint32_t hash) const;
  void grow();

  std::string bytes_;
  std::vector<Span> spans_;
  std::vector<Slot> slots_ = std::vector<Slot>(16);  // a power of two, and at most half full
  int32_t count_ = 0;
};

// Finds the tokens with which a text starts. It does a trie's job, but takes one pass to build: a
// Bloom filter of every token's beginnings tells when no longer token can match.
class PrefixSearch {
 public:
  struct Match {
    int32_t id = kNoToken;
    size_t size = 0;  // in bytes of the text
  };

  explicit PrefixSearch(const Vocabulary& tokens);  // which must outlive it, unchanged

  // Visits the tokens that are `head` followed by some of `text`, shortest first.
  template <typename Visit>
  void for_each(std::string_view head, std::string_view text, const Visit& visit) const {
    TextHash hash = TextHash().add(head);
    for (size_t size = 0; size < text.size();) {
      const std::string_view character = character_at(text, size);
      size += character.size();
      if (!begins_token_[place_of(hash.add(character).value(), begins_token_.size())]) return;
      const int32_t id = tokens_.find(head, text.substr(0, size), hash.value());
      if (id != kNoToken) visit(Match{id, size});
    }
  }

  Match longest(std::string_view head, std::string_view text) const;

 private:
  const Vocabulary& tokens_;
  std::vector<bool> begins_token_;
};

}  // namespace linnet::tokenizers
