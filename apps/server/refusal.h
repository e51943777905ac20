// The two ways in which a request ends early, whatever its protocol.
#pragma once

#include <exception>
#include <string>
#include <utility>

#include "base/error.h"

namespace linnet::server {

// What a client is told in place of an answer.
struct Refusal : std::exception {
  Refusal(int http_status, std::string name, std::string sentence, std::string field = {})
      : status(http_status),
        code(std::move(name)),
        message(std::move(sentence)),
        param(std::move(field)) {}

  const char* what() const noexcept override { return message.c_str(); }

  int status;
  std::string code;  // for programs: "voice_not_found"
  std::string message;
  std::string param;  // the field at fault, if one is
};

// The client has left, or has been dropped, so there is nobody to tell.
struct ClientGone : std::exception {
  static constexpr int kStatus = 499;  // in logs and metrics, as nginx has it

  const char* what() const noexcept override { return "the client has gone"; }
};

// What `read` gives. An Error that it throws is the client's fault, in the field `param`.
template <typename Read>
auto from_client(const std::string& param, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Refusal(400, "invalid_value", error.what(), param);
  }
}

// Inside a handler for an exception. The server's own faults are logged, and the client does not
// get their words, which may name files.
Refusal current_refusal();

// The start of a client's text, fit for a message or a log.
std::string excerpt(std::string_view text);

}  // namespace linnet::server
