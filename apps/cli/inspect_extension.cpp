#include "inspect_extension.h"

#include "formats/lefx/delta.h"
#include "formats/lefx/extension.h"
#include "print.h"

namespace linnet::cli {
namespace {

using Kind = lef::Entry::Kind;

void add_row(Table& rows, const std::string& name, const std::string& value) {
  if (!value.empty()) rows.push_back({on_one_line(name), on_one_line(value)});
}

std::string interval_text(const std::optional<lefx::SpeakerProfile::Interval>& ends,
                          std::string_view unit) {
  return ends ? fmt::format("{} to {} {}", (*ends)[0], (*ends)[1], unit) : "";
}

Table facts_of(const lefx::Extension& extension) {
  const lefx::Manifest& manifest = extension.manifest();
  const lef::Header& header = extension.reader().header();
  Table rows;
  add_row(rows, "file", extension.file());
  add_row(rows, "format", fmt::format("LEFX {}.{}", header.major_version, header.minor_version));
  add_row(rows, "size", bytes_text(header.file_size()));
  add_row(rows, "hash", header.hash.to_string());
  add_row(rows, "name", manifest.name);
  add_row(rows, "version", manifest.version);
  add_row(rows, "kind", std::string(name_of(manifest.kind)));
  add_row(rows, "author", manifest.author);
  add_row(rows, "description", manifest.description);
  add_row(rows, "license", manifest.license);
  add_row(rows, "base", manifest.base ? manifest.base->describe() : "any voice");
  add_row(rows, "blend", fmt::format("{}", manifest.blend));
  add_row(rows, "for languages", join(manifest.activation.languages, ", "));
  add_row(rows, "for speakers", join(manifest.activation.speakers, ", "));
  add_row(rows, "tensors", describe_forms(manifest));
  add_row(rows, "replaces", join(replaced_parts(extension.reader().entries()), ", "));
  add_row(rows, "removes", join(manifest.removed_files, ", "));
  add_row(rows, "phonemizer", manifest.phonemizer);
  if (const auto lexicon = extension.lexicon())
    add_row(rows, "lexicon", bytes_text(lexicon->size()));
  return rows;
}

Table profile_of(const lefx::Manifest& manifest) {
  Table rows;
  if (!manifest.profile) return rows;
  const lefx::SpeakerProfile& profile = *manifest.profile;
  add_row(rows, "gender", profile.gender);
  add_row(rows, "age range", interval_text(profile.age_range, "years"));
  add_row(rows, "tone", profile.tone);
  add_row(rows, "speed", fmt::format("{}", profile.speed));
  add_row(rows, "pitch range", interval_text(profile.pitch_range, "Hz"));
  add_row(rows, "formant shift", fmt::format("{} semitones", profile.formant_shift));
  add_row(rows, "accent strength", fmt::format("{}", manifest.blend));
  return rows;
}

Table tensors_of(const lefx::Extension& extension) {
  Table rows;
  for (const lefx::Change& change : extension.manifest().changes) {
    uint64_t bytes = 0;
    std::vector<std::string> parts;
    if (change.from != change.name) parts.push_back("from " + change.from);
    for (const auto& [role, part] : lefx::Delta::parts_of(change, extension.reader())) {
      bytes +=
          extension.reader().find(Kind::kTensor, lefx::part_name(role, change.name))->stored_size;
      parts.push_back(
          fmt::format("{} {}{}", role, name_of(part.dtype()), part.shape().to_string()));
    }
    rows.push_back({on_one_line(change.name), std::string(name_of(change.form)), bytes_text(bytes),
                    on_one_line(join(parts, ", "))});
  }
  return rows;
}

std::string text_of(const lefx::Extension& extension) {
  const lefx::Manifest& manifest = extension.manifest();
  Table dependencies;
  for (const lefx::Dependency& needed : manifest.dependencies) {
    add_row(dependencies, needed.name, needed.range.text());
  }
  Table phonemes;
  for (const auto& [from, to] : manifest.phoneme_map) {
    add_row(phonemes, from, to.empty() ? "(nothing)" : to);
  }
  Table effects;
  for (const JsonField& effect : manifest.effects) effects.push_back({on_one_line(effect.dump())});
  Table plugins;
  for (const lefx::PluginUse& plugin : manifest.plugins) {
    add_row(plugins, plugin.name,
            bytes_text(extension.plugin_data(plugin.name).size()) +
                (plugin.is_optional ? ", optional" : ""));
  }
  return format_table(facts_of(extension)) + format_section("Dependencies", dependencies) +
         format_section("Profile", profile_of(manifest)) + format_section("Phonemes", phonemes) +
         format_section("Effects", effects) + format_section("Plug-ins", plugins) +
         format_section("Tensors", tensors_of(extension));
}

Json json_of(const lefx::Extension& extension) {
  const lef::Header& header = extension.reader().header();
  Json::Members members = {
      {"file", extension.file()},
      {"format", "lefx"},
      {"format_version", fmt::format("{}.{}", header.major_version, header.minor_version)},
      {"bytes", header.file_size()},
      {"hash", header.hash.to_string()},
      {"timestamp", header.timestamp},
      {"lexicon_bytes", extension.lexicon().value_or("").size()},
      {"files", replaced_parts(extension.reader().entries())}};
  for (auto& member : extension.manifest().members()) members.push_back(std::move(member));
  return Json::object(members);
}

}  // namespace

bool is_extension(const std::filesystem::path& path) {
  return lef::is_file_of(lef::Family::kExtension, path);
}

void print_extension(const std::filesystem::path& path, bool json) {
  const std::shared_ptr<const lefx::Extension> extension = lefx::Extension::open(path);
  json ? print_json(json_of(*extension)) : print(text_of(*extension));
}

std::map<std::string, size_t> count_forms(const lefx::Manifest& manifest) {
  std::map<std::string, size_t> counts;
  for (const lefx::Change& change : manifest.changes) ++counts[std::string(name_of(change.form))];
  return counts;
}

std::string describe_forms(const lefx::Manifest& manifest) {
  std::vector<std::string> parts;
  for (const auto& [form, count] : count_forms(manifest)) {
    parts.push_back(fmt::format("{} {}", count, form));
  }
  return join(parts, ", ");
}

std::vector<std::string> replaced_parts(std::span<const lef::Entry> entries) {
  std::vector<std::string> names;
  for (const lef::Entry& entry : entries) {
    if (entry.kind == Kind::kGraph || entry.kind == Kind::kOnnxGraph) {
      names.push_back(fmt::format("the graph '{}'", entry.name));
    } else if (entry.kind == Kind::kFile && entry.name.starts_with(lefx::kModelFolder)) {
      names.push_back(entry.name.substr(lefx::kModelFolder.size()));
    }
  }
  return names;
}

}  // namespace linnet::cli
