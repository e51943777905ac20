// A staged voice as one graph, so that passes, memory planning and streaming work across its
// stages.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "tasks/speech/staged_manifest.h"

namespace linnet {

class ModelPath;
class ModelSource;

// The file that a manifest names. Throws if it is missing, or outside the manifest's folder.
std::filesystem::path file_of_voice(const std::filesystem::path& manifest, const std::string& name);

// Opens the files of the stages that `root` lists. Its errors do not name the manifest, but those
// of the source do.
std::shared_ptr<const ModelSource> open_stages(const std::filesystem::path& path,
                                               const JsonField& root, StagedManifest manifest,
                                               int sample_rate);

// For a packed folder that keeps the manifest. Each model is a graph there, and each constant a
// tensor, under its file's name.
std::shared_ptr<const ModelSource> open_packed_stages(const ModelPath& folder, int sample_rate);

}  // namespace linnet
