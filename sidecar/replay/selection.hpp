#pragma once

#include <string>

#include "postgres/connection.hpp"
#include "replay/replay.hpp"

namespace tupletrail {

// The SQL condition over audit.outbox that the options ask for. Throws UsageError.
std::string replay_condition(postgres::Connection& connection, const ReplayOptions& options);

}  // namespace tupletrail
