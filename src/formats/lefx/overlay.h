#pragma once

#include <memory>
#include <span>

#include "formats/lefx/attachments.h"

namespace linnet::lefx {

// Those of `active` that have tensors, files or graphs.
std::vector<Attached> changing_model(std::span<const Attached> active);

// The parts of `base` with those of some extensions, as Attachments::active() gives them, laid over
// it. Tensors are made when they are read. Throws if the extensions cannot be combined or blended.
std::shared_ptr<const lef::Provider> overlay(std::shared_ptr<const lef::Reader> base,
                                             std::span<const Attached> active);

// Whether it is an overlay that has no graph, but must be built from its checkpoint's config.
bool has_outdated_graph(const lef::Provider& parts);

// For any use but speech, where no rule has anything to decide by. Null if nothing would change.
std::shared_ptr<const lef::Provider> overlay_without_speech(const Attachments& attachments);

// Of tensors that have none in the base to be blended with, as when an export has renamed them.
void warn_of_unblended(const lef::Reader& base, std::span<const Attached> active);

}  // namespace linnet::lefx
