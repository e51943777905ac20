#include "pack_extension.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/log.h"
#include "command.h"
#include "inspect_extension.h"
#include "print.h"
#include "tasks/packing/lora.h"

namespace linnet::cli {
namespace {

constexpr size_t kNone = std::string::npos;

// `form` is as "--plugin-data takes NAME=FILE".
std::pair<std::string, std::string> split(const std::string& text, char at, std::string_view form) {
  const size_t place = text.find(at);
  if (place == kNone || place == 0) throw UsageError(fmt::format("{}, not '{}'", form, text));
  return {text.substr(0, place), text.substr(place + 1)};
}

std::optional<double> as_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const bool is_one = error == std::errc() && end == text.end() && std::isfinite(number);
  return is_one ? std::optional(number) : std::nullopt;
}

lefx::SpeakerProfile::Interval interval_of(const std::string& text, std::string_view flag) {
  const std::string form = fmt::format("{} takes LOW-HIGH", flag);
  const auto [low, high] = split(text, '-', form);
  const std::optional<double> first = as_number(low);
  const std::optional<double> last = as_number(high);
  if (!first || !last) throw UsageError(fmt::format("{}, not '{}'", form, text));
  return {*first, *last};
}

// "echo:delay=0.3,level=0.4", or the same as a JSON object.
JsonField effect_of(const std::string& text) {
  if (text.starts_with('{')) return JsonField::parse_strict(text);
  size_t end = text.find(':');
  Json::Members members = {{"type", text.substr(0, end)}};
  while (end != kNone) {
    const size_t begin = end + 1;
    end = text.find(',', begin);
    const auto [key, value] =
        split(text.substr(begin, end - begin), '=', "--effect takes TYPE:NAME=VALUE,...");
    const std::optional<double> number = as_number(value);
    members.emplace_back(key, number ? Json(*number) : Json(value));
  }
  return JsonField::parse(Json::object(members).text());
}

void add_dependency(lefx::Manifest& manifest, const std::string& text) {
  const size_t end = text.find_first_of("@<>=^~");
  std::string name = text.substr(0, end);
  name.erase(name.find_last_not_of(' ') + 1);
  const std::string range = end == kNone ? "*" : text.substr(text[end] == '@' ? end + 1 : end);
  std::erase_if(manifest.dependencies,
                [&](const lefx::Dependency& old) { return old.name == name; });
  manifest.dependencies.push_back({name, lefx::VersionRange(range)});
}

void add_words(lefx::Manifest& manifest, const lef::Metadata& words) {
  const std::map<std::string, std::string*> fields = {{"name", &manifest.name},
                                                      {"version", &manifest.version},
                                                      {"author", &manifest.author},
                                                      {"description", &manifest.description},
                                                      {"license", &manifest.license}};
  for (const auto& [key, value] : words) {
    if (fields.contains(key)) *fields.at(key) = value;
  }
}

double lost_share(const lefx::Loss& loss) {
  return loss.error > 0 ? std::sqrt(loss.error / loss.change) : 0;
}

double share_of_base(const packing::ExtensionReport& report) {
  return static_cast<double>(report.file.header.file_size()) /
         static_cast<double>(report.base_bytes);
}

Json report_json(const packing::ExtensionReport& report, const std::string& output) {
  const std::map<std::string, size_t> forms = count_forms(report.manifest);
  return Json::object({{"output", output},
                       {"name", report.manifest.name},
                       {"kind", name_of(report.manifest.kind)},
                       {"bytes", report.file.header.file_size()},
                       {"base_bytes", report.base_bytes},
                       {"ratio", share_of_base(report)},
                       {"hash", report.file.header.hash.to_string()},
                       {"tensors", report.manifest.changes.size()},
                       {"forms", Json::object({forms.begin(), forms.end()})},
                       {"files", replaced_parts(report.file.entries)},
                       {"error", lost_share(report.loss)}});
}

std::string report_text(const packing::ExtensionReport& report, const std::string& output) {
  const lefx::Manifest& manifest = report.manifest;
  Table rows = {{"size", bytes_text(report.file.header.file_size())}};
  if (report.base_bytes > 0) {
    rows[0][1] += fmt::format(" ({:.1f}% of the base's {})", 100 * share_of_base(report),
                              bytes_text(report.base_bytes));
  }
  if (!manifest.changes.empty()) {
    rows.push_back(
        {"tensors", fmt::format("{} changes to the base's {}: {}", manifest.changes.size(),
                                report.base_tensors, describe_forms(manifest))});
    const double lost = lost_share(report.loss);
    rows.push_back({"error", lost > 0 ? fmt::format("{:.3g}% of the change", 100 * lost) : "none"});
  }
  const std::vector<std::string> replaced = replaced_parts(report.file.entries);
  if (!replaced.empty()) rows.push_back({"replaces", on_one_line(join(replaced, ", "))});
  return format_table(rows) + '\n' +
         on_one_line(fmt::format("Wrote {}, the {} extension '{}' {}, for {}.", output,
                                 name_of(manifest.kind), manifest.name, manifest.version,
                                 manifest.base ? manifest.base->describe() : "any voice")) +
         '\n';
}

}  // namespace

void PackExtensionFlags::declare(Options& options) {
  options.add("--base", base_, "Write a LEFX, with only the difference from this LEF")
      .value_name("FILE");
  options.add("--rank", rank_, "LEFX: store differences as products of this rank, losing the rest")
      .range(1, 4096);
  options.add("--delta", delta_, "LEFX: round the differences").choices({"int8", "int4"});
  options.add("--manifest", manifest_, "LEFX: all that follows, as JSON").value_name("FILE");
  options.add("--kind", kind_, "LEFX: what it is (default: by what it holds)")
      .choices({"speaker", "language", "effect", "adapter"});
  options.add("--depends", dependencies_, "LEFX: another that it needs; may be repeated")
      .value_name("NAME[@RANGE]");
  options.add("--blend,--accent-strength", blend_, "LEFX: how strongly it applies (default: 1)")
      .range(0, lefx::kMaxBlend);
  options.add("--when-language", languages_, "LEFX: apply only to this language; may be repeated")
      .value_name("CODE");
  options.add("--when-speaker", speakers_, "LEFX: apply only to this speaker, who may be a new one")
      .value_name("SPEAKER");
  declare_speech(options);
}

void PackExtensionFlags::declare_speech(Options& options) {
  options.add("--gender", gender_, "LEFX: of its speaker").value_name("TEXT");
  options.add("--age-range", age_range_, "LEFX: in years").value_name("LOW-HIGH");
  options.add("--tone", tone_, "LEFX: such as warm").value_name("TEXT");
  options.add("--speed", speed_, "LEFX: multiplies the speed").range(0.1, 10);
  options.add("--pitch-range", pitch_range_, "LEFX: where the pitch lies, in Hz")
      .value_name("LOW-HIGH");
  options.add("--formant-shift", formant_shift_, "LEFX: in semitones").range(-12, 12);
  options.add("--lexicon", lexicon_, "LEFX: pronunciations").value_name("FILE");
  options.add("--phonemizer", phonemizer_, "LEFX: read text with this espeak-ng voice")
      .value_name("VOICE");
  options.add("--map-phoneme", phonemes_, "LEFX: replace some IPA; may be repeated")
      .value_name("FROM=TO");
  options.add("--effect", effects_, "LEFX: as echo:delay=0.3,level=0.4; may be repeated")
      .value_name("EFFECT");
  options.add("--plugin-data", plugin_data_, "LEFX: bytes for a plug-in, which it then needs")
      .value_name("NAME=FILE");
}

bool PackExtensionFlags::has_profile() const {
  return gender_ || age_range_ || tone_ || speed_ || pitch_range_ || formant_shift_;
}

bool PackExtensionFlags::has_content() const {
  return manifest_ || has_profile() || lexicon_ || phonemizer_ || !dependencies_.empty() ||
         !phonemes_.empty() || !effects_.empty() || !plugin_data_.empty();
}

bool PackExtensionFlags::are_used(const packing::PackOptions& pack) const {
  const bool is_asked = base_ || has_content() || kind_ || blend_ || rank_ > 0 || !delta_.empty() ||
                        !languages_.empty() || !speakers_.empty();
  if (!is_asked && pack.output.extension() != ".lefx") {
    if (pack.model.empty()) throw UsageError("MODEL is required");
    if (!packing::find_adapter(pack.model)) return false;
    throw UsageError("an adapter becomes an extension; give --base BASE.lef -o NAME.lefx");
  }
  if (pack.output.extension() == ".lef") {
    throw UsageError("these options make an extension, so call the output NAME.lefx");
  }
  if (!pack.model.empty() && !base_) {
    throw UsageError("an extension holds a model's difference from another; name that with --base");
  }
  if (pack.model.empty() && !has_content()) {
    throw UsageError("give the extension something to hold: a MODEL, --effect or --lexicon, say");
  }
  return true;
}

void PackExtensionFlags::add_profile(lefx::Manifest& manifest) const {
  if (!has_profile()) return;
  lefx::SpeakerProfile profile = manifest.profile.value_or(lefx::SpeakerProfile());
  profile.gender = gender_.value_or(profile.gender);
  profile.tone = tone_.value_or(profile.tone);
  profile.speed = speed_.value_or(profile.speed);
  profile.formant_shift = formant_shift_.value_or(profile.formant_shift);
  if (age_range_) profile.age_range = interval_of(*age_range_, "--age-range");
  if (pitch_range_) profile.pitch_range = interval_of(*pitch_range_, "--pitch-range");
  manifest.profile = std::move(profile);
}

// A flag wins over the manifest, or adds to its list.
packing::ExtensionRecipe PackExtensionFlags::recipe(const packing::PackOptions& pack) const {
  const std::string name = pack.output.stem().string();
  packing::ExtensionRecipe recipe = {{.name = name}};
  if (manifest_) recipe = packing::ExtensionRecipe::read(*manifest_, name);
  lefx::Manifest& manifest = recipe.manifest;
  add_words(manifest, pack.metadata);
  add_profile(manifest);
  if (kind_) manifest.kind = lefx::kind_named(*kind_);
  recipe.has_kind = recipe.has_kind || kind_;
  manifest.blend = blend_.value_or(manifest.blend);
  manifest.phonemizer = phonemizer_.value_or(manifest.phonemizer);
  for (const std::string& text : dependencies_) add_dependency(manifest, text);
  std::ranges::copy(languages_, std::back_inserter(manifest.activation.languages));
  std::ranges::copy(speakers_, std::back_inserter(manifest.activation.speakers));
  std::ranges::transform(effects_, std::back_inserter(manifest.effects), effect_of);
  if (lexicon_) recipe.add_lexicon(*lexicon_);
  for (const std::string& text : phonemes_) {
    const auto [from, to] = split(text, '=', "--map-phoneme takes FROM=TO");
    manifest.phoneme_map[from] = to;
  }
  for (const std::string& text : plugin_data_) {
    const auto [plugin, file] = split(text, '=', "--plugin-data takes NAME=FILE");
    recipe.add_plugin_data(plugin, file);
  }
  return recipe;
}

void PackExtensionFlags::run(const packing::PackOptions& pack, bool json) const {
  const packing::ExtensionReport report =
      packing::pack_extension(pack, {base_, recipe(pack), rank_, delta_});
  if (!pack.model.empty() && report.manifest.changes.empty()) {
    warn(fmt::format("{} has the same weights as its base", pack.model));
  }
  if (report.base_bytes > 0 && !pack.model.empty() && share_of_base(report) > 1) {
    warn(
        "the extension is larger than its base; give the options that the base was packed with, "
        "such as --weights or --calibrate");
  }
  const std::string output = pack.output.string();
  if (output == "/dev/stdout") return;
  json ? print_json(report_json(report, output)) : print(report_text(report, output));
}

}  // namespace linnet::cli
