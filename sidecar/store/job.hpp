// Periodic work on the store, which only the elected collector does.
#pragma once

#include <chrono>
#include <stop_token>
#include <string>
#include <vector>

#include "base/metric.hpp"
#include "clients/postgres/connection.hpp"

namespace tupletrail::store {

// Each duty gets a thread and a connection of its own. The connection holds a lock in the duty's
// name, and a successor ends it before starting, so a deposed instance cannot write to the store.
class Duty {
 public:
  Duty() = default;
  Duty(const Duty&) = delete;
  Duty& operator=(const Duty&) = delete;
  virtual ~Duty() = default;

  [[nodiscard]] virtual std::string name() const = 0;

  // Does some work, and returns the pause before the next call. Whatever it throws is logged and
  // counted, and the next call comes with a new connection. Another instance may have done the
  // work between two calls, so progress belongs in the store.
  virtual std::chrono::milliseconds run(postgres::Connection& connection,
                                        const std::stop_token& stop) = 0;

  // Called from other threads, also during run(), and only on the elected instance.
  [[nodiscard]] virtual std::vector<Metric> metrics() const { return {}; }
};

}  // namespace tupletrail::store
