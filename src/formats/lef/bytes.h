#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/buffer.h"

namespace linnet::lef {

// Read-only bytes that keep their memory alive. Copies share it.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;

  static Bytes of(Buffer buffer) {
    auto kept = std::make_shared<const Buffer>(std::move(buffer));
    return {{reinterpret_cast<const char*>(kept->data()), kept->size()}, kept};
  }
  static Bytes of(std::string text) {
    auto kept = std::make_shared<const std::string>(std::move(text));
    return {*kept, kept};
  }

  size_t size() const { return view.size(); }
};

}  // namespace linnet::lef
