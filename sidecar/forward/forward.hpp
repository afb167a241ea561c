#pragma once

#include "config/config.hpp"

namespace tupletrail {

// `tupletrail forward`: runs until a stop is requested. Returns the exit code.
int run_forward(const Config& config);

}  // namespace tupletrail
