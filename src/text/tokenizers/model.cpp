// The models that choose among the tokens that match at each position.
#include "text/tokenizers/model.h"

#include <algorithm>

#include "base/error.h"
#include "text/tokenizers/components.h"

namespace linnet::tokenizers {
namespace {

using Match = PrefixSearch::Match;

// Takes the longest token each time, and appends nothing if that leaves a rest that none matches.
// Returns that rest.
std::string_view match_greedily(const PrefixSearch& search, std::string_view word,
                                std::string_view continuation, std::vector<int32_t>& ids) {
  const size_t start = ids.size();
  for (std::string_view head; !word.empty(); head = continuation) {
    const Match match = search.longest(head, word);
    if (match.id == kNoToken) {
      ids.resize(start);
      break;
    }
    ids.push_back(match.id);
    word.remove_prefix(match.size);
  }
  return word;
}

class LongestMatch : public Model {
 public:
  explicit LongestMatch(const Vocabulary& vocabulary) : search_(vocabulary) {}

  void encode(std::string_view word, std::vector<int32_t>& ids) const override {
    const std::string_view rest = match_greedily(search_, word, {}, ids);
    if (!rest.empty()) require_unknown(kNoToken, rest);
  }

 private:
  PrefixSearch search_;
};

class WordPiece : public Model {
 public:
  WordPiece(const JsonField& model, const Vocabulary& vocabulary)
      : search_(vocabulary),
        continuation_(text_or(model["continuing_subword_prefix"], "##")),
        unknown_(vocabulary.find(text_or(model["unk_token"], "[UNK]"))),
        max_characters_(model["max_input_chars_per_word"].integer(0, INT64_MAX, 100)) {}

  void encode(std::string_view word, std::vector<int32_t>& ids) const override {
    const int64_t characters = std::ssize(word) - std::ranges::count_if(word, is_continuation);
    const std::string_view rest =
        characters > max_characters_ ? word : match_greedily(search_, word, continuation_, ids);
    if (!rest.empty()) ids.push_back(require_unknown(unknown_, rest));
  }

 private:
  PrefixSearch search_;
  std::string continuation_;
  int32_t unknown_;
  int64_t max_characters_;
};

// The split whose scores have the highest sum, by Viterbi's algorithm.
class Unigram : public Model {
 public:
  Unigram(const JsonField& model, const Vocabulary& vocabulary, const std::vector<double>& scores)
      : vocabulary_(vocabulary),
        search_(vocabulary),
        bytes_(model, vocabulary),
        scores_(scores),
        unknown_(static_cast<int32_t>(model["unk_id"].integer(0, vocabulary.size() - 1, kNoToken))),
        unknown_score_(std::ranges::min(scores) - kUnknownPenalty) {}

  void encode(std::string_view word, std::vector<int32_t>& ids) const override {
    const std::vector<Path> best = best_paths(word);
    const size_t first = ids.size();
    for (size_t end = word.size(); end > 0;) {  // backwards
      size_t start = best[end].start;
      if (best[end].id != unknown_) {
        ids.push_back(best[end].id);
      } else {
        while (start > 0 && best[start].id == unknown_) start = best[start].start;
        const size_t count = ids.size();
        append_unknown(word.substr(start, end - start), ids);
        std::reverse(ids.begin() + count, ids.end());
      }
      end = start;
    }
    std::reverse(ids.begin() + first, ids.end());
  }

 private:
  static constexpr double kUnknownPenalty = 10;
  static constexpr uint32_t kUnreached = UINT32_MAX;

  // The best way to reach a position: its total, and its last token.
  struct Path {
    double score = 0;
    uint32_t start = kUnreached;
    int32_t id = kNoToken;
  };

  std::vector<Path> best_paths(std::string_view word) const {
    std::vector<Path> best(word.size() + 1);
    for (size_t at = 0; at < word.size(); at += character_size(word[at])) {
      const auto offer = [&](Match match, double score) {
        const Path path = {best[at].score + score, static_cast<uint32_t>(at), match.id};
        Path& rival = best[at + match.size];
        if (rival.start == kUnreached || path.score > rival.score) rival = path;
      };
      const size_t character = character_size(word[at]);
      bool is_known = false;
      search_.for_each({}, word.substr(at), [&](Match match) {
        offer(match, scores_[match.id]);
        is_known |= match.size == character;
      });
      if (!is_known) offer({unknown_, character}, unknown_score_);
    }
    return best;
  }

  void append_unknown(std::string_view run, std::vector<int32_t>& ids) const {
    const int32_t id = vocabulary_.find(run);
    if (id != kNoToken) return ids.push_back(id);
    if (!bytes_.append(run, ids)) ids.push_back(require_unknown(unknown_, run));
  }

  const Vocabulary& vocabulary_;
  PrefixSearch search_;
  ByteTokens bytes_;
  std::vector<double> scores_;
  int32_t unknown_;
  double unknown_score_;
};

}  // namespace

std::unique_ptr<Model> make_model(const Description& description, const Vocabulary& vocabulary) {
  if (vocabulary.count() == 0) fail(ErrorCode::kModel, "the vocabulary is empty");
  const JsonField model = description.settings["model"];
  switch (description.kind) {
    case ModelKind::kWordPiece:
      return std::make_unique<WordPiece>(model, vocabulary);
    case ModelKind::kUnigram:
      if (std::ssize(description.scores) != vocabulary.size()) model["vocab"].reject("given once");
      return std::make_unique<Unigram>(model, vocabulary, description.scores);
    case ModelKind::kLongestMatch:
      return std::make_unique<LongestMatch>(vocabulary);
    case ModelKind::kBpe:
      break;
  }
  return make_bpe(description, vocabulary);
}

ByteTokens::ByteTokens(const JsonField& model, const Vocabulary& vocabulary) {
  const bool is_on = flag(model["byte_fallback"], false);
  for (size_t byte = 0; byte < ids_.size(); ++byte) {
    ids_[byte] = is_on ? vocabulary.find(fmt::format("<0x{:02X}>", byte)) : kNoToken;
  }
}

bool ByteTokens::append(std::string_view bytes, std::vector<int32_t>& ids) const {
  const auto id_of = [&](char byte) { return ids_[static_cast<uint8_t>(byte)]; };
  if (std::ranges::any_of(bytes, [&](char byte) { return id_of(byte) == kNoToken; })) return false;
  for (const char byte : bytes) ids.push_back(id_of(byte));
  return true;
}

int32_t require_unknown(int32_t id, std::string_view text) {
  if (id != kNoToken) return id;
  fail(ErrorCode::kModel, "the vocabulary has no token for '{}', and none for unknown text",
       character_at(text, 0));
}

}  // namespace linnet::tokenizers
