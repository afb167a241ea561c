#pragma once

#include <cstddef>
#include <cstdint>

// ISO 8601 as to_jsonb writes it, counted from 2000-01-01 as PostgreSQL does. Both return nullptr
// outside the years 1 to 9999, where PostgreSQL has spellings of its own.
namespace tupletrail::pure {

inline constexpr size_t kMaxTimestampLength = 26;

char* write_date(char* out, int64_t days);
char* write_timestamp(char* out, int64_t microseconds);

}  // namespace tupletrail::pure
