#include "tasks/speech/kokoro_voice.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/json_field.h"
#include "base/log.h"
#include "base/unicode.h"
#include "formats/packed_folder.h"
#include "hub/cache.h"
#include "hub/kokoro.h"
#include "hub/names.h"
#include "hub/resolve.h"
#include "tasks/speech/kokoro_family.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxId = 1'000'000;
constexpr size_t kMaxSymbols = 1000;  // more are another model's words

bool is_there(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

// The hub repository that `name` is, or is a file of.
std::optional<std::string> repository_of(const std::string& name) {
  std::string repository = name.substr(0, name.find(':'));
  const bool is_file = repository == name && name.ends_with(".onnx");
  if (is_there(name) || is_file || !is_repository_name(repository)) return std::nullopt;
  return repository;
}

// A file's folder and, in the hub's layout, the one above that.
std::vector<fs::path> folders_around(const fs::path& file) {
  const fs::path folder = fs::absolute(file).lexically_normal().parent_path();
  const bool is_inner = folder.filename() == "voices" || folder.filename() == "onnx";
  return is_inner ? std::vector{folder, folder.parent_path()} : std::vector{folder};
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    std::error_code unreadable;
    if (entry->is_regular_file(unreadable)) files.push_back(entry->path());
  }
  std::ranges::sort(files);
  return files;
}

const StoredVoice* find_stored(const std::vector<StoredVoice>& voices, const std::string& name) {
  const auto found = std::ranges::find(voices, name, &StoredVoice::name);
  return found != voices.end() ? &*found : nullptr;
}

void add_archive(std::vector<StoredVoice>& voices, const fs::path& archive) {
  for (std::string& name : Styles::names_in(archive)) {
    if (find_stored(voices, name) == nullptr) voices.push_back({std::move(name), archive});
  }
}

// Those in voices/, and beside it those called like af_heart.bin or in an archive of voices.
std::vector<StoredVoice> voices_around(const fs::path& model) {
  std::vector<StoredVoice> voices;
  for (const fs::path& folder : folders_around(model)) {
    for (const fs::path& place : {folder / "voices", folder}) {
      for (const fs::path& file : files_in(place)) {
        const std::string name = file.stem().string();
        if (!is_kokoro_voice_file(file.string()) || find_stored(voices, name) != nullptr) continue;
        if (name.starts_with("voices")) {
          add_archive(voices, file);
        } else if (place != folder || is_kokoro_name(name)) {
          voices.push_back({name, file});
        }
      }
    }
  }
  return voices;
}

std::vector<StoredVoice> voices_within(const ModelPath& packed) {
  std::vector<StoredVoice> voices;
  for (const std::string& name : packed.archive()->names()) {
    if (name.starts_with("voices/"))
      voices.push_back({fs::path(name).stem().string(), packed / name});
  }
  return voices;
}

// Of those with the name of a variant, or else of all, the one with the plainest name.
std::optional<fs::path> model_around(const fs::path& file, const std::string& variant) {
  const fs::path wanted = fs::path(kokoro_variant_path(variant).value_or("")).filename();
  std::vector<fs::path> models;
  for (const fs::path& folder : folders_around(file)) {
    for (const fs::path& place : {folder / "onnx", folder}) {
      for (const std::string& name : onnx_files_in(place, 0)) {
        const bool is_likely = name.starts_with("model") || name.find("okoro") != std::string::npos;
        const bool is_wanted =
            variant.empty() || name == wanted || name.ends_with("." + variant + ".onnx");
        if (is_likely && is_wanted) models.push_back(place / name);
      }
    }
  }
  std::ranges::sort(models, {}, [](const fs::path& model) {
    return std::pair(model.stem().string().size(), model);
  });
  const auto found = std::ranges::find_if(models, is_kokoro_model);
  return found != models.end() ? std::optional(*found) : std::nullopt;
}

Vocabulary vocabulary_in(const JsonField& root) {
  if (!root.is_object()) return {};
  const JsonField map = root["model"].is_object() ? root["model"]["vocab"] : root["vocab"];
  if (!map.is_object() || map.keys().size() > kMaxSymbols) return {};
  Vocabulary vocabulary;
  for (const std::string& key : map.keys()) {
    const std::u32string symbol = from_utf8(key);
    if (symbol.size() == 1) vocabulary[symbol.front()] = map[key].integer(0, kMaxId);
  }
  return vocabulary;
}

Vocabulary vocabulary_around(const fs::path& model) {
  for (const fs::path& folder : folders_around(model)) {
    for (const fs::path& file : {folder / "tokenizer.json", folder / "config.json"}) {
      if (!is_there(file)) continue;
      Vocabulary vocabulary = read_json_file(file, vocabulary_in);
      // Without this stress mark it belongs to another model in the folder.
      if (vocabulary.contains(U'ˈ')) return vocabulary;
    }
  }
  return kokoro_vocabulary();
}

// Gathers a voice's files, the small ones first.
class Finder {
 public:
  // `model` is empty, a variant's name, or a model.
  explicit Finder(const std::string& model) {
    if (model.empty() || kokoro_variant_path(model)) {
      variant_ = model;
    } else if (const std::optional<std::string> repository = repository_of(model)) {
      repository_ = *repository;
      hub_model_ = model;
    } else if (is_there(model) || fs::path(model).has_parent_path() || model.ends_with(".onnx")) {
      use_model(resolve_model(model));
    } else {
      fail(ErrorCode::kInvalidArgument,
           "there is no Kokoro model '{}'; give fp32, fp16, quantized, a file or a repository",
           model);
    }
  }

  void use_model(const fs::path& model) {
    if (const ModelPath packed = open_if_packed(model); packed.archive()) return use_packed(packed);
    model_ = model;
    stored_ = voices_around(model);
  }

  void use_packed(const ModelPath& folder) {
    const Manifest manifest = Manifest::of(folder);
    if (manifest.origin != Manifest::Origin::kKokoro) {
      fail(ErrorCode::kInvalidArgument, "{} is not a Kokoro model", folder.string());
    }
    model_ = folder.string();
    packed_ = folder;
    stored_ = voices_within(folder);
  }

  void use_repository(const std::string& repository) { repository_ = repository; }

  // The voices of an archive, in place of those beside the model.
  void use_archive(const fs::path& archive) {
    if (!model_ && hub_model_.empty()) model_ = model_around(archive, variant_);
    stored_.clear();
    add_archive(stored_, fs::absolute(archive));  // its voices are read when they speak
    archive_ = archive;
  }

  // `speaker` chooses among the stored voices, and those of its language become its speakers.
  Voice open_speaker(const VoiceChoice& choice) {
    const std::optional<std::string>& speaker = choice.speaker;
    std::string name = kDefaultKokoroVoice;
    if (speaker && (find_stored(stored_, *speaker) != nullptr || is_kokoro_blend(*speaker))) {
      name = *speaker;
    } else if (!stored_.empty() && find_stored(stored_, name) == nullptr) {
      name = stored_.front().name;
    }
    const std::vector<BlendPart> parts = find_stored(stored_, name) != nullptr
                                             ? std::vector<BlendPart>{{name}}
                                             : parse_kokoro_blend(name);
    std::vector<StoredVoice> others = stored_;
    std::erase_if(others, [&](const StoredVoice& other) {
      const bool is_foreign = kokoro_language(other.name).letter != language_of(parts).letter;
      return other.name == name || (is_foreign && !choice.has_all_languages);
    });
    Voice voice = open(parts, std::move(others));
    voice.config.speaker_ids[name] = 0;
    return voice;
  }

  Voice open(const std::vector<BlendPart>& parts, std::vector<StoredVoice> others = {}) {
    std::vector<WeightedStyles> blend;
    blend.reserve(parts.size());
    for (const BlendPart& part : parts) {
      const bool is_stored = find_stored(stored_, part.voice) != nullptr;
      blend.push_back({std::make_shared<Styles>(read(part.voice)), part.weight,
                       is_stored ? part.voice : fs::path(part.voice).stem().string()});
    }
    const fs::path model = model_ ? *model_ : fetch_model();
    if (!packed_.archive()) packed_ = open_if_packed(model);
    const Vocabulary vocabulary = packed_.archive()
                                      ? read_json_file(packed_ / "config.json", vocabulary_in)
                                      : vocabulary_around(model);
    return {model,
            kokoro_config(language_of(parts), vocabulary, std::move(blend), std::move(others)),
            nullptr, provider_of(packed_)};
  }

 private:
  // That of the first voice.
  static const KokoroLanguage& language_of(const std::vector<BlendPart>& parts) {
    return kokoro_language(fs::path(parts.front().voice).stem().string());
  }

  Styles read(const std::string& voice) {
    if (const StoredVoice* stored = find_stored(stored_, voice)) {
      return Styles::read(stored->file, stored->name);
    }
    if (is_kokoro_name(voice)) {
      return archive_ ? Styles::read(*archive_, voice)
                      : Styles::read(fetch_kokoro_voice(voice, repository_));
    }
    const fs::path file = resolve_model(voice);
    Styles styles = Styles::read(file);
    if (!model_ && hub_model_.empty()) model_ = model_around(file, variant_);
    return styles;
  }

  fs::path fetch_model() const {
    if (!hub_model_.empty() && repository_ != kKokoroRepository) return resolve_voice(hub_model_);
    if (hub_model_.find(':') != std::string::npos) return resolve_model(hub_model_);
    const std::string path = kokoro_variant_path(variant_.empty() ? "fp32" : variant_).value_or("");
    return resolve_model(fmt::format("{}:{}", kKokoroRepository, path));
  }

  std::string variant_;
  std::string hub_model_;
  std::string repository_ = kKokoroRepository;
  std::optional<fs::path> model_;
  ModelPath packed_;  // the model, if it is a LEF
  std::optional<fs::path> archive_;
  std::vector<StoredVoice> stored_;
};

// A voice or a blend, and the model that follows its @, if one does.
std::pair<std::string, std::string> split_model(const std::string& name) {
  if (is_there(name)) return {name, ""};
  for (size_t at = name.find('@'); at != std::string::npos; at = name.find('@', at + 1)) {
    if (ends_in_kokoro_voice(name.substr(0, at))) return {name.substr(0, at), name.substr(at + 1)};
  }
  return {name, ""};
}

// A file with a config is a Piper voice's model, whatever it is called.
bool is_voice_file(const std::string& path) {
  std::error_code unreadable;
  return is_kokoro_voice_file(path) && !fs::is_directory(path, unreadable) &&
         !is_there(path + ".json");
}

// Of a `name` that means a model, only a folder or Kokoro's repository has variants to choose from.
std::string variant_of(const std::string& name, const VoiceChoice& choice) {
  std::error_code unreadable;
  const bool has_variants = name == kKokoroRepository || fs::is_directory(name, unreadable);
  if (choice.model.empty() || (has_variants && kokoro_variant_path(choice.model))) {
    return choice.model;
  }
  warn(fmt::format("the model '{}' is ignored, as the voice {} is a model itself", choice.model,
                   name));
  return "";
}

}  // namespace

std::optional<Voice> open_named_kokoro(const std::string& name, const VoiceChoice& choice) {
  if (repository_of(name) == kKokoroRepository && !is_kokoro_blend(name)) {
    const std::string variant = variant_of(name, choice);
    return Finder(name == kKokoroRepository ? variant : name).open_speaker(choice);
  }
  const auto [voice, model] = split_model(name);
  // What exists here wins over a name.
  const bool is_local = is_there(voice);
  if (is_local ? !is_voice_file(voice) : !is_kokoro_blend(voice)) return std::nullopt;
  const std::vector<BlendPart> parts =
      is_local ? std::vector<BlendPart>{{voice}} : parse_kokoro_blend(voice);
  Finder finder(model.empty() ? choice.model : model);
  if (!is_local || Styles::names_in(fs::path(voice)).empty()) return finder.open(parts);
  finder.use_archive(voice);
  return finder.open_speaker(choice);
}

Voice open_packed_kokoro(const ModelPath& folder, const VoiceChoice& choice) {
  Finder finder(variant_of(folder.string(), choice));
  finder.use_packed(folder);
  return finder.open_speaker(choice);
}

Voice open_kokoro_model(const std::string& name, const fs::path& model, const VoiceChoice& choice) {
  const std::string variant = variant_of(name, choice);
  const std::optional<fs::path> chosen = variant.empty() ? model : model_around(model, variant);
  if (!chosen) {
    fail(ErrorCode::kInvalidArgument, "{} has no {} model; name a file in it", name, variant);
  }
  Finder finder(variant);
  finder.use_model(*chosen);
  if (const auto repository = repository_of(name)) finder.use_repository(*repository);
  return finder.open_speaker(choice);
}

}  // namespace linnet
