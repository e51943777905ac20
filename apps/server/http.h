// HTTP/1.1 on a connection. It knows nothing of routes or of speech.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/connection.h"

namespace linnet::server {

// One request and its reply. A request that breaks the protocol or a limit makes these throw a
// Refusal, and a client that has left ClientGone.
class Exchange {
 public:
  static constexpr size_t kMaxHeadBytes = 64 << 10;  // a text may come in the URL

  explicit Exchange(Connection& connection);
  ~Exchange();
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  Connection& connection() const { return connection_; }

  void read_head();
  const std::string& method() const { return method_; }
  const std::string& path() const { return path_; }  // decoded
  const std::string& query() const { return query_; }
  std::string_view header(std::string_view name) const;  // empty if there is none

  std::optional<uint64_t> body_length() const;  // as the head states it

  // Nothing of the body is read, or asked for, before this. `flag` is the one that sets the limit.
  std::string read_body(uint64_t max_bytes, const char* flag = "--max-body");

  // These go before a reply. Neither may hold a line break.
  void add_header(std::string_view name, std::string_view value);

  // A whole reply.
  void reply(int status, std::string_view content_type, std::string_view body);

  // A reply of unknown length.
  void begin_stream(std::string_view content_type);
  void write(std::string_view bytes);
  void end_stream();

  // Makes sure that the client sees an unfinished reply as one.
  void abandon();

  bool has_begun() const { return status_ != 0; }
  bool is_complete() const { return is_complete_; }
  int status() const { return status_; }
  bool keeps_alive() const { return is_complete_ && keeps_alive_; }

 private:
  struct Parser;

  void parse_some();
  std::string head_of_reply(int status, std::string_view content_type);

  Connection& connection_;
  std::unique_ptr<Parser> parser_;
  Clock::time_point limit_;  // for the whole request to arrive
  uint64_t max_body_ = 0;
  const char* max_body_flag_ = "";
  std::string method_;
  std::string path_;
  std::string query_;

  std::string headers_;  // of the reply
  std::string unsent_;   // a stream's head, which goes with its first bytes
  int status_ = 0;
  bool is_chunked_ = false;
  bool is_complete_ = false;
  bool keeps_alive_ = false;
};

// The decoded value of a field in a query or a form.
std::optional<std::string> form_field(std::string_view form, std::string_view name);

std::string in_lower_case(std::string_view ascii);

}  // namespace linnet::server
