// Drops a forwarder's slots where they keep WAL that they should not. That never loses an event.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "clients/postgres/connection.hpp"

namespace tupletrail::source {

// Drops the forwarder's slot, or the temporary one of its walsender, if it keeps more than
// `most_bytes` of WAL. Returns how much it kept.
std::optional<std::int64_t> give_up_slot_beyond(postgres::Connection& connection,
                                                const std::string& forwarder,
                                                std::int64_t walsender_pid,
                                                std::int64_t most_bytes);

// Drops the slot that `other` has from its time as the primary, if it is now a standby of
// `primary`'s cluster. Returns whether it did.
bool drop_slot_on_standby(postgres::Connection& primary, postgres::Connection& other,
                          const std::string& forwarder);

}  // namespace tupletrail::source
