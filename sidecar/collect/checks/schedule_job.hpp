#pragma once

#include <cstdint>
#include <future>
#include <list>
#include <memory>
#include <thread>

#include "collect/checks/registry.hpp"
#include "collect/checks/run.hpp"

namespace tupletrail::checks {

// Starts the runs that are due or requested, each on a thread of its own, and stores their
// outcomes.
class ScheduleJob : public store::Job {
 public:
  ScheduleJob(std::shared_ptr<const Registry> registry, Store store)
      : registry_(std::move(registry)), store_(std::move(store)) {}

  [[nodiscard]] std::string name() const override { return "check_runs"; }
  void start(postgres::Connection& connection) override { registry_->enter(connection); }
  std::chrono::milliseconds run(postgres::Connection& connection,
                                const std::stop_token& stop) override;
  [[nodiscard]] std::vector<Metric> metrics() const override { return board_.metrics(); }

 private:
  struct Running {
    std::int64_t id;
    const Check* check;
    std::chrono::steady_clock::time_point started;
    std::shared_future<Outcome> outcome;
    std::jthread thread;
  };

  void store_outcomes(postgres::Connection& connection);
  void start_runs(postgres::Connection& connection, const std::stop_token& stop);
  void start_run(std::int64_t id, const Check& check, const std::stop_token& stop);

  std::shared_ptr<const Registry> registry_;
  Store store_;
  Scoreboard board_;
  std::list<Running> running_;  // last, so that its threads end first
};

}  // namespace tupletrail::checks
