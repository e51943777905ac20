#pragma once

#include <filesystem>
#include <memory>

namespace linnet {

class ModelPath;
class ModelSource;

namespace lef {
class Provider;
}

// A LEF file; a blueprint, by its folder or one of its files; a Hugging Face checkpoint's folder;
// or an ONNX file.
std::shared_ptr<const ModelSource> open_source(const std::filesystem::path& path);

// The same for a packed folder.
std::shared_ptr<const ModelSource> source_in(const ModelPath& packed);

// What a source from either of those was read from. Null unless that is packed.
std::shared_ptr<const lef::Provider> provider_behind(const ModelSource& source);

}  // namespace linnet
