#pragma once

#include <memory>
#include <string>

#include "query/trail.hpp"

namespace tupletrail::source {

// Reads the source's outbox, as a role that has audit.allow(..., 'read').
std::unique_ptr<query::Trail> make_outbox_trail(const std::string& source);

}  // namespace tupletrail::source
