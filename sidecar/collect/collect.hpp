#pragma once

#include "cli/config.hpp"

namespace tupletrail {

// Stores Kafka's events until a stop is requested, and returns the exit code.
int run_collect(const Config& config);

}  // namespace tupletrail
