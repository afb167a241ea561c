#pragma once

#include "collect/checks/check.hpp"
#include "config/keys.hpp"

namespace tupletrail {

// The section `checks`.
ConfigKeys checks_keys(checks::Checks& checks);

}  // namespace tupletrail
