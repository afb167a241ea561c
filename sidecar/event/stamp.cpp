#include "event/stamp.hpp"

#include <algorithm>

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
