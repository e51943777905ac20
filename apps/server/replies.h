// What the replies of OpenAI's routes share.
#pragma once

#include <string>
#include <string_view>

namespace linnet::server {

class Exchange;

// A server-sent event, whose data is one line. The first one starts the reply, so that an error
// until then has its proper status.
void send_event(Exchange& exchange, std::string_view data);

std::string base64(std::string_view bytes);

}  // namespace linnet::server
