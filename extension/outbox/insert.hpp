#pragma once

#include "outbox/row.hpp"

namespace tupletrail {

// Appends the events to the newest segment in the current subtransaction, and returns the last
// one's seq. Allocates in the current memory context, which should be short-lived.
int64 insert_events(std::span<const Event> events);

}  // namespace tupletrail
