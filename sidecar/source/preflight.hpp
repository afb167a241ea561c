// What must be true of the source database before anything can be forwarded.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/finding.hpp"
#include "clients/postgres/connection.hpp"

namespace tupletrail::source {

// Changes nothing. Returns only problems.
Findings preflight(postgres::Connection& connection, const std::string& forwarder);

// The one check that a reload of the server's settings can make fail.
std::optional<Finding> check_standby_names(postgres::Connection& connection);

std::string slot_name(std::string_view forwarder);

// Whether the setting synchronous_standby_names would accept a standby of this name.
bool names_standby(std::string_view setting, std::string_view application_name);

}  // namespace tupletrail::source
