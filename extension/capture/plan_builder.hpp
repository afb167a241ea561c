#pragma once

#include "capture/plan.hpp"

namespace tupletrail {

// Reads the settings in the table's triggers. Allocates in the current memory context.
TablePlan* build_plan(Relation table);

}  // namespace tupletrail
