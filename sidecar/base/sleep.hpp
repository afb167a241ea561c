#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <thread>

#include "base/cancelled.hpp"

namespace tupletrail {

// Returns false if the thread has been told to stop.
inline bool sleep_for(const std::stop_token& stop, std::chrono::milliseconds duration) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

// Returns false if the sleep was cancelled.
inline bool sleep_for(const Cancelled& cancelled, std::chrono::milliseconds duration) {
  using Clock = std::chrono::steady_clock;
  constexpr Clock::duration kAskEvery = std::chrono::milliseconds(50);
  const Clock::time_point end = Clock::now() + duration;
  while (!cancelled() && Clock::now() < end) {
    std::this_thread::sleep_for(std::min(kAskEvery, end - Clock::now()));
  }
  return !cancelled();
}

}  // namespace tupletrail
