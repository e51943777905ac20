#include "text/tokenizers/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <new>
#include <utility>

#include "base/error.h"
#include "text/tokenizers/allowance.h"

namespace linnet::tokenizers {
namespace {

// Enough for a search to go back over the text a few times, but not for one that runs away.
constexpr uint64_t kBaseSteps = 1'000'000;
constexpr uint64_t kStepsPerByte = 32;

template <auto Free>
struct Release {
  void operator()(auto* object) const { Free(object); }
};

template <typename T, auto Free>
using Owner = std::unique_ptr<T, Release<Free>>;

std::string message_of(int code) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

// The members of those of Oniguruma's classes that PCRE2 defines otherwise.
std::string_view members_of(char letter) {
  switch (std::tolower(static_cast<uint8_t>(letter))) {
    case 's':
      return R"(\t-\r\x{85}\p{Z})";
    case 'w':
      return R"(\p{L}\p{M}\p{Nd}\p{Nl}\x{24B6}-\x{24E9}\x{1F130}-\x{1F149}\x{1F150}-\x{1F169})"
             R"(\x{1F170}-\x{1F189}\p{Pc})";
    case 'h':
      return "0-9A-Fa-f";
  }
  return {};
}

std::string in_pcre_dialect(std::string_view regex) {
  std::string result;
  bool in_class = false;
  for (size_t i = 0; i < regex.size(); ++i) {
    const std::string_view rest = regex.substr(i);
    if (rest[0] == '\\' && rest.size() > 1) {
      const char letter = regex[++i];
      const std::string_view members = members_of(letter);
      const bool is_negated = letter < 'a';
      if (letter == 'u' && rest.size() >= 6) {
        result += fmt::format("\\x{{{}}}", rest.substr(2, 4));
        i += 4;
      } else if (members.empty() || (in_class && is_negated)) {
        result += rest.substr(0, 2);
      } else {
        result += in_class ? members : fmt::format("[{}{}]", is_negated ? "^" : "", members);
      }
    } else if (in_class && rest.starts_with("[:") && rest.find(":]") != kNowhere) {
      const size_t size = rest.find(":]") + 2;
      result += rest.substr(0, size);
      i += size - 1;
    } else if (in_class && (rest[0] == '[' || rest.starts_with("&&"))) {
      // PCRE2 would take these for plain characters.
      fail(ErrorCode::kNotImplemented,
           "the pattern {} nests or intersects classes, which is not supported", regex);
    } else {
      if (rest[0] == '[' || rest[0] == ']') in_class = rest[0] == '[';
      result += rest[0];
    }
  }
  return result;
}

// What a search writes to.
struct Workspace {
  Owner<pcre2_match_data, pcre2_match_data_free> match{pcre2_match_data_create(1, nullptr)};
  Owner<pcre2_match_context, pcre2_match_context_free> limits{pcre2_match_context_create(nullptr)};
};

}  // namespace

class Pattern::Program {
 public:
  explicit Program(std::string_view regex) : source_(regex) {
    const std::string text = "(*LF)" + in_pcre_dialect(regex);
    constexpr uint32_t kOptions = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
    int error = 0;
    size_t offset = 0;
    code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), kOptions,
                              &error, &offset, nullptr));
    if (!code_) fail(ErrorCode::kModel, "the pattern {} is wrong: {}", regex, message_of(error));
    is_native_ = pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE) == 0;
  }

  Range find(std::string_view text, size_t from) const {
    thread_local const Workspace workspace;
    pcre2_match_data* const match = workspace.match.get();
    pcre2_match_context* const limits = workspace.limits.get();
    if (match == nullptr || limits == nullptr) throw std::bad_alloc();
    const uint64_t steps = kBaseSteps + kStepsPerByte * (text.size() - from);
    pcre2_set_match_limit(limits, static_cast<uint32_t>(std::min<uint64_t>(steps, UINT32_MAX)));

    const auto search = [&](auto function, uint32_t options) {
      return function(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), from,
                      options | PCRE2_NO_UTF_CHECK, match, limits);
    };
    // Native code has a small stack; the interpreter finds the same match with the heap.
    int status = is_native_ ? search(pcre2_jit_match, 0) : PCRE2_ERROR_JIT_STACKLIMIT;
    if (status == PCRE2_ERROR_JIT_STACKLIMIT) status = search(pcre2_match, PCRE2_NO_JIT);
    if (status == PCRE2_ERROR_NOMATCH) return {};
    if (status < 0) {
      fail(ErrorCode::kRuntime, "the tokenizer's pattern {} fails on this text: {}", source_,
           message_of(status));
    }
    const size_t* const bounds = pcre2_get_ovector_pointer(match);
    return {bounds[0], bounds[1]};
  }

 private:
  std::string source_;
  Owner<pcre2_code, pcre2_code_free> code_;
  bool is_native_ = false;
};

Pattern Pattern::literal(std::string text) {
  Pattern pattern;
  pattern.literal_ = std::move(text);
  return pattern;
}

Pattern Pattern::regex(std::string_view text) {
  Pattern pattern;
  pattern.program_ = std::make_shared<const Program>(text);
  return pattern;
}

Pattern Pattern::read(const JsonField& field) {
  return field["Regex"].present() ? regex(field["Regex"].text()) : literal(field["String"].text());
}

Pattern::Range Pattern::find(std::string_view text, size_t from) const {
  if (program_) return program_->find(text, from);
  const size_t start = literal_.empty() ? kNowhere : text.find(literal_, from);
  return start == kNowhere ? Range{} : Range{start, start + literal_.size()};
}

std::string Pattern::replace(std::string_view text, std::string_view replacement) const {
  std::string result;
  Allowance allowance(text.size());
  partition(text, [&](Range range, bool is_match) {
    if (is_match) allowance.spend(replacement.size());
    result += is_match ? replacement : text.substr(range.start, range.end - range.start);
    check_text_size(result.size());
  });
  return result;
}

}  // namespace linnet::tokenizers
