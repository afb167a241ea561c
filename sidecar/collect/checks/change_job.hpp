#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "collect/checks/registry.hpp"

namespace tupletrail::checks {

// Judges the stored events. Each check has its own place among them. Checks that are at the same
// place share one reading, and a slow one is left behind to catch up in its own turns.
class ChangeJob : public store::Job {
 public:
  explicit ChangeJob(std::shared_ptr<const Registry> registry) : registry_(std::move(registry)) {}

  [[nodiscard]] std::string name() const override { return "check_changes"; }
  [[nodiscard]] std::optional<std::string> follower() const override { return "checks"; }
  void start(postgres::Connection& connection) override { registry_->enter(connection); }
  std::chrono::milliseconds run(postgres::Connection& connection,
                                const std::stop_token& stop) override;
  [[nodiscard]] std::vector<Metric> metrics() const override { return board_.metrics(); }

 private:
  using Group = std::vector<const Check*>;

  std::map<std::int64_t, Group> groups_by_revision(postgres::Connection& connection) const;
  std::int64_t advance(postgres::Connection& connection, Group& group, std::int64_t after,
                       std::int64_t committed);

  std::shared_ptr<const Registry> registry_;
  Scoreboard board_;
  std::map<std::string, std::chrono::steady_clock::time_point> quiet_until_;  // in the log
};

}  // namespace tupletrail::checks
