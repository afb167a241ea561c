#include "base/time.hpp"

#include <algorithm>
#include <charconv>

namespace tupletrail::event {
namespace {

namespace chrono = std::chrono;

constexpr Timestamp kPostgresEpoch = chrono::sys_days(chrono::year(2000) / 1 / 1);
constexpr Timestamp kLastTime =
    chrono::sys_days(chrono::year(10000) / 1 / 1) - chrono::microseconds(1);

// Writes the last kCount digits of `value`, and returns the place after them.
template <unsigned kBase, int kCount>
char* put_digits(char* out, std::uint64_t value) {
  for (int place = kCount - 1; place >= 0; --place) {
    out[place] = "0123456789abcdef"[value % kBase];
    value /= kBase;
  }
  return out + kCount;
}

template <unsigned kBase, int kCount>
char* put_field(char* out, std::uint64_t value, char separator) {
  out = put_digits<kBase, kCount>(out, value);
  *out = separator;
  return out + 1;
}

// Takes digits off `text`, and then `separator` unless that is empty.
bool take_number(std::string_view& text, unsigned& number, std::string_view separator) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  if (error != std::errc() || !text.starts_with(separator)) {
    return false;
  }
  text.remove_prefix(separator.size());
  return true;
}

// The calendar repeats every 400 years, and std::chrono::year ends before PostgreSQL's years do.
std::int64_t days_since_1970(int year, unsigned month, unsigned day) {
  constexpr std::int64_t kDaysIn400Years = 146'097;
  const chrono::sys_days in_cycle(chrono::year(year % 400) / chrono::month(month) /
                                  chrono::day(day));
  return year / 400 * kDaysIn400Years + in_cycle.time_since_epoch().count();
}

}  // namespace

Timestamp from_postgres_time(std::int64_t microseconds) {
  return kPostgresEpoch + std::clamp(chrono::microseconds(microseconds),
                                     Timestamp() - kPostgresEpoch, kLastTime - kPostgresEpoch);
}

std::int64_t to_postgres_time(Timestamp time) {
  return (time - kPostgresEpoch).count();
}

FixedText<27> time_text(Timestamp time) {
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss clock(time - day);
  FixedText<27> text{};
  char* out = text.letters.data();
  out = put_field<10, 4>(out, static_cast<int>(date.year()), '-');
  out = put_field<10, 2>(out, static_cast<unsigned>(date.month()), '-');
  out = put_field<10, 2>(out, static_cast<unsigned>(date.day()), 'T');
  out = put_field<10, 2>(out, clock.hours().count(), ':');
  out = put_field<10, 2>(out, clock.minutes().count(), ':');
  out = put_field<10, 2>(out, clock.seconds().count(), '.');
  put_field<10, 6>(out, clock.subseconds().count(), 'Z');
  return text;
}

std::optional<chrono::microseconds> take_time_of_day(std::string_view& text) {
  unsigned hours = 0;
  unsigned minutes = 0;
  unsigned seconds = 0;
  if (!take_number(text, hours, ":") || !take_number(text, minutes, ":") ||
      !take_number(text, seconds, "") || hours > 24 || minutes > 59 || seconds > 59) {
    return std::nullopt;
  }
  chrono::microseconds time = chrono::seconds((hours * 60 + minutes) * 60 + seconds);
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    for (int unit = 100'000; !text.empty() && text[0] >= '0' && text[0] <= '9'; unit /= 10) {
      time += chrono::microseconds((text[0] - '0') * unit);
      text.remove_prefix(1);
    }
  }
  return time;
}

std::optional<Timestamp> parse_time(std::string_view text) {
  constexpr unsigned kLastYear = 294'000;
  const bool is_bc = text.ends_with(" BC");
  text.remove_suffix(is_bc ? 3 : 0);
  unsigned year = 0;
  unsigned month = 0;
  unsigned day = 0;
  if (!take_number(text, year, "-") || !take_number(text, month, "-") ||
      !take_number(text, day, "") || year > (is_bc ? 4714 : kLastYear) || month - 1 > 11 ||
      day - 1 > 30) {
    return std::nullopt;
  }
  std::optional time = chrono::microseconds(0);
  if (text.starts_with('T')) {
    text.remove_prefix(1);
    time = take_time_of_day(text);
  }
  if (!time || !(text.empty() || text == "Z" || text == "+00:00")) {
    return std::nullopt;
  }
  const int signed_year = is_bc ? 1 - static_cast<int>(year) : static_cast<int>(year);
  return Timestamp(chrono::days(days_since_1970(signed_year, month, day))) + *time;
}

FixedText<36> id_text(Timestamp at, std::int64_t seq) {
  const auto microseconds = static_cast<std::uint64_t>(at.time_since_epoch().count());
  const std::uint64_t milliseconds = microseconds / 1000;
  const auto low = static_cast<std::uint64_t>(seq);
  FixedText<36> text{};
  char* out = text.letters.data();
  out = put_field<16, 8>(out, milliseconds >> 16U, '-');
  out = put_field<16, 4>(out, milliseconds, '-');
  out = put_field<16, 4>(out, 0x7000U | microseconds % 1000, '-');
  out = put_field<16, 4>(out, 0x8000U | (low >> 48U & 0x3fffU), '-');
  put_digits<16, 12>(out, low);
  return text;
}

}  // namespace tupletrail::event
