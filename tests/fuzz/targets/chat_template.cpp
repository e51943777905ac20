// A bundle with a template, or a config that has one, and its "variables" in JSON.
#include <optional>
#include <string_view>

#include "base/unicode.h"
#include "fuzz/bundle.h"
#include "fuzz/target.h"
#include "text/chat_template.h"

namespace linnet::fuzz {
namespace {

void fuzz_chat_template(std::string_view bytes) {
  const ModelPath folder = unbundle(bytes);
  const std::optional<ChatTemplate> chat = ChatTemplate::load(folder);
  if (chat) require(is_utf8(chat->render_json(text_of(folder / "variables"))), "a prompt is UTF-8");
}

const Registration kRegistration("chat_template", fuzz_chat_template);

}  // namespace
}  // namespace linnet::fuzz
