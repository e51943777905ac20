#include "tasks/vision/labels.h"

#include <algorithm>
#include <charconv>

#include "base/log.h"
#include "hub/companion.h"
#include "known_labels.h"
#include "tasks/common/text_lines.h"
#include "tasks/vision/ultralytics.h"

namespace linnet::vision {
namespace {

using Names = std::vector<std::string>;

constexpr size_t kMaxClasses = 1 << 22;
constexpr int64_t kImageNetClasses = 1000;
constexpr int64_t kCocoUsed = 80;
constexpr int64_t kCocoNumbers = 90;

// False unless a class can have that number.
bool put(Names& names, size_t id, std::string name) {
  if (id >= kMaxClasses) return false;
  names.resize(std::max(names.size(), id + 1));
  names[id] = std::move(name);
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
  for (const std::string& key : field.keys()) {
    size_t id = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), id);
    if (error != std::errc() || *end != '\0' || !put(names, id, text_of(field[key]))) {
      field[key].reject("under the number of a class");
    }
  }
  return names;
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

// Sets `origin` to the place that is tried last.
Names brought_by(const ModelBundle& model, std::string& origin) {
  for (const char* name : {"labels.txt", "classes.txt", "labels.json"}) {
    origin = (model.folder / name).string();
    if ((model.folder / name).exists()) return in_file(model.folder / name);
  }
  origin = "its config";
  const JsonField config = model.json("config.json");
  for (const JsonField& field :
       {config["id2label"], config["label_names"], config["pretrained_cfg"]["label_names"]}) {
    if (field.present()) return in_json(field);
  }
  if (config["pretrained_cfg"].present()) {
    // timm assumes the same.
    const bool is_imagenet = config["num_classes"].integer(0, kMaxClasses, 0) == kImageNetClasses;
    return is_imagenet ? lines_in(kImageNetLabels) : Names();
  }
  origin = "its metadata";
  Names noted;
  for (auto& [id, name] : ultralytics_names(model)) put(noted, id, std::move(name));
  if (!noted.empty()) return noted;

  origin = "labels.txt";
  fetch_companion(model.name, origin);
  return (model.folder / origin).exists() ? in_file(model.folder / origin) : Names();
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
    labels.names_ = brought_by(model, labels.origin_);
  }
  return labels;
}

std::optional<int64_t> Labels::count() const {
  if (kind_ == Kind::kCoco) return kCocoUsed;
  return names_.empty() ? std::nullopt : std::optional(std::ssize(names_));
}

void Labels::check(int64_t classes) const {
  const auto is_near = [&](int64_t count) { return classes == count || classes == count + 1; };
  const bool suits =
      kind_ == Kind::kOwn || kind_ == Kind::kGiven
          ? classes == std::ssize(names_)
          : is_near(std::ssize(names_)) || (kind_ == Kind::kCoco && is_near(kCocoUsed));
  if (suits || classes == 0 || (kind_ == Kind::kOwn && names_.empty())) return;
  const std::string fault =
      fmt::format("has {} classes, but {} names {}", classes, origin_, count().value_or(0));
  if (kind_ != Kind::kOwn) fail(ErrorCode::kInvalidArgument, "it {}", fault);
  std::call_once(*warning_, [&] { warn("the model " + fault + ", so the labels may be wrong"); });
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
