#include "forward/formats/debezium_times.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>

#include "base/time.hpp"

namespace tupletrail::formats {
namespace {

namespace chrono = std::chrono;

bool in_milliseconds(std::optional<int> precision) {
  return precision && *precision <= 3;
}

std::string count(chrono::microseconds time, std::optional<int> precision) {
  return std::to_string(in_milliseconds(precision)
                            ? chrono::floor<chrono::milliseconds>(time).count()
                            : time.count());
}

// Debezium's own stand-ins.
Converted infinite(std::string_view text, const char* future, const char* past) {
  if (text == "infinity") {
    return future;
  }
  return text == "-infinity" ? Converted(past) : std::nullopt;
}

// +02, -05:30 or +00:53:28.
std::optional<chrono::seconds> read_offset(std::string_view text) {
  if (!text.starts_with('+') && !text.starts_with('-')) {
    return std::nullopt;
  }
  const std::string padded = std::string(text.substr(1)).append(":00:00");
  std::string_view clock = padded;
  const auto size = take_time_of_day(clock);
  return size ? std::optional(chrono::floor<chrono::seconds>(text[0] == '-' ? -*size : *size))
              : std::nullopt;
}

std::optional<long double> seconds_in_unit(char unit, bool after_t) {
  constexpr long double kDay = 86'400;
  switch (unit) {
    case 'Y':
      return 365.25L * kDay;
    case 'M':
      return after_t ? 60 : 365.25L / 12 * kDay;
    case 'D':
      return kDay;
    case 'H':
      return 3600;
    case 'S':
      return 1;
    default:
      return std::nullopt;
  }
}

}  // namespace

Converted date(std::string_view text) {
  const auto time = parse_time(text);
  return time ? std::to_string(chrono::floor<chrono::days>(*time).time_since_epoch().count())
              : infinite(text, "2146033979", "-2147472691");
}

Converted time_of_day(std::string_view text, std::optional<int> precision) {
  const auto time = take_time_of_day(text);
  return time && text.empty() ? Converted(count(*time, precision)) : std::nullopt;
}

Converted timestamp(std::string_view text, std::optional<int> precision) {
  if (const auto time = parse_time(text)) {
    return count(time->time_since_epoch(), precision);
  }
  return in_milliseconds(precision) ? infinite(text, "9223372036825200000", "-9223372036832400000")
                                    : infinite(text, "9223372036854775807", "-9223372036854775808");
}

Converted zoned_time(std::string_view text) {
  const auto local = take_time_of_day(text);
  const auto offset = read_offset(text);
  if (!local || !offset) {
    return std::nullopt;
  }
  const auto stamp = time_text(Timestamp(*local - *offset + chrono::days(2)));
  std::string_view clock = stamp.view().substr(11, 15);
  clock = clock.substr(0, clock.find_last_not_of('0') + 1);
  return fmt::format(R"("{}Z")", clock.substr(0, clock.size() - (clock.ends_with('.') ? 1 : 0)));
}

Converted zoned_timestamp(std::string_view text) {
  const std::size_t after_year = text.find('-');
  const std::size_t zone = text.find("+00:00");
  int year = 0;
  std::from_chars(text.data(), text.data() + text.size(), year);
  if (zone == std::string_view::npos || after_year > zone) {
    return std::nullopt;
  }
  year = text.ends_with(" BC") ? 1 - year : year;
  const std::string_view rest = text.substr(after_year, zone - after_year);
  const std::string_view sign = year < 0 ? "-" : (year > 9999 ? "+" : "");
  const std::size_t dot = std::min(rest.find('.'), rest.size());
  return fmt::format(R"("{}{:04}{}.{:0<6}Z")", sign, std::abs(year), rest.substr(0, dot),
                     rest.substr(std::min(dot + 1, rest.size())));
}

Converted interval(std::string_view text) {
  if (!text.starts_with('P')) {
    return std::nullopt;
  }
  long double seconds = 0;
  bool after_t = false;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data() + 1; at != end; ++at) {
    if (*at == 'T') {
      after_t = true;
      continue;
    }
    double amount = 0;
    at = std::from_chars(at, end, amount, std::chars_format::fixed).ptr;
    const auto unit = at == end ? std::nullopt : seconds_in_unit(*at, after_t);
    if (!unit) {
      return std::nullopt;
    }
    seconds += amount * *unit;
  }
  return std::to_string(
      std::llround(std::clamp<long double>(seconds * 1e6L, INT64_MIN, INT64_MAX)));
}

}  // namespace tupletrail::formats
