// The JSON that the hub sends. Entries whose paths could leave the cache are dropped.
#pragma once

#include <string_view>
#include <vector>

#include "hub/client.h"
#include "hub/voices.h"

namespace linnet {

Listing parse_listing(std::string_view text);

// From voices.json, in the order of their names.
std::vector<VoiceEntry> parse_catalogue(std::string_view text);

}  // namespace linnet
