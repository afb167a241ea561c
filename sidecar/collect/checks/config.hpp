#pragma once

#include "collect/checks/check.hpp"
#include "config/value.hpp"

namespace tupletrail {

// Reads the section `checks`.
checks::Checks read_checks(const Value& section);

}  // namespace tupletrail
