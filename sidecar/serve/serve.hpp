#pragma once

#include "cli/config.hpp"

namespace tupletrail {

// Serves the API and the page until a stop is requested, and then drains.
int run_serve(const Config& config);

}  // namespace tupletrail
