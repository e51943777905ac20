// All that an extension says of itself, as docs/lefx.md defines it. Errors do not name the file.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/dtype.h"
#include "base/json.h"
#include "base/json_field.h"
#include "formats/lefx/version.h"

namespace linnet::lefx {

inline constexpr double kMaxBlend = 2;

enum class Kind : uint8_t { kSpeaker, kLanguage, kEffect, kAdapter };
Kind kind_named(std::string_view name);
std::string_view name_of(Kind kind);

// The model that an extension was made for. Only the hash is compared.
struct BaseModel {
  std::string hash;
  std::string name;
  std::string version;

  std::string describe() const;  // "amy 1.0 (hash 0123abcd...)"
};

struct Dependency {
  std::string name;
  VersionRange range;
};

// An empty list allows all.
struct Activation {
  std::vector<std::string> languages;
  std::vector<std::string> speakers;  // names, or numbers in decimal

  bool is_always() const { return languages.empty() && speakers.empty(); }
};

struct SpeakerProfile {
  using Interval = std::array<double, 2>;

  std::string gender;
  std::optional<Interval> age_range;  // years
  std::string tone;
  double speed = 1;
  std::optional<Interval> pitch_range;  // Hz
  double formant_shift = 0;             // semitones

  bool operator==(const SpeakerProfile&) const = default;
};

struct PluginUse {
  std::string name;
  bool is_optional = false;
};

// How one of the extended model's tensors comes about.
struct Change {
  enum class Form : uint8_t { kValues, kSame, kSparse, kBits, kDense, kLowRank, kRemoved };

  std::string name;
  Form form = Form::kValues;
  std::string from;           // the base's tensor that it starts from, usually `name`
  std::optional<DType> type;  // of the result, if that is not the type of `from`
  bool stacks = false;        // it adds to its dependencies' changes, in place of replacing them
};
std::string_view name_of(Change::Form form);

struct Manifest {
  static Manifest read(const JsonField& root, const std::string& default_name = {});
  Json::Members members() const;  // what read() takes

  // Whether it has anything that only speech can use.
  bool shapes_speech() const;

  std::string name;
  std::string version = "1.0.0";
  std::string author;
  std::string description;
  std::string license;
  Kind kind = Kind::kAdapter;
  std::optional<BaseModel> base;  // without one, it suits every voice
  std::vector<Dependency> dependencies;
  double blend = 1;
  Activation activation;

  std::optional<SpeakerProfile> profile;
  std::string phonemizer;  // an espeak-ng voice, in place of the base's
  std::map<std::string, std::string> phoneme_map;
  std::vector<JsonField> effects;
  std::vector<PluginUse> plugins;

  std::vector<Change> changes;
  std::vector<std::string> removed_files;
  bool outdates_graph = false;  // so that it must be built from the checkpoint's config
};

// Throws unless it is from 0 to kMaxBlend.
double checked_blend(double blend);

}  // namespace linnet::lefx
