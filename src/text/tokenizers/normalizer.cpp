#include "text/tokenizers/normalizer.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "text/tokenizers/allowance.h"
#include "text/tokenizers/byte_level.h"
#include "text/tokenizers/components.h"
#include "text/tokenizers/pattern.h"
#include "text/tokenizers/utf8.h"

namespace linnet::tokenizers {
namespace {

using Step = Normalizer::Step;

constexpr size_t kLongestDecomposition = 18;

utf8proc_category_t category_of(char32_t c) { return utf8proc_category(static_cast<int32_t>(c)); }
int combining_class(int32_t c) { return utf8proc_get_property(c)->combining_class; }

// utf8proc's own ordering takes quadratic time on a long run of marks.
void order_marks(std::span<int32_t> codes) {
  std::vector<std::array<int32_t, 3>> run;  // each mark's class, position and code
  for (size_t at = 0; at <= codes.size(); ++at) {
    if (const int rank = at < codes.size() ? combining_class(codes[at]) : 0; rank != 0) {
      run.push_back({rank, static_cast<int32_t>(run.size()), codes[at]});
    } else if (!run.empty()) {
      std::ranges::sort(run);
      for (size_t i = 0; i < run.size(); ++i) codes[at - run.size() + i] = run[i][2];
      run.clear();
    }
  }
}

void append_composed(std::span<int32_t> codes, std::string& out) {
  // utf8proc before 2.11 loses this vowel after a syllable, so a new stretch starts at each.
  constexpr int32_t kOldHangulVowel = 0x11A7;
  constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  while (!codes.empty()) {
    const auto size = std::find(codes.begin() + 1, codes.end(), kOldHangulVowel) - codes.begin();
    const auto left = utf8proc_normalize_utf32(codes.data(), size, kOptions);
    for (const int32_t code : codes.first(left)) append_character(code, out);
    codes = codes.subspan(size);
  }
}

struct UnicodeForm {
  bool is_compatible;
  bool is_composed;

  // Nothing is reordered across an ASCII character, and none joins what comes before it. So only
  // the stretches between them need work, each with the one character before it.
  std::string operator()(std::string_view text) const {
    std::string out;
    std::vector<int32_t> codes;
    while (true) {
      const auto other = std::ranges::find_if_not(text, is_ascii);
      if (other == text.end()) return out += text;
      const size_t start = std::max<ptrdiff_t>(other - text.begin() - 1, 0);
      const size_t end = std::find_if(other, text.end(), is_ascii) - text.begin();
      out += text.substr(0, start);
      decompose(text.substr(start, end - start), codes);
      if (is_composed) {
        append_composed(codes, out);
      } else {
        for (const int32_t code : codes) append_character(code, out);
      }
      text.remove_prefix(end);
    }
  }

  void decompose(std::string_view text, std::vector<int32_t>& codes) const {
    const auto options =
        static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (is_compatible ? UTF8PROC_COMPAT : 0));
    codes.clear();
    std::array<int32_t, kLongestDecomposition> parts{};
    for_each_character(text, [&](char32_t c) {
      const auto size = utf8proc_decompose_char(static_cast<int32_t>(c), parts.data(), parts.size(),
                                                options, nullptr);
      codes.insert(codes.end(), parts.begin(), parts.begin() + size);
    });
    order_marks(codes);
  }
};

// A step that appends something, or nothing, for each character.
template <void Rewrite(char32_t, std::string&)>
std::string by_character(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  for_each_character(text, [&](char32_t c) { Rewrite(c, out); });
  return out;
}

void lower_case(char32_t c, std::string& out) {
  if (c == U'\u0130') {
    out += "i\u0307";  // the one letter whose lower case is two characters
  } else {
    append_character(utf8proc_tolower(static_cast<int32_t>(c)), out);
  }
}

void drop_marks(char32_t c, std::string& out) {
  const utf8proc_category_t category = category_of(c);
  if (category < UTF8PROC_CATEGORY_MN || category > UTF8PROC_CATEGORY_ME) append_character(c, out);
}

void drop_nonspacing_marks(char32_t c, std::string& out) {
  if (category_of(c) != UTF8PROC_CATEGORY_MN) append_character(c, out);
}

void clean_for_bert(char32_t c, std::string& out) {
  const bool is_layout = c == '\t' || c == '\n' || c == '\r';
  if (c == U'\uFFFD' || (category_of(c) >= UTF8PROC_CATEGORY_CC && !is_layout)) return;
  append_character(is_white_space(c) ? ' ' : c, out);
}

void space_ideographs(char32_t c, std::string& out) {
  static constexpr std::array<std::pair<char32_t, char32_t>, 7> kBlocks = {{{0x3400, 0x4DBF},
                                                                            {0x4E00, 0x9FFF},
                                                                            {0xF900, 0xFAFF},
                                                                            {0x20000, 0x2A6DF},
                                                                            {0x2A700, 0x2B81F},
                                                                            {0x2B920, 0x2CEAF},
                                                                            {0x2F800, 0x2FA1F}}};
  const auto holds = [&](const auto& block) { return c >= block.first && c <= block.second; };
  const bool is_ideograph = c >= kBlocks[0].first && std::ranges::any_of(kBlocks, holds);
  if (is_ideograph) out += ' ';
  append_character(c, out);
  if (is_ideograph) out += ' ';
}

Step replace(const Pattern& pattern, const std::string& content) {
  return [=](std::string_view text) { return pattern.replace(text, content); };
}

Step strip(bool left, bool right) {
  return [=](std::string_view text) {
    if (left) text = without_leading_space(text);
    return std::string(right ? without_trailing_space(text) : text);
  };
}

Step prepend(const std::string& start) {
  return [=](std::string_view text) { return text.empty() ? "" : start + std::string(text); };
}

std::string printable(std::string_view text) {
  std::string out;
  append_printable(text, out);
  return out;
}

std::vector<Step> read_bert_steps(const JsonField& step) {
  std::vector<Step> steps;
  const bool lowers = flag(step["lowercase"], true);
  if (flag(step["clean_text"], true)) steps.emplace_back(by_character<clean_for_bert>);
  if (flag(step["handle_chinese_chars"], true)) steps.emplace_back(by_character<space_ideographs>);
  if (flag(step["strip_accents"], lowers)) {
    steps.emplace_back(UnicodeForm{.is_compatible = false, .is_composed = false});
    steps.emplace_back(by_character<drop_nonspacing_marks>);
  }
  if (lowers) steps.emplace_back(by_character<lower_case>);
  return steps;
}

std::vector<Step> nmt_steps() {
  constexpr const char* kDropped = R"([\x01-\x08\x0B\x0E-\x1F\x7F\u008F\u009F])";
  constexpr const char* kSpaces = R"([\t\n\f\r\u1680\u200B-\u200F\u2028\u2029\u2581\uFEFF\uFFFD])";
  return {replace(Pattern::regex(kDropped), ""), replace(Pattern::regex(kSpaces), " ")};
}

std::vector<Step> read_steps(const JsonField& step) {
  const std::string type = step["type"].text();
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    return {UnicodeForm{.is_compatible = type[2] == 'K', .is_composed = type.back() == 'C'}};
  }
  if (type == "BertNormalizer") return read_bert_steps(step);
  if (type == "ByteLevel") return {printable};
  if (type == "Lowercase") return {by_character<lower_case>};
  if (type == "Nmt") return nmt_steps();
  if (type == "Precompiled") return {read_character_map(step["precompiled_charsmap"].text())};
  if (type == "Prepend") return {prepend(step["prepend"].text())};
  if (type == "Replace") return {replace(Pattern::read(step["pattern"]), step["content"].text())};
  if (type == "Strip") return {strip(step["strip_left"].boolean(), step["strip_right"].boolean())};
  if (type == "StripAccents") return {by_character<drop_marks>};
  fail_unknown("normalizer", type);
}

}  // namespace

Normalizer::Normalizer(const JsonField& settings) {
  for (const JsonField& field : steps_of(settings, "normalizers")) {
    for (Step& step : read_steps(field)) steps_.push_back(std::move(step));
  }
}

std::string_view Normalizer::apply(std::string_view text, std::string& storage) const {
  Allowance allowance(text.size());
  for (const Step& step : steps_) {
    storage = step(text);
    text = storage;
    allowance.spend(text.size());
    check_text_size(text.size());
  }
  return text;
}

}  // namespace linnet::tokenizers
