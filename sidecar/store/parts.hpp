// The parts of big events wait in the store, so that any collector can finish what another began.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "clients/postgres/connection.hpp"
#include "store/record.hpp"

namespace tupletrail::store {

// Outlasts the Record that it is made from.
struct PartedEvent {
  explicit PartedEvent(const Record& part) : id(part.id), source(part.source), parts(part.parts) {}

  event::Uuid id;
  std::string source;
  std::int64_t parts;
};

// `key` is the Kafka record's.
void keep_part(postgres::Connection& connection, const Record& part, const Place& place,
               std::string_view key);

// The text of the event whose last part this is. Nothing if a part is missing, as when reading
// began again in the middle of a finished event. Throws InvalidRecord if it is too large.
std::optional<std::string> join_parts(postgres::Connection& connection, const PartedEvent& event,
                                      const Place& last);

void forget_parts(postgres::Connection& connection, const PartedEvent& event, const Place& last);

// Both turn parts into dead letters, unless their event is stored, and return how many.
std::int64_t give_up_parts(postgres::Connection& connection, const PartedEvent& event,
                           std::string_view reason);
std::int64_t give_up_old_parts(postgres::Connection& connection);

}  // namespace tupletrail::store
