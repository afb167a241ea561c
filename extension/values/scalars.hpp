#pragma once

#include "values/json_buffer.hpp"

namespace tupletrail {

// Writes a value straight from its datum. Returns false if JSON would not carry it back exactly.
using ScalarWriter = bool (*)(JsonBuffer& out, Datum value);

// nullptr for a type that has no writer of its own.
ScalarWriter scalar_writer_for(Oid base_type);

bool write_numeric(JsonBuffer& out, Datum value);

}  // namespace tupletrail
