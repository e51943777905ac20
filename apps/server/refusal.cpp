#include "server/refusal.h"

#include <new>

#include "base/log.h"
#include "base/unicode.h"

namespace linnet::server {

Refusal current_refusal() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal;
  } catch (const std::bad_alloc&) {
    log_message(LogLevel::kError, "there is not enough memory for a request; lower --max-active");
  } catch (const std::exception& error) {
    log_message(LogLevel::kError, error.what());
    const auto* ours = dynamic_cast<const Error*>(&error);
    if (ours == nullptr || ours->code() != ErrorCode::kOutOfMemory) {
      return {500, "server_error", "the server could not do this; its log says why"};
    }
  }
  return {503, "out_of_memory", "the server is short of memory; try again later"};
}

std::string excerpt(std::string_view text) {
  constexpr size_t kMaxBytes = 80;
  std::string shown;
  while (!text.empty() && shown.size() < kMaxBytes) {
    const std::string_view character = take_character(text);
    shown += general_category(from_utf8(character).front()) == "Cc" ? "?" : character;
  }
  return text.empty() ? shown : shown + "...";
}

}  // namespace linnet::server
