#include "hub/settings.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <initializer_list>

#include "base/error.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

constexpr double kDefaultTimeoutSeconds = 10;
constexpr double kLongestTimeoutSeconds = 24 * 60 * 60;

std::string first_set(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = environment(name); !value.empty()) return value;
  }
  return {};
}

bool is_true(const char* name) {
  std::string value = environment(name);
  for (char& letter : value) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

std::chrono::milliseconds timeout(const char* name) {
  double seconds = kDefaultTimeoutSeconds;
  if (const std::string value = environment(name); !value.empty()) {
    char* end = nullptr;
    seconds = std::strtod(value.c_str(), &end);
    if (*end != '\0' || !(seconds > 0)) {
      fail(ErrorCode::kInvalidArgument, "{} is '{}'; set it to a positive number of seconds", name,
           value);
    }
  }
  return std::chrono::ceil<std::chrono::milliseconds>(
      std::chrono::duration<double>(std::min(seconds, kLongestTimeoutSeconds)));
}

fs::path hugging_face_home() {
  if (const std::string home = environment("HF_HOME"); !home.empty()) return expand_home(home);
  return user_cache_folder() / "huggingface";
}

std::string trimmed(const std::string& text) {
  constexpr const char* kSpaces = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpaces);
  if (first == std::string::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpaces) + 1 - first);
}

}  // namespace

HubSettings HubSettings::from_environment() {
  HubSettings settings;
  const std::string cache = first_set({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"});
  settings.cache = cache.empty() ? hugging_face_home() / "hub" : expand_home(cache);
  settings.endpoint = trimmed(environment("HF_ENDPOINT"));
  while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
  if (settings.endpoint.empty()) settings.endpoint = "https://huggingface.co";
  settings.offline = is_true("HF_HUB_OFFLINE") || is_true("TRANSFORMERS_OFFLINE");
  settings.symlinks = !is_true("HF_HUB_DISABLE_SYMLINKS");
  settings.progress = !is_true("HF_HUB_DISABLE_PROGRESS_BARS");
  settings.metadata_timeout = timeout("HF_HUB_ETAG_TIMEOUT");
  settings.download_timeout = timeout("HF_HUB_DOWNLOAD_TIMEOUT");
  return settings;
}

std::string hub_token() {
  if (is_true("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return {};
  std::string token = first_set({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  std::string source = "HF_TOKEN";
  if (token.empty()) {
    const std::string named = environment("HF_TOKEN_PATH");
    source = (named.empty() ? hugging_face_home() / "token" : expand_home(named)).string();
    std::ifstream file(source);
    std::getline(file, token, '\0');
  }
  token = trimmed(token);
  // It goes into a header, where a line break would start another.
  if (!std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
    fail(ErrorCode::kInvalidArgument,
         "the access token in {} holds characters that no token has; copy it again", source);
  }
  return token;
}

}  // namespace linnet
