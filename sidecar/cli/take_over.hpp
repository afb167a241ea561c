#pragma once

#include "cli/config.hpp"

namespace tupletrail {

int run_take_over(const Config& config);

}  // namespace tupletrail
