#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <pugixml.hpp>
#include <string>
#include <string_view>

#include "tasks/speech/passage.h"

namespace linnet {

// XML that can tell where each of its characters was written. It may have several roots, or text
// outside any. A DTD is passed over, so the only entities are XML's own.
class XmlDocument {
 public:
  using CharacterSink = std::function<void(char32_t, TextRange)>;

  // `bytes` are UTF-8 or UTF-16. Errors here and below name the line and the column.
  explicit XmlDocument(std::string_view bytes);

  pugi::xml_node root() const { return tree_; }

  // Of text or CDATA.
  void for_each_character(pugi::xml_node node, const CharacterSink& use);

  // Without the spaces around it.
  std::optional<std::string> attribute(pugi::xml_node element, const char* name) const;

  TextRange start_tag(pugi::xml_node element);

  [[noreturn]] void reject(pugi::xml_node element, std::string_view problem) const;

 private:
  char32_t take_reference(std::string_view& rest, size_t offset) const;
  TextPosition position(size_t offset);
  [[noreturn]] void reject_at(size_t offset, std::string_view problem) const;

  std::string text_;  // UTF-8, which offsets index
  pugi::xml_document tree_;
  TextPosition cursor_;  // the last position asked for
};

// The start of a text of any length, on one line, for a message.
std::string excerpt(std::string_view text);

}  // namespace linnet
