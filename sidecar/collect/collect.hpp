#pragma once

#include "collect/config.hpp"

namespace tupletrail::collect {

// Stores Kafka's events until a stop is requested, and returns the exit code.
int run(const Config& config);

}  // namespace tupletrail::collect
