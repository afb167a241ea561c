#pragma once

#include <memory>
#include <vector>

#include "cli/config.hpp"
#include "store/job.hpp"

namespace tupletrail::checks {

// Adds one even if there are no checks, to retire those that the store still lists.
void add_duties(const Config& config, std::vector<std::unique_ptr<store::Duty>>& duties);

}  // namespace tupletrail::checks
