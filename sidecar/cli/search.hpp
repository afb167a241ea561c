#pragma once

#include "cli/config.hpp"

namespace tupletrail {

int run_search_rebuild(const Config& config);

}  // namespace tupletrail
