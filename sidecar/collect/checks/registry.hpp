// The configured checks, and what the store says of them.
#pragma once

#include <chrono>
#include <mutex>
#include <vector>

#include "collect/checks/check.hpp"
#include "store/job.hpp"

namespace tupletrail::checks {

class Registry {
 public:
  explicit Registry(Checks checks) : checks_(std::move(checks)) {}

  [[nodiscard]] const Checks& checks() const { return checks_; }

  // Makes the store list these checks.
  void enter(postgres::Connection& connection) const;

 private:
  Checks checks_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
};

// The metrics of the scheduled checks, or of the others, as last read from the store.
class Scoreboard {
 public:
  void refresh(postgres::Connection& connection, bool scheduled);
  [[nodiscard]] std::vector<Metric> metrics() const;

 private:
  mutable std::mutex mutex_;
  std::vector<Metric> metrics_;
};

}  // namespace tupletrail::checks
