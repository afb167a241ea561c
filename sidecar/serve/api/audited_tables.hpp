// The audited tables, as the JSON of config/openapi.yaml.
#pragma once

#include <string>

#include "query/trail.hpp"
#include "serve/auth/tokens.hpp"

namespace tupletrail::api {

std::string tables_json(postgres::Connection& connection, const query::Trail& trail,
                        const auth::Caller& caller);

}  // namespace tupletrail::api
