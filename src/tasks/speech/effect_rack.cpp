#include "tasks/speech/effect_rack.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace linnet {
namespace {

bool is_plugin(const JsonField& step) {
  return step["type"].is_text() && step["type"].text() == "plugin";
}

// The plug-in whose place in the chain this step marks, if it does.
const lefx::PluginUse* plugin_at(const JsonField& step, const lefx::Manifest& manifest) {
  if (!is_plugin(step)) return nullptr;
  const std::string name = step["name"].text();
  const auto found = std::ranges::find(manifest.plugins, name, &lefx::PluginUse::name);
  if (found != manifest.plugins.end()) return &*found;
  fail(ErrorCode::kModel, "the effects use the plug-in '{:.200}', which is not among the plugins",
       name);
}

}  // namespace

EffectChain effects_of(const lefx::Extension& extension,
                       const std::map<std::string, Plugin>& plugins, int sample_rate) {
  const lefx::Manifest& manifest = extension.manifest();
  EffectChain chain;
  std::set<const lefx::PluginUse*> placed;
  const auto add_plugin = [&](const lefx::PluginUse& use) {
    placed.insert(&use);
    if (const auto found = plugins.find(use.name); found != plugins.end()) {
      chain.push_back(found->second.make_effect(extension.plugin_data(use.name), sample_rate));
    } else if (!use.is_optional) {
      fail(ErrorCode::kInvalidArgument,
           "it needs the plug-in '{}', and code is never loaded unasked; name its library with "
           "--plugin, or in the options of attaching",
           use.name);
    }
  };
  try {
    for (const JsonField& step : manifest.effects) {
      if (const lefx::PluginUse* use = plugin_at(step, manifest)) {
        add_plugin(*use);
      } else {
        chain.push_back(make_effect(step, sample_rate));
      }
    }
    for (const lefx::PluginUse& use : manifest.plugins) {
      if (!placed.contains(&use)) add_plugin(use);
    }
  } catch (const Error& error) {
    throw error.within(extension.file());
  }
  return chain;
}

void check_effect(const JsonField& step) {
  constexpr int kAnyRate = 16'000;
  if (!is_plugin(step)) make_effect(step, kAnyRate);
}

void check_effects(const lefx::Manifest& manifest) {
  for (const JsonField& step : manifest.effects) {
    if (plugin_at(step, manifest) == nullptr) check_effect(step);
  }
}

EffectRack::EffectRack(std::span<const lefx::Attached> attached,
                       const std::map<std::string, Plugin>& plugins, int sample_rate)
    : longest_tail_(std::llround(Effect::kMaxTailSeconds * sample_rate)) {
  for (const lefx::Attached& one : attached) {
    if (one.blend == 0) continue;
    Slot slot = {one, effects_of(*one.extension, plugins, sample_rate)};
    for (const std::unique_ptr<Effect>& effect : slot.chain) slot.tail += effect->tail();
    if (!slot.chain.empty()) slots_.push_back(std::move(slot));
  }
}

void EffectRack::set_active(std::span<const lefx::Attached> active) {
  for (Slot& slot : slots_) slot.is_active = std::ranges::count(active, slot.attached) > 0;
}

void EffectRack::process(std::span<float> samples) {
  if (samples.empty()) return;
  for (Slot& slot : slots_) {
    if (slot.is_active) {
      wet_.assign(samples.begin(), samples.end());
      // One of these would stay in a filter for good.
      std::ranges::replace_if(wet_, [](float sample) { return !std::isfinite(sample); }, 0.0F);
      slot.ringing = slot.tail;
    } else {
      wet_.assign(std::min<size_t>(samples.size(), slot.ringing), 0);
      slot.ringing -= std::ssize(wet_);
    }
    if (wet_.empty()) continue;
    for (const std::unique_ptr<Effect>& effect : slot.chain) effect->process(wet_);
    const auto wet_share = static_cast<float>(slot.attached.blend);
    const float dry_share = slot.is_active ? 1 - wet_share : 1;
    for (size_t index = 0; index < wet_.size(); ++index) {
      samples[index] = dry_share * samples[index] + wet_share * wet_[index];
    }
  }
}

int64_t EffectRack::tail() const {
  int64_t longest = 0;
  for (const Slot& slot : slots_) {
    // An active chain goes on being fed by the tails before it.
    const bool is_fed = slot.is_active && longest > 0;
    longest = is_fed ? longest + slot.tail : std::max(longest, slot.ringing);
  }
  return std::min(longest, longest_tail_);
}

}  // namespace linnet
