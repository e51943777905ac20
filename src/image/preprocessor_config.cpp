#include "image/preprocessor_config.h"

#include <algorithm>
#include <cmath>

namespace linnet::image {
namespace {

constexpr int kMaxInputSide = 16384;

bool flag(const JsonField& field, bool fallback) {
  return field.present() ? field.boolean() : fallback;
}

int side(const JsonField& field, std::optional<int64_t> fallback = {}) {
  return static_cast<int>(field.integer(1, kMaxInputSide, fallback));
}

Triple triple(const JsonField& field, double lowest, Triple fallback) {
  if (!field.present()) return fallback;
  const std::vector<JsonField> numbers = field.is_list() ? field.elements() : std::vector{field};
  if (numbers.size() != 1 && numbers.size() != 3) field.reject("one number or three");
  for (size_t channel = 0; channel < 3; ++channel) {
    fallback[channel] = numbers[channel % numbers.size()].number(lowest, 1e6);
  }
  return fallback;
}

Normalization normalization(const JsonField& mean, const JsonField& deviation,
                            const Normalization& fallback) {
  return {triple(mean, -1e6, fallback.mean), triple(deviation, 1e-6, fallback.deviation)};
}

// One number, a list of the height and the width, or an object with both.
Size exact_size(const JsonField& field) {
  if (field.is_number()) return {side(field), side(field)};
  if (!field.is_list()) return {side(field["width"]), side(field["height"])};
  const std::vector<JsonField> sides = field.elements();
  if (sides.size() < 2) field.reject("a height and a width");
  return {side(sides.back()), side(sides[sides.size() - 2])};
}

Size enlarged(Size size, const JsonField& crop_fraction) {
  const double fraction = crop_fraction.number(0.1, 4, 0.875);
  return {std::max(static_cast<int>(size.width / fraction), 1),
          std::max(static_cast<int>(size.height / fraction), 1)};
}

Preprocessing of_timm(const JsonField& config) {
  Preprocessing steps = {.fit = Fit::kCrop, .crops_to_even = true, .filter = Filter::kBicubic};
  steps.size = config["input_size"].present() ? exact_size(config["input_size"]) : Size{224, 224};
  steps.scaled = enlarged(*steps.size, config["crop_pct"]);
  steps.normalization = normalization(config["mean"], config["std"], kImageNet);
  if (const JsonField name = config["interpolation"]; name.present()) {
    const auto* found = std::ranges::find(kFilterNames, name.text());
    if (found == kFilterNames.end()) name.reject("the name of one of Pillow's filters");
    steps.filter = static_cast<Filter>(found - kFilterNames.begin());
  }
  const std::string mode = config["crop_mode"].present() ? config["crop_mode"].text() : "center";
  if (mode == "squash") steps.fit = Fit::kStretch;
  if (mode == "border") steps.fit = Fit::kLetterbox;
  for (size_t channel = 0; channel < 3; ++channel) {
    steps.padding[channel] = std::nearbyint(255 * steps.normalization.mean[channel]);
  }
  return steps;
}

// A config may leave out what its processor's class has by default.
enum class Family : uint8_t { kPlain, kConvNext, kDetr, kClip };

Family family_of(const JsonField& config, const std::string& model_type) {
  std::string name = model_type;
  for (const char* key : {"feature_extractor_type", "image_processor_type"}) {
    if (config[key].present()) name = config[key].text();
  }
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto is_any = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](auto start) { return name.starts_with(start); });
  };
  if (is_any({"convnext", "resnet", "regnet", "poolformer"})) return Family::kConvNext;
  if (is_any({"detr", "conditional", "deformable", "yolos", "table"})) return Family::kDetr;
  return is_any({"clip", "bit", "mobilenet", "mobilevit"}) ? Family::kClip : Family::kPlain;
}

// Nothing if the size is exact.
std::optional<int> short_side(const JsonField& size, Family family) {
  if (size.is_object() && size["shortest_edge"].present()) return side(size["shortest_edge"]);
  if (family == Family::kPlain || size.is_object() || size.is_list()) return std::nullopt;
  return side(size, family == Family::kDetr ? 800 : family == Family::kConvNext ? 384 : 224);
}

void read_resizing(const JsonField& config, Family family, Preprocessing& steps) {
  constexpr int kUncroppedSide = 384;  // from here up, ConvNeXt's processor stretches
  const JsonField size = config["size"];
  const std::optional<int> shorter = short_side(size, family);
  if (size.is_object() && size["max_height"].present()) {
    steps.fit = Fit::kLetterboxCorner;
    steps.size = {side(size["max_width"]), side(size["max_height"])};
  } else if (!shorter) {
    steps.size = size.present() ? exact_size(size) : Size{224, 224};
  } else if (family == Family::kConvNext) {
    steps.size = {*shorter, *shorter};
    if (*shorter >= kUncroppedSide) return;
    steps.fit = Fit::kCrop;
    steps.scaled = enlarged(*steps.size, config["crop_pct"]);
  } else {
    steps.fit = Fit::kShortSide;
    steps.size = {*shorter, *shorter};
    steps.longest_side = side(size.is_object() ? size["longest_edge"] : config["max_size"],
                              family == Family::kDetr ? 1333 : kMaxInputSide);
  }
}

Preprocessing of_transformers(const JsonField& config, const std::string& model_type) {
  const Family family = family_of(config, model_type);
  Preprocessing steps;
  if (flag(config["do_resize"], true)) read_resizing(config, family, steps);
  if (const JsonField crop = config["crop_size"]; flag(config["do_center_crop"], crop.present())) {
    if (!steps.size) config["do_center_crop"].reject("false, since do_resize is");
    if (steps.fit == Fit::kShortSide) steps.fit = Fit::kCrop;
    if (!steps.scaled) steps.scaled = steps.size;
    steps.size = crop.present() ? exact_size(crop) : Size{224, 224};
  }
  const Filter usual = family == Family::kConvNext ? Filter::kBicubic : Filter::kBilinear;
  steps.filter = static_cast<Filter>(config["resample"].integer(0, 5, static_cast<int>(usual)));
  steps.is_bgr = flag(config["do_flip_channel_order"], false);

  if (flag(config["do_normalize"], !steps.is_bgr)) {
    steps.normalization = normalization(config["image_mean"], config["image_std"],
                                        family == Family::kDetr ? kImageNet : kMinusOneToOne);
  }
  const double white = flag(config["do_rescale"], true)
                           ? 255 * config["rescale_factor"].number(1e-9, 1e3, 1 / 255.0)
                           : 255;
  // EfficientNet's processor can take 1 off after it rescales, and divide by the deviation twice.
  const double offset = flag(config["rescale_offset"], false) ? 1 : 0;
  const Triple again = flag(config["include_top"], false)
                           ? triple(config["image_std"], 1e-6, kMinusOneToOne.deviation)
                           : kZeroToOne.deviation;
  for (size_t channel = 0; channel < 3; ++channel) {
    steps.normalization.mean[channel] = (steps.normalization.mean[channel] + offset) / white;
    steps.normalization.deviation[channel] *= again[channel] / white;
    steps.padding[channel] = 255 * steps.normalization.mean[channel];
  }
  return steps;
}

bool is_about_pictures(const JsonField& config) {
  constexpr std::array kKeys = {"size", "image_mean", "do_resize", "image_processor_type"};
  return std::ranges::any_of(kKeys, [&](const char* key) { return config[key].present(); });
}

}  // namespace

std::optional<Preprocessing> stated_preprocessing(const ModelPath& folder) {
  std::optional<Preprocessing> steps;
  std::string model_type;
  const auto consult = [&](const char* name, const auto& read) {
    if (!steps && (folder / name).exists()) read_json_file(folder / name, read);
  };
  consult("config.json", [&](const JsonField& config) {
    if (!config.is_object()) return;
    if (config["model_type"].is_text()) model_type = config["model_type"].text();
    if (config["pretrained_cfg"].present()) steps = of_timm(config["pretrained_cfg"]);
  });
  const auto read_processor = [&](const JsonField& root) {
    const JsonField config = root["image_processor"].present() ? root["image_processor"] : root;
    if (is_about_pictures(config)) steps = of_transformers(config, model_type);
  };
  consult("preprocessor_config.json", read_processor);
  consult("processor_config.json", read_processor);
  return steps;
}

}  // namespace linnet::image
