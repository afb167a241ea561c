#pragma once

#include <string>

#include "cli/config.hpp"

namespace tupletrail {

// `tupletrail forward`: runs until a stop is requested. Returns the exit code. SIGHUP takes the
// rules from `config_file` again.
int run_forward(const Config& config, const std::string& config_file);

}  // namespace tupletrail
