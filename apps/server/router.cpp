// Who may ask what over HTTP, and which route answers.
#include <algorithm>
#include <cstdio>
#include <span>

#include "base/json.h"
#include "page_files.h"
#include "server/http.h"
#include "server/protocols.h"
#include "server/refusal.h"
#include "server/routes.h"
#include "server/service.h"

namespace linnet::server {
namespace {

constexpr std::string_view kNoRoute = "other";

void health(Exchange& exchange, Service& /*service*/) {
  exchange.reply(200, kJsonType, R"({"status": "ok"})");
}

void metrics(Exchange& exchange, Service& service) {
  exchange.reply(200, "text/plain; version=0.0.4; charset=utf-8",
                 service.metrics.text(service.admission.load()));
}

void page(Exchange& exchange, Service& /*service*/) {
  exchange.add_header("Content-Security-Policy",
                      "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; "
                      "connect-src 'self'; base-uri 'none'; form-action 'none'; "
                      "frame-ancestors 'none'");
  exchange.reply(200, "text/html; charset=utf-8", kPageHtml);
}

void script(Exchange& exchange, Service& /*service*/) {
  exchange.reply(200, "text/javascript; charset=utf-8", kPageScript);
}

void style(Exchange& exchange, Service& /*service*/) {
  exchange.reply(200, "text/css; charset=utf-8", kPageStyle);
}

const std::vector<Route>& routes() {
  static const std::vector<Route> all = [] {
    std::vector<Route> list;
    for (const auto some : {openai_routes, song_routes, completion_routes, embedding_routes,
                            transcription_routes, piper_routes}) {
      std::ranges::copy(some(), std::back_inserter(list));
    }
    list.insert(list.end(), {{"GET", "/health", health, false},
                             {"GET", "/metrics", metrics},
                             {"GET", "/", page, false},
                             {"GET", "/page.js", script, false},
                             {"GET", "/page.css", style, false}});
    return list;
  }();
  return all;
}

const Route& find_route(Exchange& exchange) {
  const std::string& path = exchange.path();
  const std::string method = exchange.method() == "HEAD" ? "GET" : exchange.method();
  std::string allowed;
  for (const Route& route : routes()) {
    const bool matches = route.path.ends_with('*')
                             ? path.starts_with(route.path.substr(0, route.path.size() - 1))
                             : path == route.path;
    if (!matches || (route.takes != nullptr && !route.takes(exchange))) continue;
    if (route.method == method) return route;
    allowed += fmt::format("{}{}", allowed.empty() ? "" : ", ", route.method);
  }
  if (allowed.empty()) throw Refusal(404, "not_found", "there is no route " + excerpt(path));
  exchange.add_header("Allow", allowed);
  throw Refusal(405, "method_not_allowed", fmt::format("{} takes only {}", excerpt(path), allowed));
}

bool is_listed(std::string_view value, std::span<const std::string> list) {
  return std::ranges::any_of(list, [&](const std::string& entry) {
    return entry == "*" || in_lower_case(entry) == value;
  });
}

// A web site can point a name of its own at 127.0.0.1, and then its pages count as the server's.
// It cannot do so with an address, or with a name that nobody can register.
void check_host(const Exchange& exchange, const Settings& settings) {
  const std::string host = in_lower_case(exchange.header("Host"));
  const std::string name = host.substr(0, host.find(':'));
  const bool is_address =
      host.starts_with('[') || name.find_first_not_of("0123456789.") == std::string::npos;
  const bool is_private = name.find('.') == std::string::npos || name.ends_with(".localhost") ||
                          name.ends_with(".internal");
  if (is_address || is_private || is_listed(name, settings.allowed_hosts)) return;
  throw Refusal(403, "host_not_allowed",
                fmt::format("this server answers to {} only with --allow-host", excerpt(name)));
}

// Of the page that the request comes from, if the browser tells.
std::string referring_origin(const Exchange& exchange) {
  const std::string url = in_lower_case(exchange.header("Referer"));
  const size_t slashes = url.find("//");
  return slashes == std::string::npos ? "" : url.substr(0, url.find('/', slashes + 2));
}

// Any page in the user's browser can send requests here, even if it cannot read the replies.
void check_origin(Exchange& exchange, const Settings& settings) {
  const std::string origin = in_lower_case(exchange.header("Origin"));
  const std::string_view site = exchange.header("Sec-Fetch-Site");
  if (!settings.allowed_origins.empty()) exchange.add_header("Vary", "Origin");
  if (origin.empty()) {
    // An <audio> element names no origin. A link that the user follows is harmless.
    const bool is_foreign = site == "cross-site" || site == "same-site";
    if (!is_foreign || exchange.header("Sec-Fetch-Dest") == "document") return;
    if (is_listed(referring_origin(exchange), settings.allowed_origins)) return;
  } else if (is_listed(origin, settings.allowed_origins)) {
    exchange.add_header("Access-Control-Allow-Origin", exchange.header("Origin"));
    exchange.add_header("Access-Control-Expose-Headers", "Retry-After");
    return;
  } else if (site == "same-origin" ||
             origin.ends_with("://" + in_lower_case(exchange.header("Host")))) {
    return;
  }
  throw Refusal(403, "origin_not_allowed",
                fmt::format("pages from {} may use this server only with --allow-origin",
                            origin.empty() ? "elsewhere" : excerpt(origin)));
}

// Its time depends on the length of the guess alone.
bool is_the_key(std::string_view guess, std::string_view key) {
  volatile size_t difference = guess.size() ^ key.size();
  for (size_t at = 0; at < guess.size(); ++at) {
    difference = difference | static_cast<unsigned char>(guess[at] ^ key[at % key.size()]);
  }
  return difference == 0;
}

void check_key(Exchange& exchange, const std::string& key) {
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view given = exchange.header("Authorization");
  if (in_lower_case(given).starts_with(kScheme) && is_the_key(given.substr(kScheme.size()), key)) {
    return;
  }
  exchange.add_header("WWW-Authenticate", "Bearer");
  throw Refusal(401, "invalid_api_key",
                given.empty() ? "this server needs its API key, as Authorization: Bearer KEY"
                              : "that is not this server's API key");
}

void answer_preflight(Exchange& exchange) {
  const std::string_view headers = exchange.header("Access-Control-Request-Headers");
  exchange.add_header("Access-Control-Allow-Methods", "GET, POST");
  if (!headers.empty()) exchange.add_header("Access-Control-Allow-Headers", headers);
  exchange.add_header("Access-Control-Max-Age", "600");
  exchange.reply(204, {}, {});
}

// In OpenAI's shape, on every route.
void refuse(Exchange& exchange, const Refusal& refusal) {
  const char* type = refusal.status == 429   ? "rate_limit_error"
                     : refusal.status >= 500 ? "server_error"
                                             : "invalid_request_error";
  const Json error = Json::object({{"message", refusal.message},
                                   {"type", type},
                                   {"param", refusal.param.empty() ? Json() : refusal.param},
                                   {"code", refusal.code}});
  if (refusal.status == 429 || refusal.status == 503) exchange.add_header("Retry-After", "1");
  exchange.reply(refusal.status, kJsonType, Json::object({{"error", error}}).text());
}

// `label` becomes the route's, once that is known.
void answer(Exchange& exchange, Service& service, bool is_on_loopback, std::string_view& label) {
  const Settings& settings = service.settings;
  exchange.read_head();
  if (is_on_loopback && settings.api_key.empty()) check_host(exchange, settings);
  check_origin(exchange, settings);
  if (exchange.method() == "OPTIONS") return answer_preflight(exchange);
  const Route& route = find_route(exchange);
  label = route.path;
  if (route.needs_key && !settings.api_key.empty()) check_key(exchange, settings.api_key);
  if (exchange.connection().is_surplus() && route.answer != health && route.answer != metrics) {
    throw Refusal(429, "overloaded", "the server has too many connections; try again in a moment");
  }
  route.answer(exchange, service);
}

// Whether the connection can take another request.
bool serve_request(Connection& connection, Service& service, bool is_on_loopback) {
  const Clock::time_point start = Clock::now();
  Exchange exchange(connection);
  std::string_view label = kNoRoute;
  int status = 0;
  try {
    try {
      answer(exchange, service, is_on_loopback, label);
      status = exchange.status();
    } catch (const ClientGone&) {
      throw;
    } catch (...) {
      const Refusal refusal = current_refusal();
      status = refusal.status;
      if (!exchange.has_begun()) refuse(exchange, refusal);
    }
  } catch (const ClientGone&) {
    status = ClientGone::kStatus;
  }
  record_request(service, label, status, start);
  if (!exchange.is_complete()) exchange.abandon();
  return exchange.keeps_alive();
}

}  // namespace

std::set<std::string> route_names() {
  std::set<std::string> names;
  for (const Route& route : routes()) names.insert(fmt::format("{} {}", route.method, route.path));
  return names;
}

void record_request(Service& service, std::string_view route, int status, Clock::time_point start) {
  service.metrics.count_request(route, status);
  if (!service.settings.logs_requests) return;
  const std::chrono::duration<double, std::milli> time = Clock::now() - start;
  std::fputs(fmt::format("linnet: {} {} in {:.0f} ms\n", route, status, time.count()).c_str(),
             stderr);
}

void serve_http(Connection& connection, Service& service, bool is_on_loopback) {
  while (connection.await_request(Clock::now() + connection.timeout())) {
    if (!serve_request(connection, service, is_on_loopback)) return connection.finish();
  }
}

}  // namespace linnet::server
