// What audit.advise() finds, for `tupletrail doctor`.
#pragma once

#include "base/finding.hpp"
#include "clients/postgres/connection.hpp"

namespace tupletrail::source {

// Adds nothing if the extension is too old to advise.
void check_advice(postgres::Connection& connection, Findings& findings);

}  // namespace tupletrail::source
