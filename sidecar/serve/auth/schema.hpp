#pragma once

#include <string>

#include "clients/postgres/connection.hpp"

namespace tupletrail::auth {

// Makes schema trail_api, which holds tokens and nonces, if it is not there. Tokens open the way
// to the table `events`, so the schema's owner must be able to read that anyway.
void ensure_schema(postgres::Connection& connection, const std::string& events);

}  // namespace tupletrail::auth
