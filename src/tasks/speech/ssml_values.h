// The values of SSML's attributes. Each function gives nothing for a text of the wrong form.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "audio/voice_shape.h"
#include "tasks/speech/text_options.h"

namespace linnet::ssml {

std::string lowered(std::string text);  // its ASCII letters

std::optional<double> seconds_of(std::string_view text);
std::optional<double> seconds_of_strength(const std::string& text);
std::optional<SayAs> reading_of(const std::string& text);

// These take what holds outside the element, which a value with a sign changes, and any other
// replaces.
std::optional<double> rate_of(const std::string& text, double outer);
std::optional<double> volume_of(const std::string& text, double outer);
std::optional<VoiceShape> with_pitch(const std::string& text, VoiceShape shape);
std::optional<VoiceShape> with_range(const std::string& text, VoiceShape shape);
std::optional<VoiceShape> with_formant(const std::string& text, VoiceShape shape);

}  // namespace linnet::ssml
