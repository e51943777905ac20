#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace linnet {

// A folder or a repository with this file is a staged voice.
inline constexpr std::string_view kStagedManifestName = "linnet-voice.json";

// The ONNX or LEF file that `model` names, downloaded if need be. `model` is, in order of
// preference:
//
//   a local file, or a folder that holds one model
//   owner/name              a hub repository that holds one model
//   owner/name:path/in/repo
//   a Piper voice's name, such as en_US-ljspeech-medium
//
// A folder or repository with config.json and safetensors, and no ONNX file, gives its folder.
// What is cached makes no request. A path into the cache is a snapshot path with its symbolic link
// unresolved, so the model's companion files are found beside it.
std::filesystem::path resolve_model(const std::string& model);

// The same, but a model from the hub comes with its voice config, even if it was cached without.
// For a staged voice, it gives the manifest.
std::filesystem::path resolve_voice(const std::string& voice);

}  // namespace linnet
