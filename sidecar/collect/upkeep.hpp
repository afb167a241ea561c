// The duty that every collector has: it clears away what nothing will come back for.
#pragma once

#include <memory>

#include "collect/state.hpp"
#include "cli/config.hpp"
#include "store/job.hpp"

namespace tupletrail::collect {

std::unique_ptr<store::Duty> make_upkeep(const Config& config, State& state);

}  // namespace tupletrail::collect
