#pragma once

#include <memory>
#include <vector>

#include "collect/state.hpp"
#include "cli/config.hpp"
#include "store/job.hpp"

namespace tupletrail::collect {

// The periodic work that the configuration asks for.
std::vector<std::unique_ptr<store::Duty>> make_duties(const Config& config, State& state);

}  // namespace tupletrail::collect
