// Carries out the erasures that the store has received.
#pragma once

#include "collect/config.hpp"
#include "store/job.hpp"

namespace tupletrail::collect {

void add_erasure_jobs(const Config& config, store::Jobs& jobs);

}  // namespace tupletrail::collect
