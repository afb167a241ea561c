#pragma once

#include <string>

namespace tupletrail {

// This program's, such as 0.2.0.
std::string version();

}  // namespace tupletrail
