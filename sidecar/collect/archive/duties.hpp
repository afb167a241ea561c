#pragma once

#include <memory>
#include <vector>

#include "cli/config.hpp"
#include "store/job.hpp"

namespace tupletrail::archive {

// Archiving, retention and each folder of logs, as far as they are configured.
std::vector<std::unique_ptr<store::Duty>> make_duties(const Config& config);

}  // namespace tupletrail::archive
