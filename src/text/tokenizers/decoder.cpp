#include "text/tokenizers/decoder.h"

#include <array>
#include <charconv>
#include <utility>

#include "text/tokenizers/byte_level.h"
#include "text/tokenizers/components.h"
#include "text/tokenizers/pattern.h"
#include "text/tokenizers/utf8.h"

namespace linnet::tokenizers {
namespace {

using Sink = Decoder::Sink;
using Step = Decoder::Step;
using Token = Decoder::Token;

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  return Pattern::literal(std::string(from)).replace(text, to);
}

// A step that holds nothing back: rewrite(token, is_first).
template <typename Rewrite>
Step each_token(const Rewrite& rewrite) {
  return [rewrite, is_first = true](Token token, const Sink& sink) mutable {
    if (token) sink(rewrite(*token, std::exchange(is_first, false)));
  };
}

class ByteLevel {
 public:
  void operator()(Token token, const Sink& sink) {
    if (token) append_literal(*token, held_);
    std::string text;
    std::string_view rest = held_;
    while (!rest.empty()) {
      const auto [kind, size] = measure_utf8(rest);
      if (kind == Utf8Sequence::Kind::kCutOff && token) break;
      text += kind == Utf8Sequence::Kind::kWhole ? rest.substr(0, size) : kReplacementCharacter;
      rest.remove_prefix(size);
    }
    held_.erase(0, held_.size() - rest.size());
    sink(text);
  }

 private:
  std::string held_;  // the start of a character
};

// One wrong byte spoils its whole run, so a run is held until it ends.
class ByteFallback {
 public:
  void operator()(Token token, const Sink& sink) {
    if (const auto byte = token ? byte_of(*token) : std::nullopt) return run_.push_back(*byte);
    if (find_invalid_utf8(run_) != kNowhere) {
      for (size_t i = 0; i < run_.size(); ++i) sink(kReplacementCharacter);
    } else if (!run_.empty()) {
      sink(run_);
    }
    run_.clear();
    if (token) sink(*token);
  }

 private:
  static std::optional<char> byte_of(std::string_view token) {  // <0x0A>
    if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return {};
    uint8_t byte = 0;
    if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return {};
    return static_cast<char>(byte);
  }

  std::string run_;
};

// A suffix ends a word, and stands for a space except in the last token.
Step word_ends(const std::string& suffix) {
  return [suffix, held = std::string(), holds = false](Token token, const Sink& sink) mutable {
    if (std::exchange(holds, token.has_value())) sink(replaced(held, suffix, token ? " " : ""));
    held = token.value_or("");
  };
}

Step word_pieces(const std::string& prefix, bool cleans_up) {
  // Each of these loses its spaces.
  static constexpr std::array<std::string_view, 10> kCloseUp = {
      " .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"};
  return each_token([=](std::string_view token, bool is_first) {
    std::string text(token);
    if (!is_first) text = token.starts_with(prefix) ? text.substr(prefix.size()) : ' ' + text;
    if (!cleans_up) return text;
    for (const std::string_view gap : kCloseUp) {
      if (text.find(gap) != kNowhere) text = replaced(text, gap, replaced(gap, " ", ""));
    }
    return replaced(text, " do not", " don't");
  });
}

Step metaspace(const Metaspace& settings) {
  return each_token([=](std::string_view token, bool is_first) {
    const bool was_prepended = is_first && settings.prepend != Metaspace::Prepend::kNever;
    return replaced(token, settings.mark, was_prepended ? "" : " ");
  });
}

struct Strip {
  std::string content;
  int64_t start;
  int64_t stop;
  bool is_one_token;  // which comes in parts

  void operator()(Token token, const Sink& sink) {
    if (!token) return;
    std::string_view text = *token;
    int64_t left = start;
    for (; left > 0 && text.starts_with(content); --left) text.remove_prefix(content.size());
    if (is_one_token) start = text.empty() ? left : 0;
    for (int64_t i = 0; i < stop && text.ends_with(content); ++i)
      text.remove_suffix(content.size());
    sink(text);
  }
};

Step gather() {
  return [all = std::string()](Token token, const Sink& sink) mutable {
    if (!token) return sink(all);
    all += *token;
  };
}

Step read_step(const JsonField& step, const std::string& type) {
  if (type == "BPEDecoder") return word_ends(text_or(step["suffix"], "</w>"));
  if (type == "ByteFallback") return ByteFallback();
  if (type == "ByteLevel") return ByteLevel();
  if (type == "Metaspace") return metaspace(Metaspace(step));
  if (type == "Replace") {
    return each_token(
        [pattern = Pattern::read(step["pattern"]), content = step["content"].text()](
            std::string_view token, bool) { return pattern.replace(token, content); });
  }
  if (type == "WordPiece") {
    return word_pieces(text_or(step["prefix"], "##"), flag(step["cleanup"], true));
  }
  fail_unknown("decoder", type);
}

}  // namespace

Decoder::Decoder(const JsonField& settings) {
  if (!settings.present()) {
    steps_.push_back(each_token([](std::string_view token, bool is_first) {
      return (is_first ? "" : " ") + std::string(token);
    }));
  }
  // Fuse and ByteLevel make one token of them all. It flows on in parts, unless a later step has
  // to see it whole.
  bool is_in_parts = false;
  const auto make_whole = [&] {
    if (std::exchange(is_in_parts, false)) steps_.push_back(gather());
  };
  for (const JsonField& step : steps_of(settings, "decoders")) {
    const std::string type = step["type"].text();
    if (type == "Strip") {
      const int64_t stop = step["stop"].integer(0, INT64_MAX);
      if (stop > 0) make_whole();
      steps_.emplace_back(Strip{one_character(step["content"]), step["start"].integer(0, INT64_MAX),
                                stop, is_in_parts});
    } else if (type != "Fuse") {
      make_whole();
      steps_.push_back(read_step(step, type));
    }
    is_in_parts |= type == "Fuse" || type == "ByteLevel";
  }
}

void Decoder::push(std::string_view token, std::string& out) {
  allowance_.earn(token.size());
  run_from(0, token, out);
}

void Decoder::finish(std::string& out) {
  for (size_t step = 0; step < steps_.size(); ++step) run_from(step, std::nullopt, out);
}

void Decoder::run_from(size_t step, Token token, std::string& out) {
  if (step == steps_.size()) {
    out += *token;
    return;
  }
  const auto rest = [&](std::string_view text) {
    allowance_.spend(text.size());
    run_from(step + 1, text, out);
  };
  steps_[step](token, std::cref(rest));  // by reference, so that nothing is allocated
}

}  // namespace linnet::tokenizers
