#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>

#include <csignal>
#include <random>

#include "base/log.hpp"
#include "base/printable.hpp"
#include "base/signals.hpp"

namespace tupletrail {
namespace {

using testing::EndsWith;

TEST(Printable, KeepsOrdinaryText) {
  EXPECT_EQ(printable(R"(Zoë "東京" 🎄 \n)"), R"(Zoë "東京" 🎄 \n)");
}

TEST(Printable, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("a\x1b[2J\r\n\t\x7f"), R"(a\u001b[2J\r\n\t\u007f)");
  EXPECT_EQ(printable("\xc2\x9b\xe2\x80\xa8\xd8\x9c"), R"(\u009b\u2028\u061c)");
  EXPECT_EQ(printable(std::string(1, '\0')), R"(\u0000)");
}

TEST(Printable, ReplacesBytesThatAreNotUtf8) {
  EXPECT_EQ(printable("\x9b\xc0\x9b!\xe2\x80"), R"(\ufffd\ufffd\ufffd!\ufffd\ufffd)");
}

TEST(Printable, LeavesNothingToEscapeInRandomBytes) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(random() % 12, '\0');
    std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
    const std::string shown = printable(bytes);
    ASSERT_EQ(printable(shown), shown);
    ASSERT_TRUE(std::ranges::none_of(shown, [](unsigned char byte) { return byte < ' '; }));
  }
}

std::string logged(log::Settings settings, log::Level level, std::string_view message) {
  log::configure(settings);
  testing::internal::CaptureStderr();
  log::write(level, message);
  return testing::internal::GetCapturedStderr();
}

TEST(Log, KeepsAMessageOnOneLine) {
  EXPECT_THAT(logged({}, log::Level::kWarning, "a {}\nb\n"), EndsWith("Z warning: a {}\\nb\n"));
}

TEST(Log, WritesJson) {
  EXPECT_THAT(logged({.format = log::Format::kJson}, log::Level::kError, "say \"x\"\xff"),
              EndsWith(R"(Z","level":"error","message":"say \"x\"�"})"
                       "\n"));
}

TEST(Log, DropsWhatIsBelowItsLevel) {
  EXPECT_EQ(logged({.level = log::Level::kWarning}, log::Level::kInfo, "a"), "");
}

TEST(Signals, HangupIsReportedOnceAndTermWakesEveryWaiter) {
  signals::catch_stop();
  signals::catch_reload();
  pollfd stop{signals::stop_fd(), POLLIN, 0};

  ASSERT_EQ(std::raise(SIGHUP), 0);
  EXPECT_TRUE(signals::take_reload_request());
  EXPECT_FALSE(signals::take_reload_request());
  EXPECT_TRUE(signals::sleep_for(std::chrono::milliseconds(1)));
  EXPECT_EQ(poll(&stop, 1, 0), 0);

  ASSERT_EQ(std::raise(SIGTERM), 0);
  EXPECT_TRUE(signals::stop_requested());
  EXPECT_FALSE(signals::sleep_for(std::chrono::hours(1)));
  EXPECT_EQ(poll(&stop, 1, 0), 1);
}

}  // namespace
}  // namespace tupletrail
