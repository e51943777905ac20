#include "formats/lefx/draft.h"

#include "formats/lefx/delta.h"
#include "formats/lefx/extension.h"

namespace linnet::lefx {

Draft::Draft(const std::filesystem::path& path, Manifest manifest)
    : manifest_(std::move(manifest)),
      writer_(path, {.family = lef::Family::kExtension, .compress = true}) {}

void Draft::add(Change change, const CodedParts& parts) {
  for (const auto& [role, tensor] : parts) writer_.add_tensor(part_name(role, change.name), tensor);
  if (change.from.empty()) change.from = change.name;
  manifest_.changes.push_back(std::move(change));
}

lef::Writer::Result Draft::commit() {
  writer_.add_file(kManifestFile, Json::object(manifest_.members()).text());
  return writer_.commit();
}

}  // namespace linnet::lefx
