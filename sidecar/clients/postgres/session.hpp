// Connections that no default of the role or the database can get in the way of.
#pragma once

#include "clients/postgres/connection.hpp"

namespace tupletrail::postgres {

// Has pg_catalog for its search path, UTC, ISO dates, READ COMMITTED, no JIT and no timeouts,
// except as options.settings say.
Connection open_session(const Options& options);

}  // namespace tupletrail::postgres
