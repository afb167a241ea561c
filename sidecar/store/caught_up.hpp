// How far the whole consumer group has got, as a moment in time.
#pragma once

#include <atomic>
#include <chrono>

namespace tupletrail::store {

struct CaughtUp {
  using Clock = std::chrono::steady_clock;

  // Every record that Kafka held at this moment has been dealt with.
  std::atomic<Clock::time_point> at{Clock::time_point::min()};
};

}  // namespace tupletrail::store
