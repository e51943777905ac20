#include "text/tokenizers/vocabulary.h"

#include <utility>

#include "base/error.h"

namespace linnet::tokenizers {
namespace {

constexpr size_t kMaxTokenBytes = 16384;  // which bounds the work at each position of a text
constexpr size_t kFilterBitsPerByte = 4;  // tokens share most of their beginnings

}  // namespace

void Vocabulary::add(std::string_view token, int64_t id) {
  if (token.size() > kMaxTokenBytes) {
    fail(ErrorCode::kModel, "a token has {} bytes; the limit is {}", token.size(), kMaxTokenBytes);
  }
  if (id < 0 || id > kMaxTokenId) {
    fail(ErrorCode::kModel, "the id of '{}' must be from 0 to {}", token, kMaxTokenId);
  }
  const auto index = static_cast<int32_t>(id);
  if (has(index)) {
    fail(ErrorCode::kModel, "'{}' and '{}' both have the id {}; give each its own", (*this)[index],
         token, id);
  }
  if (index >= size()) spans_.resize(index + 1);
  spans_[index] = {static_cast<uint32_t>(bytes_.size()), static_cast<uint32_t>(token.size())};
  bytes_ += token;

  if (static_cast<size_t>(count_) * 2 >= slots_.size()) grow();
  const uint32_t hash = TextHash().add(token).value();
  Slot& slot = slots_[slot_of(token, {}, hash)];
  if (slot.id == kNoToken) ++count_;
  slot = {hash, index};
}

size_t Vocabulary::slot_of(std::string_view head, std::string_view tail, uint32_t hash) const {
  for (size_t at = place_of(hash, slots_.size());; at = (at + 1) & (slots_.size() - 1)) {
    const Slot& slot = slots_[at];
    if (slot.id == kNoToken) return at;
    if (slot.hash != hash) continue;
    const std::string_view token = (*this)[slot.id];
    if (token.starts_with(head) && token.substr(head.size()) == tail) return at;
  }
}

void Vocabulary::grow() {
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slots_.size() * 2))) {
    if (slot.id == kNoToken) continue;
    size_t at = place_of(slot.hash, slots_.size());
    while (slots_[at].id != kNoToken) at = (at + 1) & (slots_.size() - 1);
    slots_[at] = slot;
  }
}

PrefixSearch::PrefixSearch(const Vocabulary& tokens)
    : tokens_(tokens), begins_token_(tokens.text_size() * kFilterBitsPerByte + 1024) {
  for (int32_t id = 0; id < tokens.size(); ++id) {
    if (!tokens.has(id)) continue;
    const std::string_view token = tokens[id];
    TextHash hash;
    for (size_t at = 0; at < token.size(); at += character_size(token[at])) {
      hash.add(character_at(token, at));
      begins_token_[place_of(hash.value(), begins_token_.size())] = true;
    }
  }
}

PrefixSearch::Match PrefixSearch::longest(std::string_view head, std::string_view text) const {
  Match last;
  for_each(head, text, [&](Match match) { last = match; });
  return last;
}

}  // namespace linnet::tokenizers
