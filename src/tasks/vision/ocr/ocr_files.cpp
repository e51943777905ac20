#include "tasks/vision/ocr/ocr_files.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/log.h"
#include "hub/names.h"
#include "hub/repository.h"
#include "tasks/common/alphabet.h"

namespace linnet::vision {
namespace {

namespace fs = std::filesystem;

using Paths = std::vector<std::string>;

constexpr int kFolderDepth = 3;

std::string lowered(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

// As a word, or as "detect" or "recog" at the start of one: "direction" and "receipts" hold no
// "rec".
bool names(const std::string& path, std::string_view role) {
  const std::string text = lowered(path);
  const auto is_letter = [&](size_t at) {
    return at < text.size() && text[at] >= 'a' && text[at] <= 'z';
  };
  for (size_t at = text.find(role); at != std::string::npos; at = text.find(role, at + 1)) {
    const std::string_view rest = std::string_view(text).substr(at);
    const bool ends = !is_letter(at + role.size()) ||
                      rest.substr(role.size()).starts_with("model") || rest.starts_with("detect") ||
                      rest.starts_with("recog");
    if (!is_letter(at - 1) && ends) return true;
  }
  return false;
}

// A packed file, a small model, the newest version, and then the plainest name.
auto merit_of(const std::string& path) {
  const std::string text = lowered(path);
  const size_t version = text.rfind("ocrv");
  return std::tuple(text.ends_with(".lef"), !names(text, "server"),
                    version != std::string::npos ? text.substr(version, 5) : "", -std::ssize(text));
}

Paths with_role(Paths paths, std::string_view role) {
  std::erase_if(paths, [](const std::string& path) {
    return !path.ends_with(".onnx") && !path.ends_with(".lef");
  });
  Paths by_name = paths;
  std::erase_if(by_name, [&](const std::string& path) {
    return !names(fs::path(path).filename().string(), role);
  });
  std::erase_if(paths, [&](const std::string& path) { return !names(path, role); });
  return by_name.empty() ? paths : by_name;
}

std::string choose(const Paths& all, std::string_view role, const std::string& place) {
  const Paths paths = with_role(all, role);
  if (paths.empty()) {
    fail(ErrorCode::kInvalidArgument,
         "{} holds no ONNX or LEF file with '{}' in its name; name that model with --ocr-{}", place,
         role, role);
  }
  const std::string& best = *std::ranges::max_element(paths, {}, merit_of);
  if (paths.size() > 1) {
    warn(fmt::format("using {}, one of {} such models in {}; --ocr-{} names another", best,
                     paths.size(), place, role));
  }
  return best;
}

// The only one in the recogniser's folder, or else the only one of all.
std::optional<std::string> dictionary_among(Paths paths, const fs::path& recognizer) {
  std::erase_if(paths, [](const fs::path& path) {
    return !is_named_as_dictionary(path.filename().string());
  });
  if (paths.size() > 1) {
    std::erase_if(paths, [&](const fs::path& path) {
      return path.parent_path() != recognizer.parent_path();
    });
  }
  return paths.size() == 1 ? std::optional(paths[0]) : std::nullopt;
}

Paths files_below(const fs::path& folder) {
  Paths paths;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                         error);
  for (; !error && entry != fs::end(entry); entry.increment(error)) {
    if (entry.depth() >= kFolderDepth) entry.disable_recursion_pending();
    paths.push_back(entry->path().lexically_relative(folder).generic_string());
  }
  std::ranges::sort(paths);
  return paths;
}

// What is cached makes no request.
Paths files_in(Repository& repository, const std::string& folder, const OcrFiles& given) {
  for (const std::string& commit : repository.cache().commits()) {
    Paths paths = files_below(repository.cache().snapshot(commit) / folder);
    if ((given.detector || !with_role(paths, "det").empty()) &&
        (given.recognizer || !with_role(paths, "rec").empty())) {
      return paths;
    }
  }
  Paths paths;
  for (const std::string& path : repository.list()) {
    if (path.starts_with(folder)) paths.push_back(path.substr(folder.size()));
  }
  return paths;
}

}  // namespace

void OcrFiles::complete_from(const std::string& place) {
  if (detector && recognizer) return;
  const std::string name = place.substr(0, place.find(':'));
  std::error_code absent;
  Paths paths;
  std::string prefix;
  std::string folder;  // within a repository
  std::optional<Repository> repository;
  if (fs::is_directory(place, absent)) {
    paths = files_below(place);
    prefix = (fs::path(place) / "").generic_string();
  } else {
    folder = place.substr(std::min(name.size() + 1, place.size()));
    if (folder.ends_with('/')) folder.pop_back();
    if (!is_repository_name(name) || fs::exists(fs::path(name).parent_path(), absent) ||
        (!folder.empty() && !is_repository_path(folder))) {
      fail(ErrorCode::kIo, "{} is neither a folder of OCR models nor a repository on the hub",
           place);
    }
    if (!folder.empty()) folder += '/';
    repository.emplace(HubSettings::from_environment(), name);
    paths = files_in(*repository, folder, *this);
    prefix = name + ':' + folder;
  }
  if (!detector) detector = prefix + choose(paths, "det", place);
  if (recognizer) return;
  const std::string chosen = choose(paths, "rec", place);
  recognizer = prefix + chosen;

  const std::optional<std::string> dictionary = dictionary_among(paths, chosen);
  if (!dictionary) return;
  if (!repository) {
    spare_alphabet = prefix + *dictionary;
    return;
  }
  // Even beside another alphabet, since a later run sees only what is cached.
  const std::string path = folder + *dictionary;
  const std::optional<fs::path> cached = repository->find({path});
  spare_alphabet = ((cached ? *cached : repository->update({path})) / path).string();
}

}  // namespace linnet::vision
