#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "ports.hpp"

namespace tupletrail::simulator {

struct Outcome {
  std::string violation;  // empty if every promise held
  std::size_t events = 0;
  int failed_attempts = 0;
  std::map<std::string, int> refills;  // by reason

  bool operator==(const Outcome&) const = default;
};

// Runs the real state machines through the faults that `seed` chooses, lets things calm down, and
// checks the result. `trace` prints what the forwarder reports.
Outcome simulate(std::uint64_t seed, Mutant mutant = Mutant::kNone, bool trace = false);

}  // namespace tupletrail::simulator
