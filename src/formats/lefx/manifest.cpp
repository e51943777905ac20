#include "formats/lefx/manifest.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>

#include "base/unicode.h"

namespace linnet::lefx {
namespace {

// In the orders of their enums.
constexpr auto kKinds =
    std::to_array<std::string_view>({"speaker", "language", "effect", "adapter"});
constexpr auto kForms = std::to_array<std::string_view>(
    {"values", "same", "sparse", "bits", "dense", "low_rank", "removed"});

constexpr size_t kMaxName = 200;  // bytes
constexpr size_t kMaxListed = 256;
constexpr size_t kMaxEffects = 32;
constexpr size_t kMaxPhonemes = 16;  // on either side of a mapping

template <typename Enum>
Enum choice_named(std::string_view name, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  fail(ErrorCode::kModel, "'{:.40}' is none of {}", name, fmt::to_string(fmt::join(names, ", ")));
}

std::string text_or(const JsonField& field, const std::string& fallback = {}) {
  return field.present() ? field.text() : fallback;
}

bool is_set(const JsonField& field) { return field.present() && field.boolean(); }

std::string checked_name(std::string name) {
  const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7F; };
  if (name.empty() || name.size() > kMaxName || std::ranges::any_of(name, is_control)) {
    fail(ErrorCode::kModel, "a name must be one line of 1 to {} bytes", kMaxName);
  }
  return name;
}

std::vector<JsonField> short_list(const JsonField& field, size_t limit = kMaxListed) {
  std::vector<JsonField> elements = field.elements();
  if (elements.size() > limit) field.reject(fmt::format("a list of at most {}", limit));
  return elements;
}

std::vector<std::string> read_names(const JsonField& list) {
  std::vector<std::string> names;
  for (const JsonField& name : short_list(list)) {
    names.push_back(name.is_integer() ? std::to_string(name.integer(0, INT32_MAX))
                                      : checked_name(name.text()));
  }
  return names;
}

std::optional<SpeakerProfile::Interval> read_interval(const JsonField& field, double low,
                                                      double high) {
  if (!field.present()) return std::nullopt;
  const std::vector<JsonField> ends = field.elements();
  if (ends.size() != 2) field.reject("two numbers, the lower first");
  const double first = ends[0].number(low, high);
  return SpeakerProfile::Interval{first, ends[1].number(first, high)};
}

SpeakerProfile read_profile(const JsonField& profile) {
  return {.gender = text_or(profile["gender"]),
          .age_range = read_interval(profile["age_range"], 0, 150),
          .tone = text_or(profile["tone"]),
          .speed = profile["speed"].number(0.1, 10, 1),
          .pitch_range = read_interval(profile["pitch_range"], 20, 2000),
          .formant_shift = profile["formant_shift"].number(-12, 12, 0)};
}

// It becomes an argument of the phoneme helper, so it is neither an option nor a way out of
// espeak-ng's folder.
std::string read_phonemizer(const JsonField& field) {
  std::string name = text_or(field);
  const auto is_plain = [](unsigned char c) { return c > ' ' && c != '.'; };
  if (name.size() > 40 || name.starts_with('-') || name.starts_with('/') ||
      !std::ranges::all_of(name, is_plain)) {
    field.reject("the name of an espeak-ng voice, such as en-us");
  }
  return name;
}

std::map<std::string, std::string> read_phoneme_map(const JsonField& field) {
  const auto fits = [](const std::string& text) {
    const std::u32string symbols = from_utf8(text);
    return symbols.size() <= kMaxPhonemes && std::ranges::none_of(symbols, is_space);
  };
  std::map<std::string, std::string> map;
  for (const std::string& from : field.keys()) {
    const std::string to = field[from].text();
    if (from.empty() || !fits(from) || !fits(to)) {
      fail(ErrorCode::kModel,
           "phoneme_map cannot map '{:.40}': give 1 to {} symbols without spaces, for as many",
           from, kMaxPhonemes);
    }
    map[from] = to;
  }
  return map;
}

DType read_float_type(const JsonField& field) {
  for (const DType type : {DType::kF32, DType::kF64, DType::kF16, DType::kBF16}) {
    if (field.text() == linnet::name_of(type)) return type;
  }
  field.reject("float32, float64, float16 or bfloat16");
}

std::vector<Change> read_changes(const JsonField& list) {
  std::vector<Change> changes;
  std::set<std::string> names;
  for (const JsonField& field : list.elements()) {
    Change change = {field["name"].text(),
                     choice_named<Change::Form>(field["form"].text(), kForms)};
    change.from = text_or(field["from"], change.name);
    if (field["type"].present()) change.type = read_float_type(field["type"]);
    change.stacks = is_set(field["stacks"]);
    if (!names.insert(change.name).second) {
      fail(ErrorCode::kModel, "the tensor '{:.200}' is changed twice", change.name);
    }
    changes.push_back(std::move(change));
  }
  return changes;
}

Json json_of(const JsonField& field) {
  if (field.is_number()) return field.number(-1e300, 1e300);
  if (field.is_text()) return field.text();
  if (field.is_boolean()) return field.boolean();
  if (field.is_list()) {
    std::vector<Json> elements;
    for (const JsonField& element : field.elements()) elements.push_back(json_of(element));
    return elements;
  }
  Json::Members members;
  for (const std::string& key : field.keys()) members.emplace_back(key, json_of(field[key]));
  return field.present() ? Json::object(members) : Json();
}

// An effect is an object, whose lists hold objects of plain values. Deeper ones could use up the
// stack.
void check_depth(const JsonField& field, int depth = 3) {
  if (!field.is_list() && !field.is_object()) return;
  if (depth == 0) fail(ErrorCode::kModel, "an effect's settings are nested too deeply");
  if (field.is_list()) {
    for (const JsonField& element : field.elements()) check_depth(element, depth - 1);
  } else {
    for (const std::string& key : field.keys()) check_depth(field[key], depth - 1);
  }
}

Json json_of(const SpeakerProfile& profile) {
  const auto interval = [](const std::optional<SpeakerProfile::Interval>& ends) {
    return ends ? Json(std::vector(ends->begin(), ends->end())) : Json();
  };
  return Json::object({{"gender", profile.gender},
                       {"age_range", interval(profile.age_range)},
                       {"tone", profile.tone},
                       {"speed", profile.speed},
                       {"pitch_range", interval(profile.pitch_range)},
                       {"formant_shift", profile.formant_shift}});
}

Json json_of(const Change& change) {
  Json::Members members = {{"name", change.name}, {"form", name_of(change.form)}};
  if (change.from != change.name) members.emplace_back("from", change.from);
  if (change.type) members.emplace_back("type", linnet::name_of(*change.type));
  if (change.stacks) members.emplace_back("stacks", true);
  return Json::object(members);
}

Json json_of(const PluginUse& plugin) {
  return Json::object({{"name", plugin.name}, {"optional", plugin.is_optional}});
}

template <typename T>
Json json_of(const std::vector<T>& list) {
  std::vector<Json> elements;
  elements.reserve(list.size());
  for (const T& element : list) elements.push_back(json_of(element));
  return elements;
}

void read_speech_parts(const JsonField& root, Manifest& manifest) {
  manifest.activation = {read_names(root["activation"]["languages"]),
                         read_names(root["activation"]["speakers"])};
  if (root["profile"].present()) manifest.profile = read_profile(root["profile"]);
  manifest.phonemizer = read_phonemizer(root["phonemizer"]);
  manifest.phoneme_map = read_phoneme_map(root["phoneme_map"]);
  manifest.effects = short_list(root["effects"], kMaxEffects);
  for (const JsonField& effect : manifest.effects) check_depth(effect);
  for (const JsonField& plugin : short_list(root["plugins"], kMaxEffects)) {
    std::string name = checked_name(plugin["name"].text());
    if (std::ranges::count(manifest.plugins, name, &PluginUse::name) > 0) {
      fail(ErrorCode::kModel, "the plug-in '{}' is listed twice", name);
    }
    manifest.plugins.push_back({std::move(name), is_set(plugin["optional"])});
  }
}

}  // namespace

Kind kind_named(std::string_view name) { return choice_named<Kind>(name, kKinds); }
std::string_view name_of(Kind kind) { return kKinds[static_cast<size_t>(kind)]; }
std::string_view name_of(Change::Form form) { return kForms[static_cast<size_t>(form)]; }

std::string BaseModel::describe() const {
  return fmt::format("{:.200}{}{:.40} (hash {:.32})", name.empty() ? "a model" : name,
                     version.empty() ? "" : " ", version, hash);
}

Manifest Manifest::read(const JsonField& root, const std::string& default_name) {
  if (!root.is_object()) root.called("the manifest").reject("an object");
  Manifest manifest = {.name = checked_name(text_or(root["name"], default_name)),
                       .version = text_or(root["version"], "1.0.0"),
                       .author = text_or(root["author"]),
                       .description = text_or(root["description"]),
                       .license = text_or(root["license"]),
                       .blend = root["blend"].number(0, kMaxBlend, 1)};
  Version::parse(manifest.version);
  if (root["kind"].present()) manifest.kind = kind_named(root["kind"].text());
  manifest.outdates_graph = is_set(root["outdates_graph"]);
  if (const JsonField base = root["base"]; base.present()) {
    manifest.base = {base["hash"].text(), text_or(base["name"]), text_or(base["version"])};
  }
  const JsonField dependencies = root["dependencies"];
  if (dependencies.keys().size() > kMaxListed) dependencies.reject("at most 256");
  for (const std::string& name : dependencies.keys()) {
    manifest.dependencies.push_back({checked_name(name), VersionRange(dependencies[name].text())});
  }
  read_speech_parts(root, manifest);
  manifest.changes = read_changes(root["tensors"]);
  for (const JsonField& file : root["removed_files"].elements()) {
    manifest.removed_files.push_back(file.text());
  }
  return manifest;
}

Json::Members Manifest::members() const {
  Json::Members ranges;
  for (const Dependency& needed : dependencies) {
    ranges.emplace_back(needed.name, needed.range.text());
  }
  Json made_for;
  if (base) {
    made_for =
        Json::object({{"hash", base->hash}, {"name", base->name}, {"version", base->version}});
  }
  return {{"name", name},
          {"version", version},
          {"author", author},
          {"description", description},
          {"license", license},
          {"kind", name_of(kind)},
          {"base", made_for},
          {"dependencies", Json::object(ranges)},
          {"blend", blend},
          {"activation",
           Json::object({{"languages", activation.languages}, {"speakers", activation.speakers}})},
          {"profile", profile ? json_of(*profile) : Json()},
          {"phonemizer", phonemizer},
          {"phoneme_map", Json::object({phoneme_map.begin(), phoneme_map.end()})},
          {"effects", json_of(effects)},
          {"plugins", json_of(plugins)},
          {"tensors", json_of(changes)},
          {"removed_files", removed_files},
          {"outdates_graph", outdates_graph}};
}

bool Manifest::shapes_speech() const {
  return !activation.is_always() || (profile && profile->speed != 1) || !phonemizer.empty() ||
         !phoneme_map.empty() || !effects.empty() ||
         std::ranges::count(plugins, false, &PluginUse::is_optional) > 0;
}

double checked_blend(double blend) {
  if (blend >= 0 && blend <= kMaxBlend) return blend;
  fail(ErrorCode::kInvalidArgument, "a blend must be from 0 to {}, not {}", kMaxBlend, blend);
}

}  // namespace linnet::lefx
