#include "tasks/packing/metadata.h"

#include <algorithm>
#include <sstream>

#include "base/unicode.h"
#include "formats/onnx/model_file.h"
#include "hub/resolve.h"
#include "tasks/speech/voice_config.h"

namespace linnet::packing {
namespace {

namespace fs = std::filesystem;

// The first value for a key stays.
void note(lef::Metadata& metadata, std::string_view key, std::string_view value) {
  if (!key.empty() && !value.empty() && is_utf8(key) && is_utf8(value))
    metadata.emplace(key, value);
}

void note_field(lef::Metadata& metadata, std::string_view key, const JsonField& field) {
  if (field.is_text()) note(metadata, key, field.text());
  if (field.is_integer()) note(metadata, key, field.dump());
}

// An empty object for a file that is absent or is something else: no command may need it.
JsonField object_in(const Package& package, const char* file) {
  const auto found = package.files.find(file);
  try {
    const JsonField root =
        JsonField::parse(found != package.files.end() ? found->second.view : "{}");
    if (root.is_object()) return root;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
  return JsonField::parse("{}");
}

void note_voice(lef::Metadata& metadata, const Package& package, Manifest::Origin origin) {
  const VoiceConfig voice = Voice::of(package.folder()).config;
  const JsonField config = object_in(package, kPackedVoiceConfig);
  note(metadata, "sample_rate", std::to_string(voice.sample_rate));
  note(metadata, "language", voice.language());
  note_field(metadata, "hop_length", config["hop_length"]);
  for (const char* key : {"mel_channels", "hop_length", "window_length"}) {
    note_field(metadata, key, config["audio"][key]);
  }
  if (origin != Manifest::Origin::kOnnx) {
    return note(metadata, "architecture",
                origin == Manifest::Origin::kKokoro ? "kokoro" : "staged");
  }
  // Piper's trainer has these for every quality (VitsModel in its vits/lightning.py), and leaves
  // them out of the config. Nothing follows for a voice that states another hop.
  metadata.insert({{"architecture", "vits"}, {"hop_length", "256"}});
  if (metadata.at("hop_length") != "256") return;
  metadata.insert({{"mel_channels", "80"}, {"window_length", "1024"}});
}

void note_configs(lef::Metadata& metadata, const Package& package) {
  const JsonField config = object_in(package, "config.json");
  const JsonField features = object_in(package, "preprocessor_config.json");
  note_field(metadata, "architecture", config["model_type"]);
  note_field(metadata, "mel_channels", config["num_mel_bins"]);
  note_field(metadata, "sample_rate", features["sampling_rate"]);
  note_field(metadata, "hop_length", features["hop_length"]);
  note_field(metadata, "window_length", features["n_fft"]);
}

void note_onnx(lef::Metadata& metadata, const fs::path& file) {
  const MappedFile content(file);
  for (const auto& [key, value] : onnx::ModelProto::parse(content.text()).metadata) {
    // ONNX's own names for these two begin so.
    const bool is_usual = key == "model_author" || key == "model_license";
    if (key != "quantization")
      note(metadata, is_usual ? key.substr(key.find('_') + 1) : key, value);
  }
}

// "owner/name:path" for a file in the hub's cache, and otherwise the path itself.
std::string hub_name_of(const fs::path& file) {
  constexpr std::string_view kStart = "models--";
  for (fs::path snapshot = file.parent_path(); snapshot.has_relative_path();
       snapshot = snapshot.parent_path()) {
    std::string name = snapshot.parent_path().parent_path().filename().string();
    const size_t dashes = name.find("--", kStart.size());
    if (!name.starts_with(kStart) || dashes == std::string::npos) continue;
    return name.replace(dashes, 2, "/").substr(kStart.size()) + ':' +
           file.lexically_relative(snapshot).string();
  }
  return file.string();
}

// A hub's card has "license: mit", and a Piper voice's "* License: CC0".
std::string license_in(std::string_view card) {
  std::istringstream lines{std::string(card)};
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("license:") && !line.starts_with("* License:")) continue;
    const size_t start = line.find_first_not_of(" \"'", line.find(':') + 1);
    if (start != std::string::npos)
      return line.substr(start, line.find_last_not_of(" \r\"'") + 1 - start);
  }
  return {};
}

std::string find_license(const fs::path& folder, const char* name, bool is_local) {
  const fs::path card = (folder.filename() == "onnx" ? folder.parent_path() : folder) / name;
  try {
    return license_in(MappedFile(is_local ? card : resolve_model(hub_name_of(card))).text());
  } catch (const Error&) {
    return {};  // a model need have no card
  }
}

// That of its file, or of its folder where the file's says nothing.
std::string name_for(const fs::path& given) {
  fs::path path = fs::absolute(given).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  if (fs::is_directory(path)) return path.filename().string();
  const bool is_plain =
      path.stem() == "model" || path.stem() == "config" || path.filename() == kStagedManifestName;
  if (!is_plain) return path.stem().string();
  path = path.parent_path();
  return (path.filename() == "onnx" ? path.parent_path() : path).filename().string();
}

}  // namespace

lef::Metadata find_metadata(const Package& package, const std::string& model,
                            const fs::path& path) {
  const Manifest manifest = package.manifest();
  const bool is_voice = manifest.task == Manifest::Task::kSpeech;
  const bool is_onnx =
      manifest.origin == Manifest::Origin::kOnnx || manifest.origin == Manifest::Origin::kKokoro;
  std::error_code absent;
  const bool is_local = fs::exists(model, absent) || hub_name_of(path / "") == path / "";

  lef::Metadata metadata;
  is_voice ? note_voice(metadata, package, manifest.origin) : note_configs(metadata, package);
  if (is_onnx && path.extension() != ".json") note_onnx(metadata, path);
  const bool is_piper = is_voice && manifest.origin == Manifest::Origin::kOnnx;
  note(metadata, "license",
       find_license(fs::is_directory(path) ? path : path.parent_path(),
                    is_piper ? "MODEL_CARD" : "README.md", is_local));
  note(metadata, "name", is_local || is_piper ? name_for(path) : model);
  metadata["quantization"] = "none";
  return metadata;
}

}  // namespace linnet::packing
