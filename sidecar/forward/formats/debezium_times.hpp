// Dates and times as Debezium writes them, in the manner of debezium_numbers.hpp.
#pragma once

#include "forward/formats/debezium_numbers.hpp"

namespace tupletrail::formats {

// Days since 1970.
Converted date(std::string_view text);
// Since midnight and since 1970: milliseconds if `precision` is at most 3, else microseconds.
Converted time_of_day(std::string_view text, std::optional<int> precision);
Converted timestamp(std::string_view text, std::optional<int> precision);
// ISO 8601, in UTC.
Converted zoned_time(std::string_view text);
Converted zoned_timestamp(std::string_view text);
// Microseconds, with months of 30.4375 days.
Converted interval(std::string_view text);

}  // namespace tupletrail::formats
