// Tells people who expect something of a section that the command has no use for it.
#pragma once

#include <string>
#include <string_view>

#include "cli/config.hpp"

namespace tupletrail {

// Empty if there is nothing to say.
std::string unused_sections_warning(std::string_view command, const Config& config);

}  // namespace tupletrail
