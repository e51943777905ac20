#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "audio/plugin.h"
#include "formats/lefx/attachments.h"

namespace linnet {

using EffectChain = std::vector<std::unique_ptr<Effect>>;

// An extension's effects and plug-ins, in order. It must outlive them. Errors name its file.
EffectChain effects_of(const lefx::Extension& extension,
                       const std::map<std::string, Plugin>& plugins, int sample_rate);

// Throws for an effect that is wrong whatever the voice.
void check_effects(const lefx::Manifest& manifest);
void check_effect(const JsonField& step);  // that of a plug-in always passes

// The effects of a voice's extensions, through one text. A chain that stops applying rings on.
class EffectRack {
 public:
  EffectRack() = default;
  EffectRack(std::span<const lefx::Attached> attached, const std::map<std::string, Plugin>& plugins,
             int sample_rate);

  bool empty() const { return slots_.empty(); }

  void set_active(std::span<const lefx::Attached> active);
  void process(std::span<float> samples);

  // How much silence must yet be processed for all to die away.
  int64_t tail() const;

 private:
  struct Slot {
    lefx::Attached attached;
    EffectChain chain;
    int64_t tail = 0;
    bool is_active = false;
    int64_t ringing = 0;  // what is left of the tail
  };

  std::vector<Slot> slots_;
  int64_t longest_tail_ = 0;
  std::vector<float> wet_;
};

}  // namespace linnet
