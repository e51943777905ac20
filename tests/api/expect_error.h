#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string_view>

#include "linnet/cpp/base.hpp"

namespace linnet {

// EXPECT_TRUE(failed(linnet_x(...), LINNET_ERROR_IO, "part of the message"))
inline testing::AssertionResult failed(linnet_status actual, linnet_status expected,
                                       std::string_view words) {
  const std::string_view message = actual == LINNET_OK ? "" : linnet_last_error_message();
  if (actual == expected && message.find(words) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << linnet_status_name(actual) << ": " << message;
}

inline testing::AssertionResult invalid(linnet_status actual, std::string_view words) {
  return failed(actual, LINNET_ERROR_INVALID_ARGUMENT, words);
}

// The same for a call of the C++ wrapper: EXPECT_TRUE(throws([&] { ... }, status, "words"))
template <typename Body>
testing::AssertionResult throws(Body&& body, linnet_status expected, std::string_view words) {
  return failed(detail::shielded(body), expected, words);
}

}  // namespace linnet
