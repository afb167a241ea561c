#pragma once

#include "forward/position.hpp"

namespace tupletrail::forward {

// When a state machine wants its next step. A batch being published always calls for one.
struct Wait {
  Time until;
  bool for_stream = false;  // or when PostgreSQL sends more
};

}  // namespace tupletrail::forward
