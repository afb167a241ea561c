// Times and event ids as text.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tupletrail::event {

using Timestamp = std::chrono::sys_time<std::chrono::microseconds>;

// PostgreSQL counts microseconds from the year 2000. The result is held to the years 1970 to 9999.
Timestamp from_postgres_time(std::int64_t microseconds);
std::int64_t to_postgres_time(Timestamp time);

template <std::size_t kSize>
struct FixedText {
  std::array<char, kSize> letters;
  [[nodiscard]] std::string_view view() const { return {letters.data(), kSize}; }
};

// 2026-12-25T10:00:00.123456Z
FixedText<27> time_text(Timestamp time);

// Reads a date or a timestamp as events hold it: with an optional time of day, fraction, Z or
// +00:00, and " BC". Nothing for any other text, or beyond what a Timestamp can hold.
std::optional<Timestamp> parse_time(std::string_view text);

// Reads 10:00:00 or 10:00:00.5 at the start of `text`, and takes it off.
std::optional<std::chrono::microseconds> take_time_of_day(std::string_view& text);

// UUID version 7: 48 bits of milliseconds, 12 bits of the microseconds left over, 62 bits of seq.
FixedText<36> id_text(Timestamp at, std::int64_t seq);

}  // namespace tupletrail::event
