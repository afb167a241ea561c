#include "text/time.hpp"

#include <chrono>

#include "text/digits.hpp"
#include "text/pure.hpp"

namespace tupletrail::pure {
namespace {

namespace chrono = std::chrono;

constexpr chrono::sys_days kEpoch = chrono::year{2000} / 1 / 1;
constexpr int64_t kFirstDay = (chrono::sys_days{chrono::year{1} / 1 / 1} - kEpoch).count();
constexpr int64_t kLastDay = (chrono::sys_days{chrono::year{9999} / 12 / 31} - kEpoch).count();
constexpr int64_t kMicrosecondsPerSecond = 1'000'000;
constexpr int64_t kMicrosecondsPerDay = 86'400 * kMicrosecondsPerSecond;

char* write_fraction(char* out, unsigned microseconds) {
  if (microseconds == 0) return out;
  *out++ = '.';
  out = write_four_digits(write_two_digits(out, microseconds / 10000), microseconds % 10000);
  while (out[-1] == '0') --out;
  return out;
}

}  // namespace

char* write_date(char* out, int64_t days) {
  if (days < kFirstDay || days > kLastDay) return nullptr;
  const chrono::year_month_day date{kEpoch + chrono::days{days}};
  out = write_four_digits(out, static_cast<int>(date.year()));
  *out++ = '-';
  out = write_two_digits(out, static_cast<unsigned>(date.month()));
  *out++ = '-';
  return write_two_digits(out, static_cast<unsigned>(date.day()));
}

char* write_timestamp(char* out, int64_t microseconds) {
  int64_t days = microseconds / kMicrosecondsPerDay;
  int64_t time_of_day = microseconds % kMicrosecondsPerDay;
  if (time_of_day < 0) {
    time_of_day += kMicrosecondsPerDay;
    --days;
  }
  out = write_date(out, days);
  if (out == nullptr) return nullptr;

  const auto seconds = static_cast<unsigned>(time_of_day / kMicrosecondsPerSecond);
  *out++ = 'T';
  out = write_two_digits(out, seconds / 3600);
  *out++ = ':';
  out = write_two_digits(out, seconds / 60 % 60);
  *out++ = ':';
  out = write_two_digits(out, seconds % 60);
  return write_fraction(out, static_cast<unsigned>(time_of_day % kMicrosecondsPerSecond));
}

}  // namespace tupletrail::pure
