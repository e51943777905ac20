// One HTTP request, over libcurl. Redirects and retries are the caller's.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace linnet {

struct HttpResponse {
  int status = 0;
  std::map<std::string, std::string> headers;  // names in lower case
  std::string redirect;                        // an absolute URL, or empty

  std::string header(const std::string& name) const;  // empty if absent
};

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;     // "Name: value"
  std::chrono::milliseconds timeout{};  // the longest silence

  // Takes the body of a 2xx response, piece by piece, and may throw. Without it, this is a HEAD.
  std::function<void(const HttpResponse&, std::string_view)> on_body;
};

// A request that got no whole answer, or an answer that says to try later.
class NetworkError : public Error {
 public:
  enum class Kind : uint8_t {
    kUnreachable,  // no connection was made
    kInterrupted,
  };

  NetworkError(Kind kind, std::string message, std::chrono::seconds retry_after = {})
      : Error(ErrorCode::kIo, std::move(message)), kind_(kind), retry_after_(retry_after) {}

  Kind kind() const { return kind_; }
  std::chrono::seconds retry_after() const { return retry_after_; }

 private:
  Kind kind_;
  std::chrono::seconds retry_after_;
};

// Honours the proxy and certificate variables. A status of any kind is a result, not an error.
HttpResponse send_request(const HttpRequest& request);

// "https://host:port" of a URL, without any user and password, so fit for messages.
std::string origin_of(std::string_view url);

// Escapes all but unreserved characters and slashes.
std::string percent_encode(std::string_view path);

}  // namespace linnet
