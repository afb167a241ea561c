// How far a consumer group has stored each Kafka partition, and where a source's history forked.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "clients/postgres/connection.hpp"
#include "store/record.hpp"

namespace tupletrail::store {

// By topic and partition.
using Offsets = std::map<std::pair<std::string, std::int32_t>, std::int64_t>;

struct StoredOffsets {
  Offsets next;
  Offsets highest;  // records below it have been read before
};

StoredOffsets read_offsets(postgres::Connection& connection, const std::string& group);
// Call it only when every record below the offsets is committed.
void write_offsets(postgres::Connection& connection, const std::string& group, const Offsets& next);

// Flags the events that a diverged refill must bring again, and returns how many.
std::int64_t note_divergence(postgres::Connection& connection, const Record& refill,
                             const Place& place);

}  // namespace tupletrail::store
