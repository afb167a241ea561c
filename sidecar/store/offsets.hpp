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

// Kafka has deleted the offsets from `first` to `last` before they were stored.
void note_gap(postgres::Connection& connection, const Offsets::key_type& partition,
              std::int64_t first, std::int64_t last);

// Why a partition cannot be read, by topic and partition.
using Reasons = std::map<Offsets::key_type, std::string>;

// Call it every few seconds: it deletes the rows that no collector has written for a while.
void note_unreadable(postgres::Connection& connection, const std::string& group,
                     const Reasons& reasons);
void note_readable(postgres::Connection& connection, const std::string& group,
                   const Offsets::key_type& partition);

// Flags the events that a diverged refill must bring again, and returns how many.
std::int64_t note_divergence(postgres::Connection& connection, const Record& refill,
                             const Place& place);

}  // namespace tupletrail::store
