// What the commands in this folder share.
#pragma once

#include "cli/erase/commands.hpp"
#include "clients/postgres/connection.hpp"
#include "query/erasure_request.hpp"

namespace tupletrail::erase {

// These throw UsageError if the file does not name the database.
postgres::Connection open_source(const Config& config);
postgres::Connection open_store(const Config& config);

query::ErasureRequest read_request(postgres::Connection& session, const ScopeOptions& options);

}  // namespace tupletrail::erase
