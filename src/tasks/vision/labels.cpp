#include "tasks/vision/labels.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "hub/companion.h"
#include "known_labels.h"
#include "tasks/common/text_lines.h"

namespace linnet::vision {
namespace {

using Names = std::vector<std::string>;

constexpr size_t kMaxClasses = 1 << 22;
constexpr int64_t kImageNetClasses = 1000;
constexpr int64_t kCocoUsed = 80;
constexpr int64_t kCocoNumbers = 90;

// False unless `id` is a number.
bool put(Names& names, std::string_view id, std::string name) {
  size_t index = 0;
  const auto [end, error] = std::from_chars(id.begin(), id.end(), index);
  if (error != std::errc() || end != id.end() || index >= kMaxClasses) return false;
  names.resize(std::max(names.size(), index + 1));
  names[index] = std::move(name);
  return true;
}

// A list, or an object by number. A name may be the last of a list, as in Keras's index.
Names in_json(const JsonField& field) {
  const auto text_of = [](const JsonField& name) {
    const JsonField last =
        name.is_list() && !name.elements().empty() ? name.elements().back() : name;
    return last.is_number() ? last.dump() : last.text();
  };
  Names names;
  if (field.is_list()) {
    for (const JsonField& name : field.elements()) names.push_back(text_of(name));
    return names;
  }
  for (const std::string& id : field.keys()) {
    if (!put(names, id, text_of(field[id]))) field[id].reject("under the number of a class");
  }
  return names;
}

// Ultralytics writes a Python dict: {0: 'person', 1: "pig's ear"}.
Names in_python(std::string_view text) {
  Names names;
  while (true) {
    const size_t number = text.find_first_of("0123456789");
    const size_t colon = text.find(':', number);
    const size_t open = text.find_first_of("'\"", colon);
    if (open == std::string_view::npos) return names;
    std::string name;
    size_t at = open + 1;
    for (; at < text.size() && text[at] != text[open]; ++at) {
      if (text[at] == '\\' && at + 1 < text.size()) ++at;
      name += text[at];
    }
    if (!put(names, text.substr(number, colon - number), name)) return {};
    text.remove_prefix(std::min(at + 1, text.size()));
  }
}

Names in_file(const ModelPath& file) {
  if (file.filename().ends_with(".json")) {
    return read_json_file(file, [](const JsonField& root) {
      return in_json(root.is_object() && root["id2label"].present() ? root["id2label"] : root);
    });
  }
  Names names = lines_of_file(file);
  while (!names.empty() && names.back().empty()) names.pop_back();
  return names;
}

Names brought_by(const ModelBundle& model) {
  for (const char* name : {"labels.txt", "classes.txt", "labels.json"}) {
    if ((model.folder / name).exists()) return in_file(model.folder / name);
  }
  const JsonField config = model.json("config.json");
  for (const JsonField& field :
       {config["id2label"], config["label_names"], config["pretrained_cfg"]["label_names"]}) {
    if (field.present()) return in_json(field);
  }
  if (const auto stated = model.metadata("names")) return in_python(*stated);
  if (config["pretrained_cfg"].present()) {
    // timm assumes the same.
    const bool is_imagenet = config["num_classes"].integer(0, kMaxClasses, 0) == kImageNetClasses;
    return is_imagenet ? lines_in(kImageNetLabels) : Names();
  }
  fetch_companion(model.name, "labels.txt");
  return (model.folder / "labels.txt").exists() ? in_file(model.folder / "labels.txt") : Names();
}

}  // namespace

Labels Labels::of(const ModelBundle& model, const std::optional<std::string>& given) {
  Labels labels;
  labels.origin_ = given.value_or("");
  if (given == "imagenet" || given == "coco") {
    labels.kind_ = given == "coco" ? Kind::kCoco : Kind::kImageNet;
    labels.names_ = lines_in(given == "coco" ? kCocoLabels : kImageNetLabels);
  } else if (given) {
    labels.kind_ = Kind::kGiven;
    labels.names_ = in_file(std::filesystem::path(*given));
  } else {
    labels.names_ = brought_by(model);
  }
  return labels;
}

std::optional<int64_t> Labels::count() const {
  if (kind_ == Kind::kCoco) return kCocoUsed;
  return names_.empty() ? std::nullopt : std::optional(std::ssize(names_));
}

void Labels::check(int64_t classes) const {
  const auto is_near = [&](int64_t count) { return classes == count || classes == count + 1; };
  const bool suits = kind_ == Kind::kGiven ? classes == std::ssize(names_)
                                           : is_near(std::ssize(names_)) ||
                                                 (kind_ == Kind::kCoco && is_near(kCocoUsed));
  if (suits || kind_ == Kind::kOwn || classes == 0) return;
  fail(ErrorCode::kInvalidArgument, "it has {} classes, but {} names {}", classes, origin_,
       count().value_or(0));
}

std::string Labels::name(int64_t id, int64_t classes) const {
  const bool is_known_set = kind_ == Kind::kImageNet || kind_ == Kind::kCoco;
  // One class more than the set has is the background, which comes first.
  const bool has_background = is_known_set && classes % 10 == 1;
  int64_t index = id - (has_background ? 1 : 0);
  if (index == -1 && has_background) return "background";
  if (kind_ == Kind::kCoco && classes < kCocoNumbers) {
    for (int64_t at = 0; at <= index && at < std::ssize(names_); ++at) {
      if (names_[at].empty()) ++index;
    }
  }
  const bool is_named = index >= 0 && index < std::ssize(names_) && !names_[index].empty();
  return is_named ? names_[index] : std::to_string(id);
}

}  // namespace linnet::vision
