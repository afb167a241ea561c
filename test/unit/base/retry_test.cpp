#include "base/retry.hpp"

#include <gtest/gtest.h>

#include <stdexcept>

namespace tupletrail {
namespace {

constexpr Retry::Policy kThreeTries{.first_pause = std::chrono::milliseconds(1),
                                    .longest_pause = std::chrono::milliseconds(2),
                                    .most_attempts = 3};

bool never() {
  return false;
}

TEST(Retry, StopsAtTheLimitAndStartsOverAfterASuccess) {
  Retry retry(kThreeTries, never);
  EXPECT_TRUE(retry.pause());
  retry.note_success();
  EXPECT_TRUE(retry.pause());
  EXPECT_TRUE(retry.pause());
  EXPECT_FALSE(retry.pause());
}

TEST(Retry, ReportsEachFailureUntilAnAttemptReturns) {
  int attempts = 0;
  int reports = 0;
  const auto fail_twice = [&] {
    if (++attempts < 3) {
      throw std::runtime_error("not yet");
    }
  };
  Retry(kThreeTries, never).run(fail_twice, [&](const std::exception&) { ++reports; });
  EXPECT_EQ(attempts, 3);
  EXPECT_EQ(reports, 2);
}

TEST(Retry, KeepsQuietAboutAFailureThatCancellingCaused) {
  int attempts = 0;
  const auto cancel_and_fail = [&] {
    ++attempts;
    throw std::runtime_error("interrupted");
  };
  Retry(kThreeTries, [&] { return attempts > 0; }).run(cancel_and_fail, [](const std::exception&) {
    ADD_FAILURE();
  });
  EXPECT_EQ(attempts, 1);
}

}  // namespace
}  // namespace tupletrail
