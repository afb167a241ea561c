// Blanks stored events. Each gets a new revision, so that followers read it again.
#pragma once

#include <cstdint>

#include "store/erasure/orders.hpp"

namespace tupletrail::store {

// Looks for further keys of the erasure's row. Returns whether that has begun another round.
bool follow_keys(postgres::Connection& store, event::Erasure erasure);

// Commits as it goes, and may be repeated. Returns how many events a hold keeps from it.
std::int64_t erase_events(postgres::Connection& store, const event::Erasure& erasure);

// A collector may have stored events before it knew of an erasure. This begins another round of
// each erasure that has work among the next events, and returns whether there are more to look at.
bool sweep_events(postgres::Connection& store, const event::Eraser& eraser);

}  // namespace tupletrail::store
