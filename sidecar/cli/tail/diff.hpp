#pragma once

#include <string>

#include "base/json_object.hpp"
#include "base/terminal.hpp"

namespace tupletrail {

// An event as lines for a person: what happened to which row, who did it, and each column.
std::string format_diff(const json::ParsedObject& event, Palette palette);

}  // namespace tupletrail
