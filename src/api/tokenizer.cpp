#include "api/arguments.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/languages.h"
#include "api/tensors.h"
#include "base/strings.h"
#include "formats/packed_folder.h"
#include "hub/model_folder.h"

namespace linnet::api {
namespace {

struct TokenizerObject {
  using Handle = linnet_tokenizer;
  static constexpr std::string_view kKind = "tokenizer";

  std::shared_ptr<const Tokenizer> tokenizer;
};

std::shared_ptr<const Tokenizer> tokenizer_of(const linnet_tokenizer* handle) {
  return lookup<TokenizerObject>(handle)->tokenizer;
}

}  // namespace

linnet_tokenizer* publish_tokenizer(std::shared_ptr<const Tokenizer> tokenizer) {
  return publish(std::make_shared<TokenizerObject>(TokenizerObject{std::move(tokenizer)}));
}

}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_tokenizer_load(const char* name, linnet_tokenizer** tokenizer) {
  return guarded(__func__, [&] {
    linnet_tokenizer*& result = result_argument(tokenizer, "tokenizer");
    const ModelPath files = open_if_packed(resolve_tokenizer(required(name, "name")));
    result = publish_tokenizer(Tokenizer::load(files));
  });
}

linnet_status linnet_tokenizer_destroy(linnet_tokenizer* tokenizer) {
  return guarded(__func__, [&] { retire<TokenizerObject>(tokenizer); });
}

linnet_status linnet_tokenizer_get_size(const linnet_tokenizer* tokenizer, size_t* size) {
  return guarded(__func__, [&] {
    size_t& result = result_argument(size, "size");
    result = tokenizer_of(tokenizer)->size();
  });
}

linnet_status linnet_tokenizer_encode(const linnet_tokenizer* tokenizer, const char* text,
                                      size_t bytes, bool add_special, linnet_tensor** tokens) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(tokens, "tokens");
    check_array(text, bytes, 1, "text");
    std::vector<int32_t> ids = tokenizer_of(tokenizer)->encode({text, bytes}, add_special);
    result = new_tensor_copy({DType::kI32, {std::ssize(ids)}, ids.data()});
  });
}

linnet_status linnet_tokenizer_decode(const linnet_tokenizer* tokenizer, const int32_t* tokens,
                                      size_t count, bool skip_special, linnet_tensor** text) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(text, "text");
    const std::span ids = array_argument(tokens, count, "tokens");
    StringPool pool;
    String decoded = pool.add(tokenizer_of(tokenizer)->decode(ids, skip_special));
    result = new_tensor_copy({DType::kString, {}, &decoded});
  });
}
