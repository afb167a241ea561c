#pragma once

#include "outbox/row.hpp"

namespace tupletrail {

// The event's notes, with a random salt for its digest while a sealing forwarder is registered.
const text* salted_notes(const Event& event);

}  // namespace tupletrail
