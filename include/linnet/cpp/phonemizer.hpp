// The application's own phonemizer. See linnet/phonemizer.h.
#ifndef LINNET_CPP_PHONEMIZER_HPP
#define LINNET_CPP_PHONEMIZER_HPP

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "linnet/cpp/base.hpp"
#include "linnet/phonemizer.h"

namespace linnet {
inline namespace v1 {

// Gives IPA. What it throws fails the text.
using PhonemizerCallback =
    std::function<std::string(std::string_view text, std::string_view language)>;

// An empty function goes back to the helper program.
inline void set_phonemizer(PhonemizerCallback phonemizer) {
  if (!phonemizer) return check(linnet_set_phonemizer(nullptr, nullptr, nullptr));
  const auto call = [](const char* text, const char* language, linnet_phonemes* answer,
                       void* user) {
    return detail::shielded([&] {
      const std::string phonemes = (*static_cast<PhonemizerCallback*>(user))(text, language);
      check(linnet_phonemes_append(answer, phonemes.c_str()));
    });
  };
  auto user = std::make_unique<PhonemizerCallback>(std::move(phonemizer));
  check(linnet_set_phonemizer(call, user.get(), detail::delete_user<PhonemizerCallback>));
  std::ignore = user.release();
}

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_PHONEMIZER_HPP
