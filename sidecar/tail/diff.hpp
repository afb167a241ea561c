#pragma once

#include <string>

#include "process/terminal.hpp"
#include "tail/json_object.hpp"

namespace tupletrail {

// An event as lines for a person: what happened to which row, who did it, and each column.
std::string format_diff(const JsonObject& event, Palette palette);

}  // namespace tupletrail
