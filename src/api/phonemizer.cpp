#include "linnet/phonemizer.h"

#include <mutex>

#include "api/arguments.h"
#include "api/guard.h"
#include "api/handles.h"
#include "tasks/speech/own_phonemizer.h"

namespace linnet::api {
namespace {

constexpr size_t kMaxAnswerBytes = size_t{1} << 20;

struct AnswerObject {
  using Handle = linnet_phonemes;
  static constexpr std::string_view kKind = "answer";

  std::mutex mutex;
  std::string phonemes;
};

void ask(linnet_phonemizer_callback callback, void* user, PhonemeRequest& request) {
  const auto answer = std::make_shared<AnswerObject>();
  const auto end = [](linnet_phonemes* handle) { retire<AnswerObject>(handle); };
  const std::unique_ptr<linnet_phonemes, decltype(end)> handle(publish(answer), end);
  call_back("the phonemizer", callback, request.text.c_str(), request.language.c_str(),
            handle.get(), user);
  const std::lock_guard lock(answer->mutex);
  request.answer = answer->phonemes;
}

}  // namespace
}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_set_phonemizer(linnet_phonemizer_callback callback, void* user,
                                    linnet_release_callback release) {
  return guarded(__func__, [&] {
    const auto data = std::make_shared<UserData>(user);
    OwnPhonemizer::Function function;
    if (callback != nullptr) {
      function = [callback, data](PhonemeRequest& request) { ask(callback, data->get(), request); };
    }
    OwnPhonemizer::set(std::move(function));
    data->adopt(release);
  });
}

linnet_status linnet_phonemes_append(linnet_phonemes* answer, const char* phonemes) {
  return guarded(__func__, [&] {
    const std::shared_ptr<AnswerObject> found = lookup<AnswerObject>(answer);
    const std::string_view more = text_argument(phonemes, "phonemes");
    const std::lock_guard lock(found->mutex);
    if (found->phonemes.size() + more.size() > kMaxAnswerBytes) {
      fail(ErrorCode::kInvalidArgument, "the phonemes of one sentence may not exceed 1 MB");
    }
    found->phonemes += more;
  });
}
