#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "base/exit.hpp"
#include "event/tags.hpp"

namespace tupletrail {

inline event::Tags read_tag_option(const std::vector<std::string>& typed) try {
  return event::parse_tags(typed);
} catch (const std::invalid_argument& error) {
  throw UsageError(std::string("--tag: ") + error.what());
}

}  // namespace tupletrail
