// Numbers, durations and sizes, read as people type them and written as people read them.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tupletrail {

std::optional<std::int64_t> parse_integer(std::string_view text);

// "500ms", "7 days", "1.5 h", "1h30m", "1 hour, 30 minutes". A unit is required.
std::optional<std::chrono::milliseconds> parse_duration(std::string_view text);

// "1GB", "1 gb", "1.5 MiB". A unit is required. As in PostgreSQL, a kB is 1024 bytes.
std::optional<std::int64_t> parse_size(std::string_view text);

std::string format_duration(std::chrono::duration<double> duration);
std::string format_size(std::int64_t bytes);

}  // namespace tupletrail
