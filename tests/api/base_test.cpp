#include <future>
#include <string>
#include <thread>
#include <vector>

#include "expect_error.h"

namespace linnet {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Listeners : public testing::Test {
 protected:
  void TearDown() override {
    set_log_callback(nullptr);
    set_error_callback(nullptr);
    set_log_level(LINNET_LOG_WARNING);
  }

  std::vector<std::string> heard_;
};

linnet_status fail_once() { return linnet_log(LINNET_LOG_ERROR, nullptr); }

TEST(Version, IsTheSameInTheHeaderAndTheBuild) {
  EXPECT_EQ(linnet_version(), LINNET_HEADER_VERSION);
  EXPECT_EQ(version(), std::to_string(LINNET_VERSION_MAJOR) + "." +
                           std::to_string(LINNET_VERSION_MINOR) + "." +
                           std::to_string(LINNET_VERSION_PATCH));
}

TEST(Status, HasANameWhateverItsValue) {
  EXPECT_STREQ(linnet_status_name(LINNET_ERROR_MODEL), "model error");
  EXPECT_STREQ(linnet_status_name(LINNET_CANCELLED), "cancelled");
  EXPECT_STREQ(linnet_status_name(static_cast<linnet_status>(-1)), "unknown status");
  EXPECT_STREQ(linnet_status_name(static_cast<linnet_status>(10)), "unknown status");
}

TEST(LastError, BelongsToTheThreadAndOutlastsASuccess) {
  EXPECT_TRUE(invalid(fail_once(), "linnet_log: 'message' is null"));
  std::thread([] { EXPECT_EQ(linnet_last_error(), LINNET_OK); }).join();
  set_log_level(log_level());
  EXPECT_EQ(linnet_last_error(), LINNET_ERROR_INVALID_ARGUMENT);
  linnet_set_last_error(LINNET_ERROR_IO, linnet_last_error_message() + 12);
  EXPECT_STREQ(linnet_last_error_message(), "'message' is null");
  linnet_set_last_error(LINNET_OK, "unused");
  EXPECT_STREQ(linnet_last_error_message(), "");
}

TEST(LastError, IsAlwaysUtf8) {
  linnet_set_last_error(LINNET_ERROR_IO, "caf\xE9.onnx");
  EXPECT_STREQ(linnet_last_error_message(), "caf\uFFFD.onnx");
  std::string text;
  while (text.size() < 9000) text += "é";
  linnet_set_last_error(LINNET_ERROR_IO, text.c_str());
  EXPECT_EQ(linnet_last_error_message(), text.substr(0, 4094));
}

TEST_F(Listeners, LevelsFilterTheLog) {
  set_log_callback([&](linnet_log_level, std::string_view text) { heard_.emplace_back(text); });
  write_log(LINNET_LOG_INFO, "a");
  write_log(LINNET_LOG_WARNING, "b");
  set_log_level(LINNET_LOG_DEBUG);
  write_log(LINNET_LOG_DEBUG, "c");
  set_log_level(LINNET_LOG_OFF);
  write_log(LINNET_LOG_ERROR, "d");
  EXPECT_THAT(heard_, ElementsAre("b", "c"));
  EXPECT_TRUE(invalid(linnet_set_log_level(static_cast<linnet_log_level>(-1)), "'level' is -1"));
  EXPECT_TRUE(invalid(linnet_log(LINNET_LOG_OFF, "e"), "'level' is 4"));
}

TEST_F(Listeners, ALogCallbackMayLogAndReplaceItself) {
  set_log_callback([&](linnet_log_level, std::string_view text) {
    write_log(LINNET_LOG_ERROR, "inner");
    set_log_callback(nullptr);
    heard_.emplace_back(text);
  });
  testing::internal::CaptureStderr();
  write_log(LINNET_LOG_WARNING, "first");
  write_log(LINNET_LOG_WARNING, "second");
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "linnet: error: inner\nlinnet: warning: second\n");
  EXPECT_THAT(heard_, ElementsAre("first"));
}

TEST_F(Listeners, AnErrorCallbackMayFailWithoutHidingTheError) {
  set_error_callback([&](linnet_status, std::string_view text) {
    heard_.emplace_back(text);
    set_log_level(static_cast<linnet_log_level>(77));
  });
  EXPECT_TRUE(invalid(fail_once(), "'message' is null"));
  EXPECT_THAT(heard_, ElementsAre(HasSubstr("'message' is null")));
}

TEST_F(Listeners, AReplacedCallbackIsReleasedAfterItsLastCall) {
  std::promise<void> entered;
  std::promise<void> replaced;
  const std::future<void> go_on = replaced.get_future();
  auto state = std::make_shared<int>();
  const std::weak_ptr<int> watch = state;
  set_error_callback([&, held = std::move(state)](linnet_status, std::string_view) {
    entered.set_value();
    go_on.wait();
  });
  std::future<void> inside = entered.get_future();
  std::thread other(fail_once);
  inside.wait();
  set_error_callback(nullptr);
  EXPECT_FALSE(watch.expired());
  replaced.set_value();
  other.join();
  EXPECT_TRUE(watch.expired());
}

}  // namespace
}  // namespace linnet
