// Effects on a stream of mono audio. docs/lefx.md gives each one's formula.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

namespace linnet {

class JsonField;

// For one thread at a time. How the samples are divided among calls changes nothing.
class Effect {
 public:
  static constexpr double kMaxTailSeconds = 60;

  virtual ~Effect() = default;

  virtual void process(std::span<float> samples) = 0;

  // How many samples it takes to die away once its input is silent.
  virtual int64_t tail() const { return 0; }
};

// `step` is as {"type": "echo", "delay": 0.3}. Throws for a type or a setting that is unknown.
std::unique_ptr<Effect> make_effect(const JsonField& step, int sample_rate);

}  // namespace linnet
