// What `linnet inspect` shows of a LEF file beyond what it shows of any model.
#pragma once

#include <string>

#include "formats/lef/reader.h"
#include "formats/onnx/summary.h"
#include "print.h"

namespace linnet::cli {

// Its ports and operators are left empty if its graph does not load.
OnnxSummary summarize(const std::shared_ptr<const lef::Reader>& file);

Table lef_facts(const lef::Reader& file);
std::string lef_sections(const lef::Reader& file, bool lists_tensors);
Json::Members lef_members(const lef::Reader& file);

// For commands that read little of a model: throws if this is a LEF file with damage anywhere.
void check_if_packed(const std::filesystem::path& path);

}  // namespace linnet::cli
