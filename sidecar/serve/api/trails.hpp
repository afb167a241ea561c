#pragma once

#include <memory>

#include "query/trail.hpp"
#include "serve/config.hpp"

namespace tupletrail::api {

// What the API reads: the store if one is configured, or else the source's outbox.
std::unique_ptr<query::Trail> make_trail(const serve::Config& config);

}  // namespace tupletrail::api
