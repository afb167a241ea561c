#include "collect/stall.hpp"

#include <gtest/gtest.h>

namespace tupletrail::collect {
namespace {

using std::chrono::seconds;

const kafka::Partition kQuiet{"audit", 0};
const kafka::Partition kBusy{"audit", 1};

StallWatch::Clock::time_point moment(int second) {
  return StallWatch::Clock::time_point(seconds(second));
}

TEST(StallWatch, NamesThePartitionThatStandsStillBesideOneThatMoves) {
  StallWatch watch;
  for (int second = 0; second < 30; ++second) {
    EXPECT_EQ(watch.observe(moment(second), {{kQuiet, 5}, {kBusy, second}}), std::nullopt);
  }
  EXPECT_EQ(watch.observe(moment(30), {{kQuiet, 5}, {kBusy, 30}}), kQuiet);
}

TEST(StallWatch, ForgetsAPartitionThatHadNothingToRead) {
  StallWatch watch;
  for (int second = 0; second < 100; ++second) {
    const auto waiting = second % 20 == 0 ? kafka::Offsets() : kafka::Offsets{{kQuiet, 5}};
    EXPECT_EQ(watch.observe(moment(second), waiting), std::nullopt);
  }
}

TEST(StallWatch, DoesNotCountTheTimeThatTheStoreTook) {
  StallWatch watch;
  for (int minute = 0; minute < 10; ++minute) {
    EXPECT_EQ(watch.observe(moment(60 * minute), {{kQuiet, 5}}), std::nullopt);
  }
}

}  // namespace
}  // namespace tupletrail::collect
