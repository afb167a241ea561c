#pragma once

#include "clients/postgres/connection.hpp"

namespace tupletrail::source {

// Throws a postgres::Error that says what to run, unless this role may read the events.
void require_read_access(postgres::Connection& connection);

}  // namespace tupletrail::source
