#pragma once

#include "values/value_writer.hpp"

namespace tupletrail {

using HashSecret = std::array<uint8, 32>;

// The database's secret as it is now, whatever the snapshot; nullptr if there is none yet.
const HashSecret* read_hash_secret();

// Writes the value's HMAC as a JSON string. Stored events hold these: it must never change.
void write_hash(JsonBuffer& out, const HashSecret& secret, ValueWriter& writer, Datum value);

}  // namespace tupletrail
