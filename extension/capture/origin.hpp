#pragma once

#include "capture/plan.hpp"
#include "outbox/row.hpp"

namespace tupletrail {

// Defines the settings audit.actor and audit.context.
void init_origin();

// Who is writing, as the outbox's JSON. The result holds until the next call.
const text* current_origin(bool with_statement);

// Whether an event made now would name an actor.
bool has_actor();

// An event of the plan's table, here and now, with no row in it yet.
Event start_event(const TablePlan& plan, Op op);

}  // namespace tupletrail
