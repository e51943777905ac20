#include "models/timm.h"

#include <algorithm>
#include <array>
#include <utility>

namespace linnet::models {
namespace {

bool take(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

bool take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  return !digits.empty() && take(text, digits);
}

}  // namespace

// As in resnet50, resnet26d, wide_resnet50_2 and seresnext50_32x4d.
bool is_timm_resnet(std::string_view name) {
  if (!take(name, "wide_")) take(name, "se");
  if (!(take(name, "resnet") || take(name, "resnext")) || !take_digits(name)) return false;
  if (name.find_first_of("cdst") == 0) name.remove_prefix(1);  // other stems and shortcuts
  if (take(name, "_") && !take_digits(name)) return false;
  if (take(name, "x") && !(take_digits(name) && take(name, "d"))) return false;
  return name.empty();
}

// As in vit_base_patch16_224 and deit_tiny_patch16_224.
int64_t timm_vit_heads(std::string_view name) {
  constexpr auto kHeads = std::to_array<std::pair<std::string_view, int64_t>>(
      {{"tiny", 3}, {"small", 6}, {"base", 12}, {"large", 16}, {"huge", 16}});
  if (!take(name, "vit_") && !take(name, "deit_")) return 0;
  for (const auto& [size, heads] : kHeads) {
    if (!take(name, size)) continue;
    const bool is_plain = take(name, "_patch") && take_digits(name) && take(name, "_") &&
                          take_digits(name) && name.empty();
    return is_plain ? heads : 0;
  }
  return 0;
}

void require_timm_defaults(const JsonField& config, std::string_view pooling) {
  constexpr auto kKnown =
      std::to_array<std::string_view>({"num_classes", "in_chans", "img_size", "global_pool"});
  const JsonField arguments = config["model_args"];
  for (const std::string& key : arguments.keys()) {
    if (std::ranges::count(kKnown, key) == 0 && !key.starts_with("drop")) {
      arguments[key].reject("left out");
    }
  }
  for (const JsonField& stated : {config["global_pool"], arguments["global_pool"]}) {
    if (stated.present() && stated.text() != pooling) stated.reject(pooling);
  }
}

PictureInput read_timm_input(const JsonField& config) {
  const JsonField field = config["pretrained_cfg"]["input_size"];
  const std::vector<JsonField> sizes = field.elements();
  PictureInput input;
  if (field.present()) {
    if (sizes.size() != 3) field.reject("the channels, the height and the width");
    input = {sizes[0].integer(1, 1024), sizes[1].integer(1, 1 << 14), sizes[2].integer(1, 1 << 14)};
  }
  input.channels = config["model_args"]["in_chans"].integer(1, 1024, input.channels);
  return input;
}

}  // namespace linnet::models
