#include "models/rotary.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "models/architecture.h"

namespace linnet::models {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr double kSmall = 1e-6;
constexpr double kLarge = 1e15;

// `kept` is the share of a frequency that escapes the stretch.
float stretched(float frequency, double factor, double kept) {
  kept = std::clamp(kept, 0.0, 1.0);
  return static_cast<float>(frequency * (kept + (1 - kept) / factor));
}

// Pairs that turn often within the trained context keep their speed.
void scale_as_llama3(RotarySettings& settings, const JsonField& scaling, int64_t trained) {
  const double factor = scaling["factor"].number(kSmall, kLarge);
  const double few = scaling["low_freq_factor"].number(kSmall, kLarge);
  const double many = scaling["high_freq_factor"].number(few, kLarge);
  for (float& frequency : settings.frequencies) {
    const double turns = static_cast<double>(trained) * frequency / kTurn;
    frequency = stretched(frequency, factor, (turns - few) / std::max(many - few, kSmall));
  }
}

// Likewise, but with a ramp over the pairs' numbers, and a gain that sharpens attention.
void scale_as_yarn(RotarySettings& settings, const JsonField& scaling, int64_t trained,
                   double base) {
  const auto length = static_cast<double>(trained);
  const auto pairs = static_cast<double>(settings.frequencies.size());
  const double factor =
      scaling["factor"].number(kSmall, kLarge, static_cast<double>(settings.context) / length);
  const auto pair_with_turns = [&](const JsonField& turns, double fallback) {
    return pairs * std::log(length / (turns.number(kSmall, kLarge, fallback) * kTurn)) /
           std::log(base);
  };
  double first = pair_with_turns(scaling["beta_fast"], 32);
  double last = pair_with_turns(scaling["beta_slow"], 1);
  if (flag(scaling["truncate"], true)) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, 2 * pairs - 1);
  double pair = 0;
  for (float& frequency : settings.frequencies) {
    frequency =
        stretched(frequency, factor, 1 - (pair++ - first) / (first == last ? 0.001 : last - first));
  }

  const auto gain = [&](double weight) {
    return 1 + 0.1 * weight * std::log(std::max(factor, 1.0));
  };
  const double own = scaling["mscale"].number(0, kLarge, 0);
  const double all = scaling["mscale_all_dim"].number(0, kLarge, 0);
  settings.gain = static_cast<float>(scaling["attention_factor"].number(
      0, kLarge, own > 0 && all > 0 ? gain(own) / gain(all) : gain(1)));
  settings.context =
      std::max(settings.context, static_cast<int64_t>(std::min<double>(length * factor, kMaxSize)));
}

}  // namespace

RotarySettings RotarySettings::read(const JsonField& config, int64_t head_depth, int64_t context) {
  const JsonField scaling =
      config[config["rope_scaling"].present() ? "rope_scaling" : "rope_parameters"];
  const auto setting = [&](const std::string& name) {
    return (scaling[name].present() ? scaling : config)[name];
  };
  if (head_depth % 2 != 0 || setting("partial_rotary_factor").number(0, 1, 1) != 1) {
    fail(ErrorCode::kNotImplemented, "its rotary embedding must turn all of a head, in pairs");
  }
  const double base = setting("rope_theta").number(1 + kSmall, kLarge, 10000);
  RotarySettings settings = {.context = context};
  for (int64_t pair = 0; pair < head_depth / 2; ++pair) {
    // In float32, as the model was trained: far positions magnify the last bit.
    const float exponent = static_cast<float>(2 * pair) / static_cast<float>(head_depth);
    settings.frequencies.push_back(1 / std::pow(static_cast<float>(base), exponent));
  }

  const JsonField type = scaling[scaling["rope_type"].present() ? "rope_type" : "type"];
  const std::string name = type.present() ? type.text() : "default";
  const int64_t trained = setting("original_max_position_embeddings").integer(1, kMaxSize, context);
  if (name == "linear") {
    const double factor = scaling["factor"].number(kSmall, kLarge);
    for (float& frequency : settings.frequencies) frequency = stretched(frequency, factor, 0);
  } else if (name == "llama3") {
    scale_as_llama3(settings, scaling, trained);
  } else if (name == "yarn") {
    scale_as_yarn(settings, scaling, trained, base);
  } else if (name != "default" && name != "dynamic") {  // which differs only past the context
    type.reject("default, linear, dynamic, llama3 or yarn");
  }
  return settings;
}

Rotary::Rotary(const RotarySettings& settings, const Expr& positions)
    : cosines_(positions), sines_(positions) {
  Builder& builder = positions.builder();
  builder.set_name("rotary");
  const Expr frequencies(builder, builder.constant(Tensor::floats(
                                      {std::ssize(settings.frequencies)}, settings.frequencies)));
  // In float64, whose sine stays accurate for a hundred thousand radians.
  const Expr angles = (positions.cast(DType::kF32).unsqueeze(1) * frequencies).cast(DType::kF64);
  cosines_ = angles.apply("Cos").cast(DType::kF32) * settings.gain;
  sines_ = angles.apply("Sin").cast(DType::kF32) * settings.gain;
}

// Swapping the halves is a view, so all of this fuses into one pass.
Expr Rotary::turn(const Expr& heads) const {
  Builder& builder = heads.builder();
  const Dims angles = {cosines_.size(0), 1, 1, cosines_.size(1)};
  const Expr signs(builder, builder.constant(Tensor::floats({2, 1}, {-1, 1})));
  const Expr halves =
      heads.reshape({heads.size(0), heads.size(1), heads.size(2), 2, cosines_.size(1)});
  return (halves * cosines_.reshape(angles) +
          halves.slice(3, 1, 2, -1) * (sines_.reshape(angles) * signs))
      .reshape(heads->shape);
}

}  // namespace linnet::models
