#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>

namespace tupletrail::auth {

// Lets each caller make `per_second` requests a second, and save up two seconds' worth.
class RateLimiter {
 public:
  using Clock = std::chrono::steady_clock;

  // Zero means no limit.
  explicit RateLimiter(int per_second) : per_second_(per_second) {}

  bool admit(const std::string& caller, Clock::time_point now);

 private:
  int per_second_;
  std::mutex mutex_;
  std::map<std::string, Clock::time_point> paid_until_;
};

}  // namespace tupletrail::auth
