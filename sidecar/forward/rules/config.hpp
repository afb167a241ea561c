#pragma once

#include "config/keys.hpp"
#include "forward/rules/rule.hpp"

namespace tupletrail {

// The section `rules`. Example statements become their fingerprints.
ConfigKeys rules_keys(rules::Rules& rules);

}  // namespace tupletrail
