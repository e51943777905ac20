// The manifest of a staged voice, as docs/staged-voices.md specifies it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor.h"
#include "ir/attributes.h"

namespace linnet {

class JsonField;

// The wires that the engine supplies.
inline constexpr std::string_view kIdsWire = "ids";
inline constexpr std::string_view kLengthWire = "length";
inline constexpr std::string_view kSpeakerWire = "speaker";
inline constexpr std::string_view kLengthScaleWire = "length_scale";
inline constexpr std::string_view kSpeedWire = "speed";
inline constexpr std::string_view kScalesWire = "scales";
inline constexpr std::array<std::string_view, 3> kScaleWires = {"noise_scale", kLengthScaleWire,
                                                                "noise_w"};  // as in kScalesWire

// "STAGE", "STAGE.OUTPUT", or one that the engine supplies.
struct WireName {
  std::string text;

  std::string stage() const { return text.substr(0, text.find('.')); }
  std::optional<std::string> output() const;
};

// A wire, a literal, or neither where an operator's optional input is left out.
struct StageOperand {
  std::string port;  // a model's input
  std::optional<WireName> wire;
  std::optional<Tensor> literal;  // bool, int64 or float32
};

struct VoiceStage {
  enum class Kind : uint8_t { kModel, kOperator, kConstant };

  std::string name;
  Kind kind = Kind::kModel;
  std::string subject;               // the operator, or the file; empty for a literal constant
  std::vector<StageOperand> inputs;  // a literal constant's one input is its value
  Attributes attributes;
  int number = 0;  // its place in the manifest, which gives it noise of its own
};

struct StagedManifest {
  std::vector<VoiceStage> stages;  // each after those that it reads
  WireName audio;

  // Whether a document is meant as a manifest, and not as a Piper voice's config.
  static bool is_one(const JsonField& root);

  // Checks all that can be without the stages' files, except for the config.
  static StagedManifest parse(const JsonField& root);

  bool reads(std::string_view supplied_wire) const;
};

}  // namespace linnet
