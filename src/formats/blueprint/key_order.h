#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace linnet::blueprint {

using KeyOrder = std::map<std::string, std::vector<std::string>>;

// For each object just below a document's root, its keys in the file's order, which JsonField does
// not keep. JsonField::parse must have accepted the bytes.
KeyOrder read_key_order(std::string_view bytes);

}  // namespace linnet::blueprint
