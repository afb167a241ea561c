// Which database this is, and what it descends from.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "clients/postgres/connection.hpp"
#include "source/lsn.hpp"

namespace tupletrail::source {

inline constexpr std::string_view kUndefinedFile = "58P01";

struct Lineage {
  std::uint64_t system_id = 0;
  std::uint32_t timeline = 0;
  std::map<std::uint32_t, Lsn> timeline_ends;
  std::int64_t generation = 0;
  std::int64_t watermark = 0;
  bool marked_as_copy = false;
  bool holds_event = false;
};

// The same for as long as the server runs, and different in a copy of any kind.
std::string server_id(postgres::Connection& connection);

// Changes nothing. Uses a replication connection of its own.
Lineage read_lineage(postgres::Options options, const std::string& forwarder, const EventId& event);

// The mark lasts until the forwarder's next refill.
void mark_as_copy(postgres::Connection& connection, const std::string& forwarder);

// Where the history of `timeline` left each earlier one.
std::map<std::uint32_t, Lsn> timeline_ends(postgres::Connection& replication,
                                           std::uint32_t timeline);

bool outbox_holds(postgres::Connection& connection, const EventId& event);

}  // namespace tupletrail::source
