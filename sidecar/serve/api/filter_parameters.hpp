// What a request's query string asks for.
#pragma once

#include "clients/http/parameters.hpp"
#include "query/trail.hpp"
#include "serve/auth/tokens.hpp"

namespace tupletrail::api {

// These throw a Refusal.
query::Filter read_filter(postgres::Connection& connection, const query::Trail& trail,
                          const http::Parameters& parameters, const auth::Caller& caller);
query::Paging read_paging(const http::Parameters& parameters, query::Order usual);
std::size_t read_limit(const http::Parameters& parameters);
query::Grouping read_grouping(const http::Parameters& parameters);

}  // namespace tupletrail::api
