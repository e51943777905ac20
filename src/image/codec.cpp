#include "image/codec.h"

#include <algorithm>

#include "base/error.h"

namespace linnet::image {

void fail_cut_off(std::string_view format) {
  fail(ErrorCode::kInvalidArgument, "this {} file is cut off; copy or download it again", format);
}

void fail_damaged(std::string_view format, std::string_view cause) {
  fail(ErrorCode::kInvalidArgument, "this {} file is damaged ({}); get a fresh copy", format,
       cause);
}

uint32_t big_endian(std::string_view bytes, size_t offset, size_t count) {
  uint32_t number = 0;
  for (const char byte : bytes.substr(std::min(offset, bytes.size()), count)) {
    number = number << 8U | static_cast<uint8_t>(byte);
  }
  return number;
}

}  // namespace linnet::image
