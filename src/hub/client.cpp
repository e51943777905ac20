#include "hub/client.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <thread>
#include <utility>

#include "hub/documents.h"
#include "hub/names.h"

namespace linnet {
namespace {

constexpr int kMaxAttempts = 5;
constexpr int kMaxRedirects = 10;
constexpr std::chrono::milliseconds kFirstPause{250};  // doubles after each failure
constexpr uint64_t kLongestPauseSeconds = 60;
constexpr size_t kMaxListingBytes = size_t{64} << 20;

std::optional<uint64_t> leading_number(std::string_view text) {
  uint64_t number = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), number);
  return result.ec == std::errc() ? std::optional(number) : std::nullopt;
}

std::string unquoted(std::string etag) {
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

// Where in the file the body starts. A server may ignore our range and send everything.
uint64_t body_start(const HttpResponse& response, uint64_t wanted) {
  constexpr int kPartialContent = 206;
  constexpr std::string_view kUnit = "bytes ";
  if (response.status != kPartialContent) return 0;
  const std::string range = response.header("content-range");
  const auto start =
      range.starts_with(kUnit) ? leading_number(range.substr(kUnit.size())) : std::nullopt;
  if (!start || *start > wanted) {
    fail(ErrorCode::kIo, "the server sent the wrong part of the file; try again later");
  }
  return *start;
}

}  // namespace

HubClient::HubClient(HubSettings settings, std::string repository)
    : settings_(std::move(settings)), repository_(std::move(repository)) {
  if (settings_.offline) {
    fail(ErrorCode::kIo, "offline mode is on; unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE");
  }
  token_ = hub_token();
}

Listing HubClient::list() {
  std::string body;
  HttpRequest request{.url = settings_.endpoint + "/api/models/" + repository_ + "/revision/main",
                      .timeout = settings_.metadata_timeout};
  request.on_body = [&](const HttpResponse& /*response*/, std::string_view bytes) {
    body += bytes;
    if (body.size() > kMaxListingBytes) fail(ErrorCode::kIo, "its list of files is over 64 MiB");
  };
  retry([&] {
    body.clear();
    follow(request);
  });
  return parse_listing(body);
}

RemoteFile HubClient::describe(const std::string& revision, const std::string& path) {
  std::string commit;
  std::string etag;
  std::string size;
  // The hub describes a large file in its redirect; the store behind that has etags of its own.
  const auto note = [&](const HttpResponse& response) {
    const bool last = response.status / 100 == 2;
    if (commit.empty()) commit = response.header("x-repo-commit");
    if (etag.empty()) etag = response.header("x-linked-etag");
    if (size.empty()) size = response.header("x-linked-size");
    if (last && etag.empty()) etag = response.header("etag");
    if (last && size.empty()) size = response.header("content-length");
    return !commit.empty() && !etag.empty() && !size.empty();
  };
  retry([&] {
    commit = etag = size = "";
    follow({.url = url_of(revision, path), .timeout = settings_.metadata_timeout}, note);
  });
  etag = unquoted(etag);
  const auto bytes = leading_number(size);
  if (!is_commit(commit) || !is_etag(etag) || !bytes) {
    fail(ErrorCode::kIo,
         "{} did not answer as a hub does, with a commit, an etag and a size; check HF_ENDPOINT "
         "and any proxy or sign-in page",
         origin_of(settings_.endpoint));
  }
  return {path, is_commit(revision) ? revision : commit, etag, *bytes};
}

void HubClient::read(const RemoteFile& file, uint64_t offset,
                     const std::function<void(std::string_view)>& write) {
  retry([&] {
    if (offset == file.size) return;
    // Starting from the hub each time renews the store's short-lived address.
    HttpRequest request{.url = url_of(file.commit, file.path),
                        .timeout = settings_.download_timeout};
    if (offset > 0) request.headers.push_back(fmt::format("Range: bytes={}-", offset));
    std::optional<uint64_t> repeated;  // bytes at the start of the body that we already have
    request.on_body = [&](const HttpResponse& response, std::string_view bytes) {
      if (!repeated) repeated = offset - body_start(response, offset);
      const size_t skipped = std::min<uint64_t>(*repeated, bytes.size());
      *repeated -= skipped;
      bytes.remove_prefix(skipped);
      if (bytes.size() > file.size - offset) {
        fail(ErrorCode::kIo, "the server sent more than the {} bytes it announced; try again later",
             file.size);
      }
      write(bytes);
      offset += bytes.size();
      if (!bytes.empty()) failures_ = 0;
    };
    follow(request);
    if (offset < file.size) {
      throw NetworkError(
          NetworkError::Kind::kInterrupted,
          fmt::format("the server sent only {} of {} bytes; try again later", offset, file.size));
    }
  });
}

HttpResponse HubClient::follow(HttpRequest request,
                               const std::function<bool(const HttpResponse&)>& settles) {
  const std::vector<std::string> headers = request.headers;
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    request.headers = headers;
    if (!token_.empty() && origin_of(request.url) == origin_of(settings_.endpoint)) {
      request.headers.push_back("Authorization: Bearer " + token_);
    }
    HttpResponse response = send_request(request);
    answered_ = true;
    if (response.status / 100 != 2 && response.redirect.empty()) refuse(response, request.url);
    if ((settles && settles(response)) || response.redirect.empty()) return response;
    if (request.url.starts_with("https://") && !response.redirect.starts_with("https://")) {
      fail(ErrorCode::kIo, "{} redirects to {}, which is not encrypted; check HF_ENDPOINT",
           origin_of(request.url), origin_of(response.redirect));
    }
    request.url = response.redirect;
  }
  fail(ErrorCode::kIo, "{} redirects endlessly; check HF_ENDPOINT and any proxy",
       origin_of(settings_.endpoint));
}

void HubClient::retry(const std::function<void()>& attempt) {
  failures_ = 0;
  while (true) {
    try {
      attempt();
      return;
    } catch (const NetworkError& error) {
      // Someone with no network at all should hear so at once.
      const bool no_network = !answered_ && error.kind() == NetworkError::Kind::kUnreachable;
      if (no_network || ++failures_ == kMaxAttempts) throw;
      std::this_thread::sleep_for(std::max<std::chrono::milliseconds>(
          kFirstPause * (1 << (failures_ - 1)), error.retry_after()));
    }
  }
}

void HubClient::refuse(const HttpResponse& response, const std::string& url) const {
  const int status = response.status;
  const std::string answer = fmt::format("{} answered HTTP {}", origin_of(url), status);
  if (status == 408 || status == 429 || status / 100 == 5) {
    const uint64_t pause = leading_number(response.header("retry-after")).value_or(0);
    const std::string message = answer + "; try again later";
    if (pause > kLongestPauseSeconds) throw Error(ErrorCode::kIo, message);
    throw NetworkError(NetworkError::Kind::kInterrupted, message, std::chrono::seconds(pause));
  }
  // The hub answers 401 for a repository that does not exist, so as not to reveal private ones.
  if (status == 401 || status == 403) {
    fail(ErrorCode::kIo, "{}; check the name, and if it is private or gated, {}", answer,
         token_.empty() ? "set HF_TOKEN" : "that your token gives access");
  }
  if (status == 404) fail(ErrorCode::kIo, "{} (not found); check the name", answer);
  fail(ErrorCode::kIo, "{}; check HF_ENDPOINT and any proxy", answer);
}

std::string HubClient::url_of(const std::string& revision, const std::string& path) const {
  return fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, repository_, revision,
                     percent_encode(path));
}

}  // namespace linnet
