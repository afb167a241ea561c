// What the store shows of the pipeline's health, from what the collectors report to it.
#pragma once

#include <string>

#include "query/health.hpp"

namespace tupletrail::store {

health::View read_health(postgres::Connection& store, const health::Config& config);

health::View unreachable(const std::string& why);

// The reason for a failure goes only to the log.
health::View look_at(const std::string& conninfo, const health::Config& config);

}  // namespace tupletrail::store
