// Keeps the mirror tables. The work is done in the store, by its migrations 050 to 054.
#pragma once

#include <memory>

#include "cli/config.hpp"
#include "store/job.hpp"
#include "store/progress.hpp"

namespace tupletrail::mirror {

std::unique_ptr<store::Duty> make_duty(const Config& config, const store::Progress& progress);

}  // namespace tupletrail::mirror
