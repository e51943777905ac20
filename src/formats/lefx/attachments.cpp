#include "formats/lefx/attachments.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace linnet::lefx {
namespace {

namespace fs = std::filesystem;

constexpr ErrorCode kInvalid = ErrorCode::kInvalidArgument;

Attached as_given(const Request& request) {
  return {request.extension,
          checked_blend(request.blend.value_or(request.extension->manifest().blend))};
}

std::string joined(std::span<const std::string> names, std::string_view between) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : std::string(between)) + name;
  return text;
}

// Those that `is_wanted` chooses, and all that they need. It is told which are needed.
std::vector<Attached> chosen(const std::vector<Attached>& all,
                             const std::function<bool(const Attached&, bool)>& is_wanted) {
  std::vector<Attached> kept;
  std::set<std::string> needed;
  for (const Attached& attached : std::views::reverse(all)) {
    if (!is_wanted(attached, needed.contains(attached.extension->name()))) continue;
    kept.push_back(attached);
    for (const Dependency& dependency : attached.extension->manifest().dependencies) {
      needed.insert(dependency.name);
    }
  }
  std::ranges::reverse(kept);
  return kept;
}

std::set<fs::path> extension_files_in(const fs::path& folder) {
  std::set<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (entry->path().extension() == ".lefx") files.insert(entry->path());
  }
  return files;
}

// Nothing for a file that cannot say.
std::optional<std::string> name_in(const fs::path& file) {
  try {
    const auto text = lef::Reader::open(file, lef::Family::kExtension)->file(kManifestFile);
    return text ? std::optional(JsonField::parse(text->view)["name"].text()) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

Attachments::Attachments(std::string model, const std::shared_ptr<const lef::Provider>& packed)
    : model_(std::move(model)), base_(std::dynamic_pointer_cast<const lef::Reader>(packed)) {}

bool Attachments::suits(const Extension& extension) const {
  const std::optional<BaseModel>& wanted = extension.manifest().base;
  return !wanted || (base_ != nullptr && base_->hash().to_string() == wanted->hash);
}

void Attachments::check_suits(const Extension& extension) const {
  if (suits(extension)) return;
  const std::string actual = base_ != nullptr ? base_model_of(*base_).describe() : "not a LEF file";
  fail(kInvalid, "{} was made for the base {}, but {} is {}; use the base that it was packed with",
       extension.file(), extension.manifest().base.value_or(BaseModel()).describe(), model_,
       actual);
}

std::optional<size_t> Attachments::find(const std::string& name) const {
  for (size_t index = 0; index < all_.size(); ++index) {
    if (all_[index].extension->name() == name) return index;
  }
  return std::nullopt;
}

size_t Attachments::index_of(const std::string& name) const {
  if (const std::optional<size_t> index = find(name)) return *index;
  std::vector<std::string> names;
  names.reserve(all_.size());
  for (const Attached& attached : all_) names.push_back(attached.extension->name());
  fail(kInvalid, "{} has no extension '{:.200}'; it has {}", model_, name,
       names.empty() ? "none" : joined(names, ", "));
}

Attachments Attachments::with(std::span<const Request> requests) const {
  Attachments result = *this;
  std::set<std::string> names;
  for (const Request& request : requests) {
    const Extension& extension = *request.extension;
    const std::optional<size_t> earlier = find(extension.name());
    const bool is_adopted = earlier && !all_[*earlier].is_given &&
                            all_[*earlier].extension->reader().hash() == extension.reader().hash();
    if (!names.insert(extension.name()).second || (earlier && !is_adopted)) {
      fail(kInvalid, "cannot attach {}, as {} has an extension called '{}' already",
           extension.file(), model_, extension.name());
    }
    if (is_adopted) result.all_[*earlier] = as_given(request);
  }
  for (const Request& request : requests) {
    std::vector<std::string> path;
    if (!result.find(request.extension->name())) result.add(as_given(request), requests, path);
  }
  return result;
}

// `path` has the extensions that led here, each needing the next.
void Attachments::add(const Attached& attached, std::span<const Request> requests,
                      std::vector<std::string>& path) {
  const Extension& extension = *attached.extension;
  check_suits(extension);
  if (all_.size() + path.size() >= kMaxExtensions) {
    fail(kInvalid, "cannot attach {}, as a model may have {} extensions", extension.file(),
         kMaxExtensions);
  }
  path.push_back(extension.name());
  for (const Dependency& needed : extension.manifest().dependencies) {
    add_dependency(extension, needed, requests, path);
  }
  path.pop_back();
  all_.push_back(attached);
}

void Attachments::add_dependency(const Extension& dependent, const Dependency& needed,
                                 std::span<const Request> requests,
                                 std::vector<std::string>& path) {
  if (const auto start = std::ranges::find(path, needed.name); start != path.end()) {
    fail(ErrorCode::kModel, "{} has a circular dependency: {} -> {}", dependent.file(),
         joined({start, path.end()}, " -> "), needed.name);
  }
  if (!find(needed.name)) {
    const auto given = std::ranges::find_if(
        requests, [&](const Request& request) { return request.extension->name() == needed.name; });
    Attached attached =
        as_given(given != requests.end() ? *given : Request{find_beside(dependent, needed)});
    attached.is_given = given != requests.end();
    add(attached, requests, path);
  }
  const Extension& found = *all_[index_of(needed.name)].extension;
  if (needed.range.contains(found.version())) return;
  fail(kInvalid, "{} has the dependency '{}' {}, but {} is version {}", dependent.file(),
       needed.name, needed.range.text(), found.file(), found.manifest().version);
}

std::shared_ptr<const Extension> Attachments::find_beside(const Extension& dependent,
                                                          const Dependency& needed) const {
  std::shared_ptr<const Extension> best;
  std::string near;
  const std::optional<fs::path>& folder = dependent.folder();
  for (const fs::path& file : folder ? extension_files_in(*folder) : std::set<fs::path>()) {
    // A damaged file is reported only if it seems to be the one.
    if (name_in(file).value_or(file.stem().string()) != needed.name) continue;
    std::shared_ptr<const Extension> candidate = Extension::open(file);
    if (!needed.range.contains(candidate->version())) {
      near = fmt::format(" ({} is version {})", file.string(), candidate->manifest().version);
    } else if (!suits(*candidate)) {
      near = fmt::format(" ({} is for another base)", file.string());
    } else if (best == nullptr || candidate->version() > best->version()) {
      best = std::move(candidate);
    }
  }
  if (best != nullptr) return best;
  fail(kInvalid, "{} has the dependency '{}' {}, which is missing{}; attach that too{}",
       dependent.file(), needed.name, needed.range.text(), near,
       folder ? ", or put it in the same folder" : "");
}

Attachments Attachments::without(const std::string& name) const {
  Attachments result = *this;
  result.all_.erase(result.all_.begin() + static_cast<ptrdiff_t>(index_of(name)));
  for (const Attached& other : result.all_) {
    const std::vector<Dependency>& needs = other.extension->manifest().dependencies;
    if (std::ranges::count(needs, name, &Dependency::name) == 0) continue;
    fail(kInvalid, "the extension '{}' depends on '{}'; detach that one first",
         other.extension->name(), name);
  }
  result.all_ = chosen(result.all_, [](const Attached& attached, bool is_needed) {
    return attached.is_given || is_needed;
  });
  return result;
}

Attachments Attachments::with_blend(const std::string& name, double blend) const {
  Attachments result = *this;
  result.all_[index_of(name)].blend = checked_blend(blend);
  return result;
}

std::vector<Attached> Attachments::active(
    const std::function<bool(const Extension&)>& applies) const {
  return chosen(all_, [&](const Attached& attached, bool is_needed) {
    return attached.blend > 0 && (is_needed || (attached.is_given && applies(*attached.extension)));
  });
}

}  // namespace linnet::lefx
