#include "tasks/packing/pack_extension.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "formats/lef/coding_matrix.h"
#include "formats/lefx/delta.h"
#include "hub/resolve.h"
#include "tasks/packing/lora.h"
#include "tasks/speech/effect_rack.h"

namespace linnet::packing {
namespace {

namespace fs = std::filesystem;
using Reader = std::shared_ptr<const lef::Reader>;

// Each row gets the scale at which its largest element has the code `largest`.
lef::CodedTensor quantized(const Tensor& tensor, float largest) {
  // A scale for every few elements would cost more than it saves.
  constexpr int64_t kShortestRow = 32;
  const Shape sides = lefx::as_matrix(tensor).shape;
  const int64_t rows = sides[1] >= kShortestRow ? sides[0] : 1;
  const int64_t length = tensor.elements() / rows;
  lef::CodedMatrix matrix = {lef::Numbers::kUniform, {1, rows, length}};
  for (int64_t row = 0; row < rows; ++row) {
    const std::span elements = tensor.span<const float>().subspan(row * length, length);
    const auto [low, high] = std::ranges::minmax(elements);
    const float scale = std::max(std::max(-low, high) / largest, std::numeric_limits<float>::min());
    matrix.scales.push_back(scale);
    for (const float element : elements) {
      matrix.codes.push_back(static_cast<int16_t>(std::lround(element / scale)));
    }
  }
  return lef::encode_matrix(matrix, tensor.dtype, tensor.shape);
}

lefx::LossyForms lossy_forms(const ExtensionOptions& options) {
  lefx::LossyForms forms = {options.rank};
  if (options.delta.empty()) return forms;
  forms.quantize = [largest = options.delta == "int4" ? 7.0F : 127.0F](const Tensor& tensor) {
    return quantized(tensor, largest);
  };
  return forms;
}

// Its dependencies, as they would be found beside the output. They need not exist yet.
std::vector<lefx::Attached> dependencies_of(const lefx::Manifest& manifest, const Reader& base,
                                            const fs::path& output) {
  if (manifest.dependencies.empty()) return {};
  std::string bytes;
  lef::Writer writer(&bytes, {.family = lef::Family::kExtension});
  const lefx::Manifest bare = {.name = manifest.name, .dependencies = manifest.dependencies};
  writer.add_file(lefx::kManifestFile, Json::object(bare.members()).text());
  writer.commit();
  const lefx::Request request = {std::make_shared<lefx::Extension>(
      lef::Reader::copying(output.string(), bytes, lef::Family::kExtension),
      ("." / output).parent_path())};
  try {
    std::vector<lefx::Attached> all = lefx::Attachments(base->name(), base)
                                          .with({&request, 1})
                                          .active([](const lefx::Extension&) { return true; });
    all.pop_back();
    return all;
  } catch (const Error& error) {
    warn(fmt::format("the variant is compared with the base alone: {}", error.what()));
    return {};
  }
}

Reader open_variant(PackOptions options) {
  options.measures = false;
  options.compress = false;
  const auto bytes = std::make_shared<std::string>();
  pack_in_memory(options, bytes);
  return lef::Reader::borrowing(options.model, {*bytes, bytes});
}

void check_same_task(const Reader& variant, const Reader& base) {
  const Manifest::Task own = Manifest::of(folder_of(variant)).task;
  const Manifest::Task wanted = Manifest::of(folder_of(base)).task;
  if (own == wanted) return;
  fail(ErrorCode::kInvalidArgument, "{} is no variant of {}: its task is '{}', and not '{}'{}",
       variant->name(), base->name(), name_of(own), name_of(wanted),
       wanted == Manifest::Task::kSpeech ? "; is its config beside it?" : "");
}

lefx::Loss add_model(lefx::Draft& draft, const Reader& base, const PackOptions& variant,
                     const ExtensionOptions& options) {
  if (const std::optional<fs::path> adapter = find_adapter(variant.model)) {
    if (options.rank > 0 || !options.delta.empty() || !variant.weights.empty()) {
      warn("an adapter is stored as it is, whatever --rank, --delta and --weights say");
    }
    add_adapter(draft, *base, *adapter);
    return {};
  }
  const Reader packed = open_variant(variant);
  check_same_task(packed, base);
  return lefx::add_difference(draft, base, dependencies_of(draft.manifest(), base, variant.output),
                              *packed, lossy_forms(options));
}

lefx::Kind likely_kind(const ExtensionRecipe& recipe, const Reader& base, bool has_model) {
  const lefx::Manifest& manifest = recipe.manifest;
  if (manifest.profile) return lefx::Kind::kSpeaker;
  if (recipe.lexicon || !manifest.phoneme_map.empty() || !manifest.phonemizer.empty()) {
    return lefx::Kind::kLanguage;
  }
  if (has_model && Manifest::of(folder_of(base)).task == Manifest::Task::kSpeech) {
    return lefx::Kind::kSpeaker;
  }
  const bool has_effects = !manifest.effects.empty() || !manifest.plugins.empty();
  return has_effects ? lefx::Kind::kEffect : lefx::Kind::kAdapter;
}

Reader open_base(const std::string& name, const fs::path& output) {
  const fs::path path = resolve_model(name);
  std::error_code absent;
  if (!lef::is_lef(path) && !lef::is_file_of(lef::Family::kExtension, path)) {
    fail(ErrorCode::kInvalidArgument, "the base {} is not a LEF file; make one with `linnet pack`",
         name);
  }
  if (fs::equivalent(path, output, absent)) {
    fail(ErrorCode::kInvalidArgument, "the extension would replace its base {}; name another file",
         name);
  }
  Reader base = lef::Reader::open(path);
  base->check();
  return base;
}

}  // namespace

ExtensionReport pack_extension(const PackOptions& variant, const ExtensionOptions& options) {
  const ExtensionRecipe& recipe = options.recipe;
  const bool has_model = !variant.model.empty();
  // Reading it back finds all that would stop the file from opening.
  lefx::Manifest manifest =
      lefx::Manifest::read(JsonField::parse(Json::object(recipe.manifest.members()).text()));
  check_effects(manifest);
  if (has_model && !options.base) fail(ErrorCode::kInvalidArgument, "a variant needs its base");
  const Reader base = options.base ? open_base(*options.base, variant.output) : nullptr;
  if (!recipe.has_kind) manifest.kind = likely_kind(recipe, base, has_model);

  ExtensionReport report;
  if (base != nullptr) {
    manifest.base = lefx::base_model_of(*base);
    report.base_bytes = base->header().file_size();
    report.base_tensors = base->tensor_names().size();
  }
  lefx::Draft draft(variant.output, std::move(manifest));
  if (has_model) report.loss = add_model(draft, base, variant, options);
  if (recipe.lexicon) draft.writer().add_file(lefx::kLexiconFile, *recipe.lexicon);
  for (const auto& [plugin, data] : recipe.plugin_data) {
    draft.writer().add_file(std::string(lefx::kPluginFolder) + plugin, data);
  }
  report.file = draft.commit();
  report.manifest = draft.manifest();
  return report;
}

}  // namespace linnet::packing
