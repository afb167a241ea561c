#pragma once

#include "outbox/row.hpp"

// The order of events. They reach the outbox, and so the WAL, in the order of these calls.
namespace tupletrail {

void init_batches();

// The memory context in which to build one event. The next call empties it.
MemoryContext fresh_event_memory();

// Writes the event now, after any that wait, and returns its seq.
int64 write_event(const Event& event);

// Copies the event into a bounded batch. The caller sees to it that flush_events() is called before
// its statement ends; a commit would do so too.
void defer_event(const Event& event);

void flush_events();

}  // namespace tupletrail
