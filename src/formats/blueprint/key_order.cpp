#include "formats/blueprint/key_order.h"

#include <nlohmann/json.hpp>
#include <set>

#include "base/text_decoder.h"
#include "base/unicode.h"

namespace linnet::blueprint {

KeyOrder read_key_order(std::string_view bytes) {
  using nlohmann::json;
  TextDecoder decoder;
  std::u32string characters = decoder.decode(bytes);
  characters += decoder.finish();

  KeyOrder order;
  std::vector<std::string>* keys = nullptr;
  std::set<std::string> seen;
  const auto note = [&](int depth, json::parse_event_t event, const json& parsed) {
    if (event == json::parse_event_t::key && depth == 1) {
      // Of a key that is repeated, the last value counts.
      keys = &(order[parsed.get<std::string>()] = {});
      seen.clear();
    } else if (event == json::parse_event_t::key && depth == 2 && keys != nullptr &&
               seen.insert(parsed.get<std::string>()).second) {
      keys->push_back(parsed.get<std::string>());
    }
    return depth < 2;  // nothing deeper need be stored
  };
  const json root = json::parse(to_utf8(characters), note, /*allow_exceptions=*/false,
                                /*ignore_comments=*/true);
  return order;
}

}  // namespace linnet::blueprint
