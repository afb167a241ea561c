#pragma once

#include "values/json_buffer.hpp"

namespace tupletrail {

// Deeper values go as text: JSON readers, PostgreSQL's among them, refuse deep nesting.
inline constexpr int kMaxJsonDepth = 64;

// Writes it without white space, inside `depth` open brackets. Returns false if it nests too
// deeply.
bool write_jsonb(JsonBuffer& out, Jsonb* value, int depth = 0);

bool is_jsonb_null(Jsonb* value);

}  // namespace tupletrail
