#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "formats/lef/writer.h"
#include "formats/lefx/manifest.h"

namespace linnet::lefx {

using CodedParts = std::map<std::string, lef::CodedTensor>;  // by role, as in a Delta

// A LEFX file that is being written. It appears whole at commit(), or not at all.
class Draft {
 public:
  Draft(const std::filesystem::path& path, Manifest manifest);

  Manifest& manifest() { return manifest_; }
  lef::Writer& writer() { return writer_; }

  void add(Change change, const CodedParts& parts = {});

  // Call once, last.
  lef::Writer::Result commit();

 private:
  Manifest manifest_;
  lef::Writer writer_;
};

}  // namespace linnet::lefx
