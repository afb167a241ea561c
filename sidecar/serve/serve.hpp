#pragma once

#include "serve/config.hpp"

namespace tupletrail::serve {

// Serves the API and the page until a stop is requested, and then drains.
int run(const Config& config);

}  // namespace tupletrail::serve
