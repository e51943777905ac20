#include "server/http.h"

#include <algorithm>
#include <array>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <charconv>
#include <ctime>
#include <limits>

#include "server/refusal.h"

namespace linnet::server {
namespace {

namespace http = boost::beast::http;

constexpr unsigned kVersion11 = 11;

template <typename Text>
std::string_view view_of(const Text& text) {
  return {text.data(), text.size()};
}

// A % that starts no escape stands for itself.
std::string percent_decoded(std::string_view text, bool plus_is_space) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    const char* digits = text.data() + at + 1;
    uint8_t byte = 0;
    if (text[at] == '%' && at + 2 < text.size() &&
        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      decoded += static_cast<char>(byte);
      at += 2;
    } else {
      decoded += plus_is_space && text[at] == '+' ? ' ' : text[at];
    }
  }
  return decoded;
}

std::string date_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts = {};
  std::array<char, 32> text = {};
  std::strftime(text.data(), text.size(), "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&now, &parts));
  return text.data();
}

Refusal too_large(uint64_t max_bytes, std::string_view flag) {
  return {413, "request_too_large",
          fmt::format("the body is over this server's limit of {} bytes ({})", max_bytes, flag)};
}

}  // namespace

std::optional<std::string> form_field(std::string_view form, std::string_view name) {
  while (!form.empty()) {
    const std::string_view field = form.substr(0, form.find('&'));
    form.remove_prefix(std::min(field.size() + 1, form.size()));
    const std::string_view key = field.substr(0, field.find('='));
    if (key != name) continue;
    return percent_decoded(field.substr(std::min(key.size() + 1, field.size())), true);
  }
  return std::nullopt;
}

std::string in_lower_case(std::string_view ascii) {
  std::string lower(ascii);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

// Only Beast's parser is used. It does no input or output, and needs no library at run time.
struct Exchange::Parser : http::request_parser<http::string_body> {
  size_t bytes = 0;  // consumed so far
  bool has_failed = false;
};

Exchange::Exchange(Connection& connection)
    : connection_(connection),
      parser_(std::make_unique<Parser>()),
      limit_(Clock::now() + connection.timeout()) {
  parser_->header_limit(kMaxHeadBytes - 8);  // Beast cannot hold a field of 64 KiB
  parser_->body_limit(std::numeric_limits<uint64_t>::max());
}

Exchange::~Exchange() = default;

void Exchange::parse_some() {
  const std::string_view input = connection_.input();
  boost::beast::error_code error = http::error::need_more;
  if (!input.empty()) {
    error = {};
    const size_t used = parser_->put(boost::asio::const_buffer(input.data(), input.size()), error);
    connection_.consume(used);
    parser_->bytes += used;
  }
  if (!error) return;
  if (error == http::error::body_limit) throw too_large(max_body_, max_body_flag_);
  // A chunk's extensions and the trailers have no limit of Beast's.
  const bool lacks_more = error == http::error::need_more;
  if (error == http::error::header_limit ||
      (lacks_more && connection_.input().size() > kMaxHeadBytes)) {
    throw Refusal(431, "headers_too_large",
                  fmt::format("the URL and the headers are over {} bytes", kMaxHeadBytes));
  }
  if (!lacks_more) {
    throw Refusal(400, "invalid_http", fmt::format("this is not valid HTTP ({})", error.message()));
  }
  const Connection::Arrival arrival =
      Clock::now() < limit_ ? connection_.receive(limit_) : Connection::Arrival::kTimeout;
  if (arrival == Connection::Arrival::kEnd) {
    throw Refusal(400, "invalid_http", "the request is cut off");
  }
  if (arrival == Connection::Arrival::kTimeout) {
    throw Refusal(408, "timeout", "the request took too long to arrive (--timeout)");
  }
}

void Exchange::read_head() {
  // Some clients end a body with a line break that they do not count.
  if (connection_.input().starts_with("\r\n")) connection_.consume(2);
  while (!parser_->is_header_done()) parse_some();
  method_ = view_of(parser_->get().method_string());
  std::string_view target = view_of(parser_->get().target());
  if (constexpr std::string_view kScheme = "http://"; target.starts_with(kScheme)) {
    const size_t slash = target.find('/', kScheme.size());
    target = slash == std::string_view::npos ? "/" : target.substr(slash);
  }
  const size_t question = target.find('?');
  path_ = percent_decoded(target.substr(0, question), false);
  if (question != std::string_view::npos) query_ = target.substr(question + 1);

  const std::string coding = in_lower_case(header("Transfer-Encoding"));
  if (!coding.empty() && coding != "chunked") {
    parser_->has_failed = true;  // since it is not known where the next request would start
    throw Refusal(501, "invalid_http", "of transfer encodings, only chunked is supported");
  }
}

std::string_view Exchange::header(std::string_view name) const {
  return view_of(parser_->get()[boost::beast::string_view(name.data(), name.size())]);
}

std::optional<uint64_t> Exchange::body_length() const {
  const auto length = parser_->content_length();
  return length ? std::optional(*length) : std::nullopt;
}

std::string Exchange::read_body(uint64_t max_bytes, const char* flag) {
  max_body_ = max_bytes;
  max_body_flag_ = flag;
  if (body_length().value_or(0) > max_bytes) throw too_large(max_bytes, flag);
  const std::string coding = in_lower_case(header("Content-Encoding"));
  if (!coding.empty() && coding != "identity") {
    throw Refusal(415, "invalid_http", "a compressed body is not supported");
  }
  parser_->body_limit(max_bytes);
  if (!parser_->is_done() && parser_->get().version() >= kVersion11 &&
      in_lower_case(header("Expect")) == "100-continue") {
    connection_.send("HTTP/1.1 100 Continue\r\n\r\n");
  }
  // Chunks of one byte take six, and the parser keeps what else their lines hold.
  const uint64_t most_in_all = parser_->bytes + 6 * max_bytes + kMaxHeadBytes;
  while (!parser_->is_done()) {
    parse_some();
    if (parser_->bytes > most_in_all) throw too_large(max_bytes, flag);
  }
  connection_.begin_work();
  return std::move(parser_->get().body());
}

void Exchange::add_header(std::string_view name, std::string_view value) {
  headers_ += fmt::format("{}: {}\r\n", name, value);
}

// Without the line that ends it.
std::string Exchange::head_of_reply(int status, std::string_view content_type) {
  status_ = status;
  keeps_alive_ = parser_->is_done() && !parser_->has_failed && parser_->keep_alive() &&
                 parser_->get().version() >= kVersion11 && !connection_.is_last_request();
  add_header("Date", date_now());
  add_header("Server", "linnet");
  add_header("Cache-Control", "no-store");
  add_header("X-Content-Type-Options", "nosniff");
  if (!content_type.empty()) add_header("Content-Type", content_type);
  if (!keeps_alive_) add_header("Connection", "close");
  const std::string_view reason = view_of(http::obsolete_reason(http::int_to_status(status)));
  return fmt::format("HTTP/1.1 {} {}\r\n{}", status, reason, headers_);
}

void Exchange::reply(int status, std::string_view content_type, std::string_view body) {
  constexpr size_t kBytesWithHead = 16 << 10;
  if (status != 204) add_header("Content-Length", std::to_string(body.size()));
  if (method_ == "HEAD") body = {};
  const std::string_view start = body.substr(0, kBytesWithHead);
  connection_.send(head_of_reply(status, content_type).append("\r\n").append(start));
  connection_.send(body.substr(start.size()));
  is_complete_ = true;
}

void Exchange::begin_stream(std::string_view content_type) {
  is_chunked_ = parser_->get().version() >= kVersion11;
  if (is_chunked_) add_header("Transfer-Encoding", "chunked");
  add_header("X-Accel-Buffering", "no");  // or nginx would hold the reply back
  unsent_ = head_of_reply(200, content_type) + "\r\n";
}

void Exchange::write(std::string_view bytes) {
  if (bytes.empty()) return;
  unsent_ += is_chunked_ ? fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes) : std::string(bytes);
  connection_.send(std::exchange(unsent_, {}));
}

// A chunked reply shows it by lacking its last chunk, and what was sent can still arrive.
void Exchange::abandon() {
  if (!is_chunked_) connection_.reset();
}

void Exchange::end_stream() {
  connection_.send(unsent_ + (is_chunked_ ? "0\r\n\r\n" : ""));
  is_complete_ = true;
}

}  // namespace linnet::server
