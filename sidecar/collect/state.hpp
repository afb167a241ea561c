// What a collector's threads tell each other and the monitor.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

#include "store/caught_up.hpp"

namespace tupletrail::collect {

struct State {
  using Clock = store::CaughtUp::Clock;

  struct Failure {
    bool is_store = false;
    std::string error;
    Clock::time_point at;
  };

  void note_failure(bool is_store, std::string error) {
    const std::scoped_lock lock(failure_mutex);
    failure = {is_store, std::move(error), Clock::now()};
  }

  void note_store_works() {
    const std::scoped_lock lock(failure_mutex);
    if (failure.is_store) {
      failure = {};
    }
  }

  // What last ended the member's spell, unless the group has caught up since.
  [[nodiscard]] Failure unmended_failure() const {
    const std::scoped_lock lock(failure_mutex);
    return failure.at > caught_up.at.load() ? failure : Failure{};
  }

  const Clock::time_point started_at = Clock::now();
  mutable std::mutex failure_mutex;
  Failure failure;
  std::atomic<bool> consuming{false};
  std::atomic<std::int64_t> partitions{0};
  store::CaughtUp caught_up;

  // Totals since the process started.
  std::atomic<std::int64_t> events{0};
  std::atomic<std::int64_t> repeats{0};
  std::atomic<std::int64_t> dead_letters{0};
  std::atomic<std::int64_t> expired_records{0};
  std::atomic<std::int64_t> postgres_errors{0};
  std::atomic<std::int64_t> kafka_errors{0};
};

}  // namespace tupletrail::collect
