#pragma once

#include <string>

#include "forward/state.hpp"

namespace tupletrail::forward {

// Takes the rules from the configuration file, unless anything in it is wrong.
void reload_rules(const std::string& file, ForwarderState& state);

}  // namespace tupletrail::forward
