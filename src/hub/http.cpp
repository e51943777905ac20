#include "hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <cctype>
#include <exception>
#include <memory>

#include "base/interrupt.h"
#include "base/shared_library.h"
#include "hub/settings.h"

namespace linnet {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMaxHeaders = 256;
constexpr long kLongestConnectSeconds = 30;  // however long the wait for an answer may be

struct Curl {
  SharedLibrary library{{"libcurl.so.4", "libcurl-gnutls.so.4", "libcurl.4.dylib", "libcurl.dll",
                         "libcurl-4.dll", "libcurl-x64.dll"},
                        "libcurl4"};
  decltype(&curl_easy_init) create = library.find<decltype(curl_easy_init)>("curl_easy_init");
  decltype(&curl_easy_cleanup) destroy = library.find<void(CURL*)>("curl_easy_cleanup");
  decltype(&curl_easy_setopt) set = library.find<decltype(curl_easy_setopt)>("curl_easy_setopt");
  decltype(&curl_easy_getinfo) get = library.find<decltype(curl_easy_getinfo)>("curl_easy_getinfo");
  decltype(&curl_easy_perform) perform = library.find<CURLcode(CURL*)>("curl_easy_perform");
  decltype(&curl_easy_strerror) explain = library.find<const char*(CURLcode)>("curl_easy_strerror");

  Curl() { library.find<decltype(curl_global_init)>("curl_global_init")(CURL_GLOBAL_DEFAULT); }
};

const Curl& curl() {
  static const Curl functions;
  return functions;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

// What libcurl's callbacks share. No exception may pass through libcurl, so one waits in `error`.
struct Transfer {
  const HttpRequest& request;
  CURL* handle = nullptr;
  HttpResponse response;
  Clock::time_point last_heard = Clock::now();
  std::exception_ptr error;

  void read_status() {
    long status = 0;
    curl().get(handle, CURLINFO_RESPONSE_CODE, &status);
    response.status = static_cast<int>(status);
  }
};

size_t on_header(const char* data, size_t /*one*/, size_t size, Transfer* transfer) {
  transfer->last_heard = Clock::now();
  auto& headers = transfer->response.headers;
  std::string_view line(data, size);
  if (line.starts_with("HTTP/")) headers.clear();  // what came before was a proxy's
  line = line.substr(0, line.find_last_not_of(" \t\r\n") + 1);
  const size_t colon = line.find(':');
  if (colon != std::string_view::npos && headers.size() < kMaxHeaders) {
    const size_t value = std::min(line.find_first_not_of(" \t", colon + 1), line.size());
    headers[lower_case(line.substr(0, colon))] = line.substr(value);
  }
  return size;
}

size_t on_body(const char* data, size_t /*one*/, size_t size, Transfer* transfer) {
  transfer->read_status();
  if (transfer->response.status / 100 != 2) {
    // An error page does not count as an answer, so an endless one times out.
    return size;
  }
  try {
    transfer->request.on_body(transfer->response, {data, size});
  } catch (...) {
    transfer->error = std::current_exception();
    return 0;
  }
  transfer->last_heard = Clock::now();
  return size;
}

// libcurl calls this at least once a second. Anything but 0 ends the transfer.
int on_tick(Transfer* transfer, curl_off_t /*total*/, curl_off_t /*received*/,
            curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  if (is_interrupted()) {
    transfer->error = std::make_exception_ptr(Interrupted());
    return 1;
  }
  return Clock::now() - transfer->last_heard > transfer->request.timeout ? 1 : 0;
}

// libcurl reads the other proxy variables itself, and leaves the certificate ones to its caller.
void apply_environment(CURL* handle, const std::string& url) {
  const std::string proxy = environment("HTTP_PROXY");
  if (url.starts_with("http://") && !proxy.empty() && environment("http_proxy").empty()) {
    curl().set(handle, CURLOPT_PROXY, proxy.c_str());
  }
  for (const char* name : {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}) {
    if (const std::string bundle = environment(name); !bundle.empty()) {
      curl().set(handle, CURLOPT_CAINFO, bundle.c_str());
      break;
    }
  }
  if (const std::string folder = environment("SSL_CERT_DIR"); !folder.empty()) {
    curl().set(handle, CURLOPT_CAPATH, folder.c_str());
  }
}

[[noreturn]] void report(CURLcode code, const Transfer& transfer) {
  const std::string origin = origin_of(transfer.request.url);
  std::string cause = curl().explain(code);
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    fail(ErrorCode::kIo,
         "the certificate of {} cannot be verified; set SSL_CERT_FILE to a file of the "
         "authorities that you trust",
         origin);
  }
  if (code == CURLE_ABORTED_BY_CALLBACK) {
    cause = fmt::format("no answer for {:g} s",
                        std::chrono::duration<double>(transfer.request.timeout).count());
  }
  long request_bytes = 0;
  curl().get(transfer.handle, CURLINFO_REQUEST_SIZE, &request_bytes);
  if (request_bytes == 0) {
    throw NetworkError(
        NetworkError::Kind::kUnreachable,
        fmt::format("{} cannot be reached ({}); check the network and any proxy", origin, cause));
  }
  throw NetworkError(NetworkError::Kind::kInterrupted,
                     fmt::format("the connection to {} failed ({}); try again", origin, cause));
}

}  // namespace

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : "";
}

HttpResponse send_request(const HttpRequest& request) {
  if (!request.url.starts_with("http://") && !request.url.starts_with("https://")) {
    fail(ErrorCode::kIo, "'{}' is not an http:// or https:// address; check HF_ENDPOINT",
         origin_of(request.url));
  }
  const std::unique_ptr<CURL, void (*)(CURL*)> owner(curl().create(), curl().destroy);
  CURL* handle = owner.get();
  if (handle == nullptr) fail(ErrorCode::kRuntime, "libcurl cannot start; reinstall it");

  std::vector<std::string> lines = request.headers;
  std::vector<curl_slist> headers(lines.size());
  for (size_t i = 0; i < lines.size(); ++i) {
    headers[i] = {lines[i].data(), i + 1 < lines.size() ? &headers[i + 1] : nullptr};
  }

  Transfer transfer{request, handle};
  curl().set(handle, CURLOPT_URL, request.url.c_str());
  curl().set(handle, CURLOPT_USERAGENT, "linnet/" LINNET_VERSION);
  curl().set(handle, CURLOPT_HTTPHEADER, headers.empty() ? nullptr : headers.data());
  curl().set(handle, CURLOPT_NOBODY, request.on_body ? 0L : 1L);
  curl().set(handle, CURLOPT_NOSIGNAL, 1L);
  curl().set(handle, CURLOPT_CONNECTTIMEOUT, kLongestConnectSeconds);
  curl().set(handle, CURLOPT_HEADERFUNCTION, on_header);
  curl().set(handle, CURLOPT_HEADERDATA, &transfer);
  curl().set(handle, CURLOPT_WRITEFUNCTION, on_body);
  curl().set(handle, CURLOPT_WRITEDATA, &transfer);
  curl().set(handle, CURLOPT_XFERINFOFUNCTION, on_tick);
  curl().set(handle, CURLOPT_XFERINFODATA, &transfer);
  curl().set(handle, CURLOPT_NOPROGRESS, 0L);
  apply_environment(handle, request.url);

  const CURLcode code = curl().perform(handle);
  if (transfer.error) std::rethrow_exception(transfer.error);
  if (code != CURLE_OK) report(code, transfer);
  transfer.read_status();
  if (transfer.response.status / 100 == 3) {
    const char* location = nullptr;
    curl().get(handle, CURLINFO_REDIRECT_URL, &location);
    if (location != nullptr) transfer.response.redirect = location;
  }
  return std::move(transfer.response);
}

std::string origin_of(std::string_view url) {
  const size_t separator = url.find("://");
  const size_t start = separator == std::string_view::npos ? 0 : separator + 3;
  std::string_view host = url.substr(start, url.find_first_of("/?#", start) - start);
  host.remove_prefix(host.rfind('@') + 1);
  return lower_case(url.substr(0, start)) + lower_case(host);
}

std::string percent_encode(std::string_view path) {
  constexpr std::string_view kPlain = "-._~/";
  std::string encoded;
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    if ((byte < 0x80 && std::isalnum(byte) != 0) || kPlain.find(c) != std::string_view::npos) {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", byte);
    }
  }
  return encoded;
}

}  // namespace linnet
