// One run of a scheduled check.
#pragma once

#include <cstdint>
#include <stop_token>
#include <string>

#include "collect/checks/check.hpp"

namespace tupletrail::checks {

struct Store {
  std::string conninfo;
  bool has_mirror = false;
};

struct Outcome {
  std::string status;  // passed, failed or error
  std::string message = {};
  std::string observed = {};
  std::int64_t total = 0;
  std::string violations = "[]";  // the first ones, as JSON for trail.add_violations
  bool interrupted = false;       // so it says nothing of the check
};

// Uses a read-only connection of its own. What goes wrong is in the outcome.
Outcome run_check(const Check& check, const Store& store, const std::stop_token& stop);

}  // namespace tupletrail::checks
