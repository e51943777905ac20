// The Precompiled normalizer of T5 and XLM-R.
#include <utf8proc.h>

#include <cstring>
#include <optional>

#include "base/error.h"
#include "text/tokenizers/allowance.h"
#include "text/tokenizers/normalizer.h"
#include "text/tokenizers/utf8.h"

namespace linnet::tokenizers {
namespace {

// A cluster of up to this many bytes is first looked up whole, as `tokenizers` does.
constexpr size_t kMaxClusterBytes = 5;

[[noreturn]] void fail_damaged() {
  fail(ErrorCode::kModel, "the tokenizer's precompiled_charsmap is damaged; download it again");
}

uint32_t base64_digit(char c) {
  if (c >= 'A' && c <= 'Z') return c - 'A';
  if (c >= 'a' && c <= 'z') return c - 'a' + 26;
  if (c >= '0' && c <= '9') return c - '0' + 52;
  if (c != '+' && c != '/') fail_damaged();
  return c == '+' ? 62 : 63;
}

std::string from_base64(std::string_view text) {
  while (text.ends_with('=')) text.remove_suffix(1);
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char c : text) {
    bits = bits << 6 | base64_digit(c);
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

// The first grapheme cluster: a character, with its marks and whatever else joins it.
std::string_view first_cluster(std::string_view text) {
  if (text.size() == 1 || (is_ascii(text[0]) && is_ascii(text[1]) && text[0] != '\r')) {
    return text.substr(0, 1);
  }
  size_t size = character_size(text[0]);
  auto last = static_cast<int32_t>(code_of(text.substr(0, size)));
  for (int32_t state = 0; size < text.size(); size += character_size(text[size])) {
    const auto next = static_cast<int32_t>(code_of(character_at(text, size)));
    if (utf8proc_grapheme_break_stateful(last, next, &state)) break;
    last = next;
  }
  return text.substr(0, size);
}

// Its bytes are the size of a double-array trie, that trie, and the replacements, each ending in 0.
class CharacterMap {
 public:
  explicit CharacterMap(std::string_view bytes) {
    uint32_t trie_size = 0;
    if (bytes.size() < sizeof trie_size) fail_damaged();
    std::memcpy(&trie_size, bytes.data(), sizeof trie_size);
    bytes.remove_prefix(sizeof trie_size);
    if (trie_size == 0 || trie_size > bytes.size() || trie_size % sizeof(Unit) != 0) fail_damaged();
    units_.resize(trie_size / sizeof(Unit));
    std::memcpy(units_.data(), bytes.data(), trie_size);
    replacements_ = bytes.substr(trie_size);
    if (find_invalid_utf8(replacements_) != kNowhere) fail_damaged();
  }

  std::string operator()(std::string_view text) const {
    std::string out;
    out.reserve(text.size());
    Allowance allowance(text.size());
    const auto append = [&](std::string_view more) {
      allowance.spend(more.size());
      out += more;
    };
    while (!text.empty()) {
      const std::string_view cluster = first_cluster(text);
      text.remove_prefix(cluster.size());
      if (const auto whole = cluster.size() <= kMaxClusterBytes ? find(cluster) : std::nullopt) {
        append(*whole);
        continue;
      }
      for (size_t at = 0; at < cluster.size(); at += character_size(cluster[at])) {
        const std::string_view character = character_at(cluster, at);
        append(find(character).value_or(character));
      }
    }
    return out;
  }

 private:
  struct Unit {
    uint32_t bits;

    uint32_t label() const { return bits & 0x800000FF; }
    bool ends_key() const { return (bits & 0x100) != 0; }
    uint32_t offset() const { return bits >> 10 << ((bits & 0x200) != 0 ? 8 : 0); }
    uint32_t value() const { return bits & 0x7FFFFFFF; }
  };

  Unit unit(uint32_t index) const {
    if (index >= units_.size()) fail_damaged();
    return units_[index];
  }

  // The replacement for the shortest key with which `text` starts.
  std::optional<std::string_view> find(std::string_view text) const {
    uint32_t index = unit(0).offset();
    for (const char c : text) {
      const auto byte = static_cast<uint8_t>(c);
      const Unit node = unit(index ^ byte);
      if (byte == 0 || node.label() != byte) break;
      index ^= byte ^ node.offset();
      if (!node.ends_key()) continue;
      const uint32_t start = unit(index).value();
      if (start >= replacements_.size() || is_continuation(replacements_[start])) fail_damaged();
      return replacements_.c_str() + start;
    }
    return std::nullopt;
  }

  std::vector<Unit> units_;
  std::string replacements_;
};

}  // namespace

Normalizer::Step read_character_map(std::string_view base64) {
  return CharacterMap(from_base64(base64));
}

}  // namespace linnet::tokenizers
