#pragma once

#include <functional>
#include <stop_token>

namespace tupletrail {

// Asked several times a second during a wait. True ends the wait.
using Cancelled = std::function<bool()>;

inline Cancelled cancelled_by(const std::stop_token& stop) {
  return [stop] { return stop.stop_requested(); };
}

}  // namespace tupletrail
