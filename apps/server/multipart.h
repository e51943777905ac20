// A body in multipart/form-data, as RFC 7578 and RFC 2046 describe it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace linnet::server {

struct FormPart {
  std::string name;
  std::string_view content;  // within the body
};

// Both throw a Refusal.
std::string multipart_boundary(std::string_view content_type);
std::vector<FormPart> parse_multipart(std::string_view body, const std::string& boundary);

}  // namespace linnet::server
