#include "base/error.h"

#include <system_error>

namespace linnet {

Error Error::within(std::string_view context) const {
  return {code_, fmt::format("{}: {}", context, message_)};
}

void throw_formatted(ErrorCode code, fmt::string_view format, fmt::format_args args) {
  throw Error(code, fmt::vformat(format, args));
}

std::string system_message(int error_number) {
  return std::generic_category().message(error_number);
}

}  // namespace linnet
