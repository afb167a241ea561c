#pragma once

#include "server.hpp"

// Whether the command for which an event trigger is running may concern the audit trail. Most DDL
// does not, and then spares its session the milliseconds that it takes to compile the SQL side.
namespace tupletrail {

// To be called at the end of every command.
bool commands_are_relevant(bool is_migration);
bool drops_are_relevant();
bool rewrite_is_relevant();

bool has_trigger_named_like_ours(Oid relid);

}  // namespace tupletrail
