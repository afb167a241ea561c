#pragma once

#include <string>

#include "query/health.hpp"

namespace tupletrail {

// The parts, how fresh each stage is, and the verdict, for a terminal.
std::string health_text(const health::Report& report);

}  // namespace tupletrail
