// Periodic work on the store, which only the elected collector does.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/metrics.hpp"
#include "clients/postgres/connection.hpp"

namespace tupletrail::store {

// Each job gets a thread and a connection of its own. The connection holds a lock in the duty's
// name, and a successor ends it before starting, so a deposed instance cannot write to the store.
class Job {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  // The metrics' label `duty`.
  [[nodiscard]] virtual std::string name() const = 0;

  // The name in trail.followers, if this job is what keeps a follower's copy.
  [[nodiscard]] virtual std::optional<std::string> follower() const { return std::nullopt; }

  // Called first on each new connection, which may follow another instance's work under another
  // configuration, or reach a restored store.
  virtual void start(postgres::Connection& /*connection*/) {}

  // Does some work, and returns the pause before the next call. Whatever it throws is logged and
  // counted, and the next call comes with a new connection. Another instance may have done the
  // work between two calls, so progress belongs in the store.
  virtual std::chrono::milliseconds run(postgres::Connection& connection,
                                        const std::stop_token& stop) = 0;

  // Asked before each round. Only a new session frees what the server has cached for this one.
  [[nodiscard]] virtual bool wants_new_connection() const { return false; }

  // Called from other threads, also during run(), and only on the elected instance.
  [[nodiscard]] virtual std::vector<Metric> metrics() const { return {}; }
};

using Jobs = std::vector<std::unique_ptr<Job>>;

}  // namespace tupletrail::store
