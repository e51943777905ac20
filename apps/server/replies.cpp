#include "server/replies.h"

#include <fmt/core.h>

#include <algorithm>

#include "server/http.h"

namespace linnet::server {

void send_event(Exchange& exchange, std::string_view data) {
  if (!exchange.has_begun()) exchange.begin_stream("text/event-stream");
  exchange.write(fmt::format("data: {}\n\n", data));
}

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const size_t count = std::min<size_t>(bytes.size() - at, 3);
    uint32_t group = 0;
    for (size_t i = 0; i < count; ++i) group |= (bytes[at + i] & 0xFFU) << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) text += i <= count ? kDigits[group >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

}  // namespace linnet::server
