// Times as people type them, on the command line and in the API.
#pragma once

#include <optional>
#include <string>

#include "base/time.hpp"
#include "clients/postgres/connection.hpp"

namespace tupletrail::postgres {

// Takes what PostgreSQL does if the year comes first; now, today and yesterday; and a duration
// before now. The result is held to the years 1970 to 9999. The session's zone must be UTC.
std::optional<Timestamp> parse_typed_time(Connection& session, std::string_view typed);

}  // namespace tupletrail::postgres
