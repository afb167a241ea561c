#pragma once

#include "capture/plan.hpp"
#include "capture/settings.hpp"

namespace tupletrail {

// Adds hash, mask_json, tags and require_actor to a plan that has its columns.
void apply_options(TablePlan& plan, const Settings& settings);

}  // namespace tupletrail
