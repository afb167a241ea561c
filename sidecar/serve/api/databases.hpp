// The API's connections.
#pragma once

#include <string>

#include "clients/postgres/connection.hpp"
#include "serve/config.hpp"

namespace tupletrail::api {

// To the database that has the events and the tokens. Its errors say what to set up.
postgres::Connection open_database(const serve::Config& config, const std::string& application_name,
                                   Cancelled cancelled);

}  // namespace tupletrail::api
