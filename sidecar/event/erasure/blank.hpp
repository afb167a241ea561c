// Blanks an event so that its digest stays the same. docs/seal-format.md defines that, and the
// extension's sql/erasure/blank.sql does the same to an outbox row.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "event/erasure/scope.hpp"

namespace tupletrail::event {

// The event has no white space. Nothing if the scope leaves it nothing to blank.
std::optional<std::string> blanked(std::string_view event, const Scope& scope,
                                   const std::string& erasure_id);

}  // namespace tupletrail::event
