#pragma once

#include <string>
#include <string_view>

namespace tupletrail {

// Replaces ${NAME} and ${NAME:-default} from the environment, and $${ by ${.
// Throws std::invalid_argument, with a message that holds no value.
std::string expand_variables(std::string_view text);

}  // namespace tupletrail
