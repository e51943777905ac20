#include "tasks/speech/voice_extensions.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <mutex>

#include "base/log.h"
#include "base/unicode.h"
#include "formats/lefx/overlay.h"
#include "formats/packed_folder.h"
#include "tasks/speech/effect_rack.h"
#include "tasks/speech/lexicon.h"
#include "tasks/speech/mapped_family.h"
#include "tasks/speech/passage.h"
#include "tasks/speech/voice_names.h"

namespace linnet {
namespace {

// "en_US", "gmw/en-US" and "en-us" are one language.
std::string plain_tag(const std::string& language) {
  std::string tag = language.substr(language.rfind('/') + 1);
  for (char& c : tag) c = c == '_' ? '-' : static_cast<char>(std::tolower(c & 0xFF));
  return tag + '-';
}

std::optional<int64_t> as_number(const std::string& text) {
  uint32_t number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  return error == std::errc() && stop == end ? std::optional<int64_t>(number) : std::nullopt;
}

bool replaces_files(const lefx::Attached& attached) {
  return std::ranges::any_of(attached.extension->reader().entries(), [](const lef::Entry& entry) {
    return entry.kind == lef::Entry::Kind::kFile && entry.name.starts_with(lefx::kModelFolder);
  });
}

}  // namespace

// Merging lexicons takes time, so a document pays once for each set of extensions that it meets.
struct VoiceExtensions::Readings {
  std::mutex mutex;
  std::vector<std::pair<Active, TextOptions>> known;
};

VoiceExtensions::VoiceExtensions(Voice base, lefx::Attachments attachments, Plugins plugins)
    : base_(std::move(base)), attachments_(std::move(attachments)), plugins_(std::move(plugins)) {
  for (const lefx::Attached& attached : attachments_.all()) {
    const lefx::Extension& extension = *attached.extension;
    const lefx::Manifest& manifest = extension.manifest();
    if (const std::optional<std::string_view> text = extension.lexicon()) {
      lexicons_[&extension] =
          std::make_shared<Lexicon>(Lexicon::parse(*text, "the lexicon of " + extension.file()));
    }
    if (manifest.profile && manifest.profile->speed != 1 && !base_.config.has_speed) {
      fail(ErrorCode::kInvalidArgument, "{} sets a speed, but {} has only one", extension.file(),
           base_.model.string());
    }
    if (!manifest.phonemizer.empty() && base_.config.phoneme_type != PhonemeType::kEspeak) {
      fail(ErrorCode::kInvalidArgument, "{} sets a phonemizer, but {} reads letters",
           extension.file(), base_.model.string());
    }
    effects_of(extension, plugins_, base_.config.sample_rate);
    add_speakers(attached);
  }
}

void VoiceExtensions::add_speakers(const lefx::Attached& attached) {
  const lefx::Extension& extension = *attached.extension;
  for (const std::string& speaker : extension.manifest().activation.speakers) {
    if (base_speaker(speaker)) continue;
    added_speakers_.insert(speaker);
    ruled_speakers_.insert(speaker);
  }
  if (!replaces_files(attached)) return;
  const VoiceConfig config = voice_for({{attached.extension}}).config;
  most_speakers_ = std::max(most_speakers_, config.speakers);
  for (const auto& [name, id] : config.speaker_ids) {
    if (!base_.config.speaker_ids.contains(name)) added_speakers_.insert(name);
  }
}

std::shared_ptr<const VoiceExtensions> VoiceExtensions::none(Voice base) {
  lefx::Attachments attachments(base.model.string(), base.packed);
  return std::make_shared<VoiceExtensions>(std::move(base), std::move(attachments), Plugins());
}

std::shared_ptr<const VoiceExtensions> VoiceExtensions::with(
    std::span<const lefx::Request> requests, std::span<const Plugin> plugins) const {
  Plugins all = plugins_;
  for (const Plugin& plugin : plugins) all.insert_or_assign(plugin.name(), plugin);
  return std::make_shared<VoiceExtensions>(base_, attachments_.with(requests), all);
}

std::shared_ptr<const VoiceExtensions> VoiceExtensions::without(const std::string& name) const {
  return std::make_shared<VoiceExtensions>(base_, attachments_.without(name), plugins_);
}

std::shared_ptr<const VoiceExtensions> VoiceExtensions::with_blend(const std::string& name,
                                                                   double blend) const {
  return std::make_shared<VoiceExtensions>(base_, attachments_.with_blend(name, blend), plugins_);
}

std::optional<int64_t> VoiceExtensions::base_speaker(const std::string& speaker) const {
  const auto named = base_.config.speaker_ids.find(speaker);
  if (named != base_.config.speaker_ids.end()) return named->second;
  const std::optional<int64_t> number = as_number(speaker);
  return number && *number < base_.config.speakers ? number : std::nullopt;
}

bool VoiceExtensions::has_speaker(const std::string& name) const {
  return !name.empty() &&
         (base_.config.speaker_ids.contains(name) || added_speakers_.contains(name));
}

Occasion VoiceExtensions::find_speaker(const std::string& speaker) const {
  if (added_speakers_.contains(speaker)) return {.speaker_name = speaker};
  if (const auto id = base_speaker(speaker)) return {.speaker = id, .speaker_name = speaker};
  if (as_number(speaker).value_or(INT64_MAX) < most_speakers_) return {.speaker_name = speaker};
  try {
    return {.speaker = base_.config.find_speaker(speaker)};
  } catch (const Error& error) {
    if (added_speakers_.empty()) throw;
    fail(error.code(), "{}; its extensions add speakers such as {}", error.what(),
         *added_speakers_.begin());
  }
}

Occasion VoiceExtensions::within(Occasion occasion, const Delivery& delivery) const {
  if (has_speaker(delivery.voice)) {
    occasion = find_speaker(delivery.voice);
  } else if (!delivery.voice.empty()) {
    occasion = {.language = language_of_voice_name(delivery.voice).value_or(""),
                .speaker_name = delivery.voice};
  }
  if (!delivery.language.empty()) occasion.language = delivery.language;
  return occasion;
}

bool VoiceExtensions::applies(const lefx::Activation& rules, const Occasion& occasion) const {
  const std::string tag =
      plain_tag(occasion.language.empty() ? base_.config.language() : occasion.language);
  const auto is_spoken = [&](const std::string& wanted) {
    return tag.starts_with(plain_tag(wanted));
  };
  std::optional<int64_t> id = occasion.speaker;
  if (!id && occasion.speaker_name.empty()) id = base_.config.default_speaker;
  const auto speaks = [&](const std::string& wanted) {
    return id ? base_speaker(wanted) == id : wanted == occasion.speaker_name;
  };
  return (rules.languages.empty() || std::ranges::any_of(rules.languages, is_spoken)) &&
         (rules.speakers.empty() || std::ranges::any_of(rules.speakers, speaks));
}

VoiceExtensions::Active VoiceExtensions::active(const Occasion& occasion) const {
  return attachments_.active([&](const lefx::Extension& extension) {
    return applies(extension.manifest().activation, occasion);
  });
}

std::vector<Occasion> VoiceExtensions::likely_occasions() const {
  std::vector<Occasion> occasions = {{}};
  for (const lefx::Attached& attached : attachments_.all()) {
    const lefx::Activation& rules = attached.extension->manifest().activation;
    if (!attached.is_given || rules.is_always()) continue;
    Occasion occasion = rules.speakers.empty() ? Occasion() : find_speaker(rules.speakers.front());
    if (!applies(rules, occasion)) occasion.language = rules.languages.front();
    occasions.push_back(std::move(occasion));
  }
  return occasions;
}

bool VoiceExtensions::changes_voice(const Active& active) {
  return std::ranges::any_of(active, [](const lefx::Attached& attached) {
    const lefx::Manifest& manifest = attached.extension->manifest();
    return attached.extension->changes_model() || !manifest.phonemizer.empty() ||
           !manifest.phoneme_map.empty();
  });
}

Voice VoiceExtensions::voice_for(const Active& active) const {
  Voice voice = base_;
  if (!lefx::changing_model(active).empty()) {
    voice = Voice::of(folder_of(lefx::overlay(attachments_.base(), active)), base_.choice);
  }
  PhonemeMap map;
  for (const lefx::Attached& attached : active) {
    const lefx::Manifest& manifest = attached.extension->manifest();
    if (!manifest.phonemizer.empty()) {
      voice.config.espeak_voice = manifest.phonemizer;
      voice.config.locale.clear();
    }
    for (const auto& [from, to] : manifest.phoneme_map) {
      map[decomposed(from_utf8(from))] = decomposed(from_utf8(to));
    }
  }
  if (!map.empty()) voice.config.family = with_phoneme_map(voice.config.family, std::move(map));
  return voice;
}

std::optional<int64_t> VoiceExtensions::speaker_in(const VoiceConfig& config,
                                                   const Occasion& occasion) const {
  const std::string& name = occasion.speaker_name;
  if (config.speaker_ids.contains(name)) return config.speaker_ids.at(name);
  if (occasion.speaker && *occasion.speaker < config.speakers) return occasion.speaker;
  if (occasion.speaker) return config.find_speaker(std::to_string(*occasion.speaker));
  if (name.empty() || (ruled_speakers_.contains(name) && !as_number(name))) return std::nullopt;
  return config.find_speaker(name);
}

double VoiceExtensions::speed_of(const Active& active) {
  double speed = 1;
  for (const lefx::Attached& attached : active) {
    if (const auto& profile = attached.extension->manifest().profile) speed *= profile->speed;
  }
  return speed;
}

VoiceShape VoiceExtensions::shape_of(const Active& active) {
  constexpr double kLeastWidth = 0.001;  // since none would mean the voice's own
  VoiceShape shape;
  for (const lefx::Attached& attached : active) {
    const std::optional<lefx::SpeakerProfile>& profile = attached.extension->manifest().profile;
    if (!profile) continue;
    VoiceShape more = {.formant = profile->formant_shift};
    if (profile->pitch_range) {
      const auto [low, high] = *profile->pitch_range;
      more.middle_hz = std::sqrt(low * high);
      more.width = std::max(12 * std::log2(high / low), kLeastWidth);
    }
    shape = shape.then(more);
  }
  return shape;
}

TextOptions VoiceExtensions::reading(TextOptions plain, const Active& active) const {
  std::vector<std::shared_ptr<const Lexicon>> lexicons;
  for (const lefx::Attached& attached : active) {
    const auto found = lexicons_.find(attached.extension.get());
    if (found != lexicons_.end()) lexicons.push_back(found->second);
  }
  if (plain.lexicon != nullptr) lexicons.push_back(plain.lexicon);
  if (lexicons.size() == 1) plain.lexicon = lexicons.front();
  if (lexicons.size() > 1) {
    auto merged = std::make_shared<Lexicon>();
    for (const std::shared_ptr<const Lexicon>& lexicon : lexicons) merged->merge(*lexicon);
    plain.lexicon = std::move(merged);
  }
  const auto may_set_language = [](const lefx::Attached& attached) {
    return replaces_files(attached) || !attached.extension->manifest().phonemizer.empty();
  };
  if (std::ranges::any_of(active, may_set_language)) {
    plain.language = voice_for(active).config.language();
  }
  return plain;
}

TextOptions VoiceExtensions::text_options(TextOptions plain, const Occasion& occasion) const {
  if (attachments_.all().empty()) return plain;
  const auto for_delivery = [self = shared_from_this(), plain, occasion,
                             readings = std::make_shared<Readings>()](const Delivery& delivery) {
    const Active active = self->active(self->within(occasion, delivery));
    const std::lock_guard lock(readings->mutex);
    for (const auto& [known, options] : readings->known) {
      if (known == active) return options;
    }
    return readings->known.emplace_back(active, self->reading(plain, active)).second;
  };
  TextOptions options = for_delivery({});
  options.for_delivery = for_delivery;
  for (const lefx::Attached& attached : attachments_.all()) {
    const std::vector<std::string>& ruled = attached.extension->manifest().activation.languages;
    options.ruled_languages.insert(options.ruled_languages.end(), ruled.begin(), ruled.end());
  }
  return options;
}

// Only Kokoro's voices look for their speaker as they open.
Voice base_voice(const std::string& name, VoiceChoice choice,
                 std::span<const lefx::Request> requests) {
  const auto names_speaker = [&](const lefx::Request& request) {
    return std::ranges::count(request.extension->manifest().activation.speakers, choice.speaker) >
           0;
  };
  try {
    return Voice::named(name, choice);
  } catch (const Error&) {
    if (std::ranges::none_of(requests, names_speaker)) throw;
  }
  choice.speaker.reset();
  return Voice::named(name, choice);
}

}  // namespace linnet
