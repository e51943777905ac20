#include "hub/voices.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "base/unicode.h"
#include "command.h"
#include "hub/kokoro.h"
#include "hub/model_folder.h"
#include "lef_summary.h"
#include "print.h"
#include "tasks/speech/voice_config.h"

namespace linnet::cli {
namespace {

// Ignores case, accents, and the difference between en-US and en_US.
std::u32string search_form(std::string_view text) {
  std::u32string form = decomposed(from_utf8(text));
  std::erase_if(form, is_combining_mark);
  for (char32_t& c : form) c = c == '-' ? '_' : to_lower_case(c);
  return form;
}

std::string language_of(const VoiceEntry& voice) {
  if (voice.language_name.empty()) return voice.language;
  return voice.language_name + (voice.country.empty() ? "" : " (" + voice.country + ")");
}

bool matches(const VoiceEntry& voice, const std::u32string& filter) {
  const auto holds = [&](const std::string& text) {
    return search_form(text).find(filter) != std::u32string::npos;
  };
  return holds(voice.name) || holds(voice.family) || holds(voice.language) ||
         holds(language_of(voice)) || std::ranges::any_of(voice.aliases, holds);
}

Json to_json(const VoiceEntry& voice) {
  return Json::object({{"name", voice.name},
                       {"family", voice.family},
                       {"language", voice.language},
                       {"language_name", language_of(voice)},
                       {"quality", voice.quality},
                       {"speakers", voice.speakers > 0 ? Json(voice.speakers) : Json()},
                       {"bytes", voice.bytes},
                       {"aliases", voice.aliases},
                       {"cached", voice.cached}});
}

std::vector<std::string> to_row(const VoiceEntry& voice) {
  return {voice.name,
          voice.family,
          language_of(voice),
          voice.speakers > 0 ? std::to_string(voice.speakers) : "",
          fmt::format("{:.0f} MB", static_cast<double>(voice.bytes) / 1e6),
          voice.cached ? "cached" : ""};
}

std::vector<VoiceEntry> all_voices() {
  const std::vector<KokoroVoice> kokoros = kokoro_voices();
  std::vector<VoiceEntry> voices;
  try {
    voices = list_voices(HubSettings::from_environment());
  } catch (const Error& error) {
    if (std::ranges::none_of(kokoros, &KokoroVoice::is_cached)) throw;
    warn(fmt::format("this list lacks Piper's voices: {}", error.what()));
  }
  for (const KokoroVoice& voice : kokoros) {
    const KokoroLanguage& language = kokoro_language(voice.name);
    voices.push_back({.name = voice.name,
                      .family = "kokoro",
                      .language = voice.language,
                      .language_name = std::string(language.name),
                      .country = std::string(language.country),
                      .speakers = 1,
                      .bytes = kKokoroBytes,
                      .cached = voice.is_cached});
  }
  return voices;
}

// Each of Kokoro's voices, or else the one.
std::vector<VoiceEntry> voices_in(const std::filesystem::path& file) {
  check_if_packed(file);
  const VoiceConfig config = Voice::open(file, {.has_all_languages = true}).config;
  const VoiceEntry whole = {.name = file.stem(),
                            .family = std::string(config.family->traits().name),
                            .language = config.language(),
                            .speakers = static_cast<uint64_t>(config.speakers),
                            .bytes = std::filesystem::file_size(file),
                            .cached = true};
  if (whole.family != "kokoro") return {whole};
  std::vector<VoiceEntry> voices;
  for (const auto& speaker : config.speaker_ids) {
    VoiceEntry& voice = voices.emplace_back(whole);
    voice.name = speaker.first;
    voice.language = kokoro_language(voice.name).code;
    voice.speakers = 1;
  }
  return voices;
}

class Voices : public Command {
 public:
  void declare(Options& options) override {
    options.add(
        "FILTER", filter_,
        "Part of a name, family, language or country (en_GB, german, kokoro), or a LEF file");
    options.flag("--json", json_, "Print the result as JSON");
  }

  void run() override {
    const std::u32string filter = search_form(filter_);
    std::vector<Json> entries;
    Table rows = {{"VOICE", "FAMILY", "LANGUAGE", "SPEAKERS", "SIZE"}};
    const bool is_file = is_packed_file(filter_);
    for (const VoiceEntry& voice : is_file ? voices_in(filter_) : all_voices()) {
      if (!is_file && !matches(voice, filter)) continue;
      entries.push_back(to_json(voice));
      rows.push_back(to_row(voice));
    }
    if (json_) {
      print_json(entries);
    } else if (entries.empty()) {
      warn(fmt::format("no voice matches '{}'; `linnet voices` lists them all", filter_));
    } else {
      print(format_table(rows));
    }
  }

 private:
  std::string filter_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> voices_command() { return std::make_unique<Voices>(); }

}  // namespace linnet::cli
