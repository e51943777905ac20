#include "hub/kokoro.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/real_text.h"
#include "base/suggest.h"
#include "hub/repository.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxName = 64;
constexpr size_t kMaxBlendParts = 64;
constexpr double kMaxWeight = 1e6;
constexpr const char* kModelPath = "onnx/model.onnx";

constexpr std::array<KokoroLanguage, 9> kLanguages = {{
    {'a', "en_US", "English", "United States", "en-us"},
    {'b', "en_GB", "English", "Great Britain", "en-gb"},
    {'e', "es_ES", "Spanish", "Spain", "es"},
    {'f', "fr_FR", "French", "France", "fr-fr"},
    {'h', "hi_IN", "Hindi", "India", "hi"},
    {'i', "it_IT", "Italian", "Italy", "it"},
    {'j', "ja_JP", "Japanese", "Japan", "ja"},
    {'p', "pt_BR", "Portuguese", "Brazil", "pt-br"},
    {'z', "zh_CN", "Chinese", "China", "cmn"},
}};

constexpr std::array kPublished = {
    "af_alloy",    "af_aoede",  "af_bella",   "af_heart",      "af_jessica",  "af_kore",
    "af_nicole",   "af_nova",   "af_river",   "af_sarah",      "af_sky",      "am_adam",
    "am_echo",     "am_eric",   "am_fenrir",  "am_liam",       "am_michael",  "am_onyx",
    "am_puck",     "am_santa",  "bf_alice",   "bf_emma",       "bf_isabella", "bf_lily",
    "bm_daniel",   "bm_fable",  "bm_george",  "bm_lewis",      "ef_dora",     "em_alex",
    "em_santa",    "ff_siwis",  "hf_alpha",   "hf_beta",       "hm_omega",    "hm_psi",
    "if_sara",     "im_nicola", "jf_alpha",   "jf_gongitsune", "jf_nezumi",   "jf_tebukuro",
    "jm_kumo",     "pf_dora",   "pm_alex",    "pm_santa",      "zf_xiaobei",  "zf_xiaoni",
    "zf_xiaoxiao", "zf_xiaoyi", "zm_yunjian", "zm_yunxi",      "zm_yunxia",   "zm_yunyang"};

constexpr std::array<std::string_view, 7> kVariants = {"fp16",     "quantized", "q8f16", "uint8",
                                                       "uint8f16", "q4",        "q4f16"};
constexpr std::array kVoiceExtensions = {".bin", ".npy", ".npz", ".pt"};

std::string path_of(const std::string& name) { return "voices/" + name + ".bin"; }

bool names_a_voice(std::string_view text) {
  return is_kokoro_name(text) || is_kokoro_voice_file(text);
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

struct WrittenPart {
  std::string_view voice;
  std::string_view weight = "1";
};

WrittenPart split_weight(std::string_view part) {
  part = trimmed(part);
  const size_t open = part.rfind('(');
  if (!part.ends_with(')') || open == std::string_view::npos) return {part};
  return {trimmed(part.substr(0, open)), trimmed(part.substr(open + 1, part.size() - open - 2))};
}

// A plus sign parts two voices only after a whole one, since a path may hold one too.
std::vector<WrittenPart> written_parts(std::string_view text) {
  std::vector<WrittenPart> parts;
  size_t plus = text.find('+');
  while (plus != std::string_view::npos && parts.size() <= kMaxBlendParts) {
    const WrittenPart part = split_weight(text.substr(0, plus));
    if (names_a_voice(part.voice)) {
      parts.push_back(part);
      text.remove_prefix(plus + 1);
      plus = text.find('+');
    } else {
      plus = text.find('+', plus + 1);
    }
  }
  parts.push_back(split_weight(text));
  return parts;
}

double weight_of(const WrittenPart& part) {
  double weight = -1;
  const char* end = std::to_address(part.weight.end());
  const bool is_number =
      number_from_chars(std::to_address(part.weight.begin()), end, weight).ptr == end;
  if (!is_number || std::isnan(weight) || weight < 0 || weight > kMaxWeight) {
    fail(ErrorCode::kInvalidArgument,
         "the weight of {} must be a number from 0 to {}, as in af_bella(2)+af_sky(1), not '{}'",
         part.voice, kMaxWeight, part.weight);
  }
  return weight;
}

[[noreturn]] void fail_to_fetch(const std::string& name, const Error& cause) {
  const std::vector<std::string> published(kPublished.begin(), kPublished.end());
  if (std::ranges::find(published, name) != published.end()) {
    fail(cause.code(), "{} (the voice's file will do instead, as in --voice path/to/{}.bin)",
         cause.what(), name);
  }
  const std::string suggestion = did_you_mean(name, published);
  fail(ErrorCode::kInvalidArgument, "there is no file or voice named '{}'; {}", name,
       suggestion.empty() ? "`linnet voices` lists the voices" : suggestion);
}

}  // namespace

bool is_kokoro_name(std::string_view name) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyz0123456789_";
  return name.size() > 3 && name.size() <= kMaxName &&
         std::ranges::count(kLanguages, name[0], &KokoroLanguage::letter) > 0 &&
         (name[1] == 'f' || name[1] == 'm') && name[2] == '_' &&
         name.find_first_not_of(kAllowed) == std::string_view::npos;
}

bool is_kokoro_voice_file(std::string_view path) {
  const auto ends_it = [&](const char* extension) { return path.ends_with(extension); };
  return std::ranges::any_of(kVoiceExtensions, ends_it);
}

const KokoroLanguage& kokoro_language(std::string_view name) {
  if (!is_kokoro_name(name)) return kLanguages.front();
  return *std::ranges::find(kLanguages, name[0], &KokoroLanguage::letter);
}

std::vector<KokoroVoice> kokoro_voices() {
  const Repository repository(HubSettings::from_environment(), kKokoroRepository);
  const bool has_model = repository.find({kModelPath}).has_value();
  std::vector<KokoroVoice> voices;
  voices.reserve(kPublished.size());
  for (const char* name : kPublished) {
    voices.push_back({name, std::string(kokoro_language(name).code),
                      has_model && repository.find({path_of(name)}).has_value()});
  }
  return voices;
}

bool is_kokoro_blend(std::string_view text) {
  return names_a_voice(written_parts(text).front().voice);
}

bool ends_in_kokoro_voice(std::string_view text) {
  return names_a_voice(written_parts(text).back().voice);
}

std::vector<BlendPart> parse_kokoro_blend(std::string_view text) {
  const std::vector<WrittenPart> written = written_parts(text);
  if (written.size() > kMaxBlendParts) {
    fail(ErrorCode::kInvalidArgument, "a blend may have at most {} voices", kMaxBlendParts);
  }
  std::vector<BlendPart> parts;
  double total = 0;
  for (const WrittenPart& part : written) {
    if (!names_a_voice(part.voice)) {
      fail(ErrorCode::kInvalidArgument,
           "'{}' cannot be blended: it is not a Kokoro voice's name or file, such as af_sky",
           part.voice);
    }
    parts.push_back({std::string(part.voice), weight_of(part)});
    total += parts.back().weight;
  }
  if (total == 0) fail(ErrorCode::kInvalidArgument, "the weights in '{}' are all 0", text);
  for (BlendPart& part : parts) part.weight /= total;
  return parts;
}

std::optional<std::string> kokoro_variant_path(std::string_view variant) {
  if (variant == "fp32") return kModelPath;
  if (variant == "q8" || variant == "int8") variant = "quantized";
  if (std::ranges::find(kVariants, variant) == kVariants.end()) return std::nullopt;
  return fmt::format("onnx/model_{}.onnx", variant);
}

fs::path fetch_kokoro_voice(const std::string& name, const std::string& repository) {
  const HubSettings settings = HubSettings::from_environment();
  const std::string path = path_of(name);
  Repository other(settings, repository);
  Repository own(settings, kKokoroRepository);
  for (const Repository* place : {&other, &own}) {
    if (const auto snapshot = place->find({path})) return *snapshot / path;
  }
  try {
    const bool other_has_it =
        repository != kKokoroRepository && std::ranges::count(other.list(), path) > 0;
    return (other_has_it ? other : own).update({path}) / path;
  } catch (const Error& error) {
    fail_to_fetch(name, error);
  }
}

}  // namespace linnet
