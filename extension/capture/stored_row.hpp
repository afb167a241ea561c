#pragma once

#include "outbox/row.hpp"

namespace tupletrail {

enum class Occasion : uint8 { kWrite, kSnapshot };

// The event for the row versions at these ctids, of which one may be null. The caller has a lock
// on the table. Allocates in the current memory context.
std::optional<Event> capture_row(Oid relid, NullableDatum old_ctid, NullableDatum new_ctid,
                                 Occasion occasion);

}  // namespace tupletrail
