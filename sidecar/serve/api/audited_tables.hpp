// The audited tables, as the JSON of config/openapi.yaml.
#pragma once

#include <string>

#include "query/trail.hpp"

namespace tupletrail::api {

std::string tables_json(postgres::Connection& connection, const query::Trail& trail,
                        const query::Grants& grants);

}  // namespace tupletrail::api
