// What a collector's threads tell each other and the monitor.
#pragma once

#include <atomic>
#include <cstdint>

#include "store/caught_up.hpp"

namespace tupletrail::collect {

struct State {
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
