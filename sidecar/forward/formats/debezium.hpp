// Turns an outbox row into the records of Debezium's PostgreSQL connector. docs/formats.md lists
// the differences.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "event/encoder.hpp"
#include "forward/formats/column_type.hpp"

namespace tupletrail::formats {

struct Change {
  std::string_view source;
  const event::Row& row;  // anything but a schema event
  const TableTypes& types;
  std::optional<Timestamp> committed_at;
  Timestamp now;
};

// A null key and a tombstone's value are views of nullptr. Returns false if something had to be
// left out to fit `max_record_bytes`, and throws std::length_error if that is not enough.
bool encode_debezium(const Change& change, std::size_t max_record_bytes, const event::Emit& emit);

}  // namespace tupletrail::formats
