#include "text/tokenizers/added_tokens.h"

#include <algorithm>

namespace linnet::tokenizers {

AddedTokens::AddedTokens(const std::vector<AddedToken>& tokens, const Vocabulary& vocabulary,
                         const Normalizer& normalizer)
    : normalizer_(normalizer) {
  for (const AddedToken& token : tokens) {
    if (token.content.empty()) continue;
    if (const int32_t place = contents_.find(token.content); place != kNoToken) {
      entries_[place].token = token;
      continue;
    }
    int32_t id = vocabulary.find(token.content);
    if (id == kNoToken) id = std::max(id_limit_, vocabulary.count());
    id_limit_ = std::max(id_limit_, id + 1);
    contents_.add(token.content);
    places_[id] = entries_.size();
    entries_.push_back({token, id});
  }

  for (int64_t place = 0; place < std::ssize(entries_); ++place) {
    Entry& entry = entries_[place];
    const AddedToken& token = entry.token;
    std::string storage;
    entry.text = token.is_normalized ? normalizer.apply(token.content, storage) : token.content;
    Pass& pass = token.is_normalized ? normalized_ : raw_;
    if (entry.text.empty() || pass.texts.find(entry.text) != kNoToken) continue;
    pass.texts.add(entry.text, place);
    pass.first_bytes.set(static_cast<uint8_t>(entry.text[0]));
    if (token.is_single_word && !word_character_) {
      word_character_ = Pattern::regex(R"([\w\u200C\u200D])");
    }
  }
  for (Pass* pass : {&raw_, &normalized_}) pass->search.emplace(pass->texts);
}

void AddedTokens::extract(std::string_view text, std::vector<int32_t>& ids,
                          const PreTokenizer::Sink& sink) const {
  split(raw_, {text, true}, ids, [&](Word part) {
    std::string storage;
    split(normalized_, {normalizer_.apply(part.text, storage), part.is_first}, ids, sink);
  });
}

// The leftmost match wins, and of those the longest.
void AddedTokens::split(const Pass& pass, Word word, std::vector<int32_t>& ids,
                        const PreTokenizer::Sink& sink) const {
  const std::string_view text = word.text;
  size_t done = 0;
  const auto pass_on = [&](std::string_view part) {
    if (!part.empty()) sink({part, word.is_first && done == 0});
  };
  for (size_t at = 0; at < text.size();) {
    const bool may_match = pass.first_bytes[static_cast<uint8_t>(text[at])];
    const auto match =
        may_match ? pass.search->longest({}, text.substr(at)) : PrefixSearch::Match{};
    if (match.id == kNoToken) {
      ++at;
      continue;
    }
    const Entry& entry = entries_[match.id];
    const size_t start = at;
    at += match.size;
    if (entry.token.is_single_word && touches_word(text, start, at)) continue;
    // A token of spaces can lie within what the last one stripped.
    const std::string_view before = text.substr(done, start - std::min(start, done));
    pass_on(entry.token.strips_left ? without_trailing_space(before) : before);
    ids.push_back(entry.id);
    done = entry.token.strips_right
               ? text.size() - without_leading_space(text.substr(std::max(at, done))).size()
               : at;
  }
  pass_on(text.substr(done));
}

bool AddedTokens::touches_word(std::string_view text, size_t start, size_t end) const {
  const auto is_word = [&](std::string_view c) { return word_character_->find(c).start == 0; };
  return (start > 0 && is_word(character_before(text, start))) ||
         (end < text.size() && is_word(character_at(text, end)));
}

const AddedTokens::Entry* AddedTokens::find(int32_t id) const {
  const auto found = places_.find(id);
  return found == places_.end() ? nullptr : &entries_[found->second];
}

const AddedTokens::Entry* AddedTokens::find(std::string_view content) const {
  const int32_t place = contents_.find(content);
  return place == kNoToken ? nullptr : &entries_[place];
}

}  // namespace linnet::tokenizers
