// Finds the outbox's events by their tags.
#pragma once

#include <string>

#include "clients/postgres/sql.hpp"
#include "event/tags.hpp"

namespace tupletrail::source {

inline constexpr const char* kTagsNeedUpdate =
    "tags need version 0.2.0 of the extension, and the source has 0.1.0; install it, then run "
    "ALTER EXTENSION tupletrail UPDATE;";

bool knows_tags(postgres::Connection& connection);

// A condition on the outbox's columns. True if there are no tags.
std::string outbox_has_tags(postgres::Sql& sql, const event::Tags& tags);
// The same, for a statement that cannot take parameters.
std::string outbox_has_tags(const postgres::Connection& connection, const event::Tags& tags);

}  // namespace tupletrail::source
