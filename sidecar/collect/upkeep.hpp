// The job that every collector has: it clears away what nothing will come back for.
#pragma once

#include <memory>

#include "collect/config.hpp"
#include "collect/state.hpp"
#include "store/job.hpp"

namespace tupletrail::collect {

std::unique_ptr<store::Job> make_upkeep(const Config& config, State& state);

}  // namespace tupletrail::collect
