#include "server/multipart.h"

#include <algorithm>
#include <optional>

#include "server/http.h"
#include "server/refusal.h"

namespace linnet::server {
namespace {

constexpr size_t kMaxBoundaryBytes = 200;  // the standard says 70, which some clients pass
constexpr size_t kMaxHeaderBytes = 8 << 10;
constexpr size_t kMaxParts = 100;
constexpr std::string_view kLineEnd = "\r\n";

[[noreturn]] void refuse(std::string_view cause) {
  throw Refusal(400, "invalid_form", fmt::format("the multipart form {}", cause));
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

// Removes and gives what comes before the next semicolon that is not in quotes.
std::string_view take_item(std::string_view& header) {
  size_t end = 0;
  for (bool is_quoted = false; end < header.size() && (is_quoted || header[end] != ';'); ++end) {
    if (header[end] == '"') is_quoted = !is_quoted;
    if (header[end] == '\\' && is_quoted) ++end;
  }
  const std::string_view item = header.substr(0, end);
  header.remove_prefix(std::min(end + 1, header.size()));
  return trimmed(item);
}

// From a header's value, such as: form-data; name="file"; filename="a.wav"
std::optional<std::string> parameter(std::string_view header, std::string_view name) {
  while (!header.empty()) {
    const std::string_view item = take_item(header);
    const size_t equals = item.find('=');
    if (equals == std::string_view::npos) continue;
    if (in_lower_case(trimmed(item.substr(0, equals))) != name) continue;
    const std::string_view value = trimmed(item.substr(equals + 1));
    const bool is_quoted = value.size() >= 2 && value.starts_with('"') && value.ends_with('"');
    return std::string(is_quoted ? value.substr(1, value.size() - 2) : value);
  }
  return std::nullopt;
}

// `part` starts with what is left of its boundary's line.
FormPart read_part(std::string_view part) {
  const size_t blank = part.substr(0, kMaxHeaderBytes).find("\r\n\r\n");
  if (blank == std::string_view::npos) refuse("has a part whose headers do not end");
  constexpr std::string_view kDisposition = "\r\ncontent-disposition:";
  std::string_view headers = part.substr(0, blank);
  const size_t start = in_lower_case(headers).find(kDisposition);
  headers.remove_prefix(start == std::string::npos ? headers.size() : start + kDisposition.size());
  const std::optional<std::string> name =
      parameter(headers.substr(0, headers.find(kLineEnd)), "name");
  if (!name) refuse("has a part with no name");
  return {*name, part.substr(blank + 2 * kLineEnd.size())};
}

}  // namespace

std::string multipart_boundary(std::string_view content_type) {
  if (in_lower_case(take_item(content_type)) != "multipart/form-data") {
    throw Refusal(415, "invalid_http", "this route takes multipart/form-data, as curl -F sends it");
  }
  std::string boundary = parameter(content_type, "boundary").value_or("");
  if (boundary.empty() || boundary.size() > kMaxBoundaryBytes) {
    refuse(fmt::format("needs a boundary of 1 to {} characters", kMaxBoundaryBytes));
  }
  return boundary;
}

std::vector<FormPart> parse_multipart(std::string_view body, const std::string& boundary) {
  const std::string delimiter = "\r\n--" + boundary;
  // Removes and gives what comes before the next delimiter.
  const auto take = [&] {
    const size_t end = body.find(delimiter);
    if (end == std::string_view::npos) refuse("is cut off, or lacks its boundary");
    const std::string_view before = body.substr(0, end);
    body.remove_prefix(end + delimiter.size());
    return before;
  };
  const std::string_view first = std::string_view(delimiter).substr(kLineEnd.size());
  if (body.starts_with(first)) {
    body.remove_prefix(first.size());
  } else {
    take();  // a preamble
  }
  std::vector<FormPart> parts;
  while (!body.starts_with("--")) {
    if (parts.size() == kMaxParts) refuse(fmt::format("may have at most {} parts", kMaxParts));
    parts.push_back(read_part(take()));
  }
  return parts;
}

}  // namespace linnet::server
