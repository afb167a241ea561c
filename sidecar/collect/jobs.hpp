#pragma once

#include <memory>
#include <vector>

#include "collect/config.hpp"
#include "collect/state.hpp"
#include "store/job.hpp"

namespace tupletrail::collect {

// The periodic work that the configuration asks for.
store::Jobs make_jobs(const Config& config, State& state);

}  // namespace tupletrail::collect
