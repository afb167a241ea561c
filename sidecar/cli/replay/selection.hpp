#pragma once

#include <string>

#include "clients/postgres/connection.hpp"
#include "cli/replay/replay.hpp"

namespace tupletrail {

struct TimeRange {
  std::string since;  // SQL literals
  std::string until;
};

// Reads --since and --until as people type them. Throws UsageError.
TimeRange time_range(postgres::Connection& connection,
                     const std::optional<std::string>& typed_since,
                     const std::optional<std::string>& typed_until);

// The SQL condition over audit.outbox that the options ask for. Throws UsageError.
std::string replay_condition(postgres::Connection& connection, const ReplayOptions& options);

}  // namespace tupletrail
