#include "collect/checks/measure.hpp"

#include <fmt/core.h>
#include <gmpxx.h>
#include <re2/re2.h>

#include <chrono>
#include <stdexcept>

#include "base/text.hpp"

namespace tupletrail::checks {
namespace {

constexpr long kSecondsInDay = 86400;

mpq_class scaled(const std::string& digits, long exponent) {
  mpz_class power;
  mpz_ui_pow_ui(power.get_mpz_t(), 10, std::abs(exponent));
  const mpq_class whole(mpz_class(digits, 10));
  return exponent < 0 ? mpq_class(whole / power) : mpq_class(whole * power);
}

// Also reads `money`, which events write as in the C locale.
std::optional<mpq_class> parse_number(std::string_view typed) {
  static const RE2 money(R"(-?\$\d{1,3}(,\d{3})*\.\d\d)");
  static const RE2 number(R"(([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,4}))?)");
  std::string text(trimmed(typed));
  if (text.find('$') != std::string::npos && RE2::FullMatch(text, money)) {
    std::erase(text, '$');
    std::erase(text, ',');
  }
  std::string sign;
  std::string whole;
  std::string fraction;
  std::string exponent;
  if (!RE2::FullMatch(text, number, &sign, &whole, &fraction, &exponent) ||
      (whole.empty() && fraction.empty())) {
    return std::nullopt;
  }
  const long power = (exponent.empty() ? 0 : std::stol(exponent)) - std::ssize(fraction);
  return scaled((sign == "-" ? "-" : "") + whole + fraction, power);
}

long or_zero(const std::string& digits) {
  return digits.empty() ? 0 : std::stol(digits);
}

// The calendar repeats every 400 years, which brings PostgreSQL's years within std::chrono's.
std::optional<long> day_number(long year, unsigned month, unsigned day) {
  constexpr long kDaysIn400Years = 146097;
  const std::chrono::year_month_day date{std::chrono::year(static_cast<int>(year % 400)),
                                         std::chrono::month(month), std::chrono::day(day)};
  if (!date.ok()) {
    return std::nullopt;
  }
  return std::chrono::sys_days(date).time_since_epoch().count() + year / 400 * kDaysIn400Years;
}

// In seconds. A moment without a zone is in UTC.
std::optional<mpq_class> parse_moment(std::string_view typed) {
  static const RE2 moment(
      R"((\d{4,7})-(\d\d)-(\d\d)(?:[T ]([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d{1,9})?))?)"
      R"((?:Z|([+-])([01]\d)(?::?([0-5]\d))?)?)?( BC)?)");
  long year = 0;
  unsigned month = 0;
  unsigned day = 0;
  std::string hour;
  std::string minute;
  std::string second;
  std::string zone_sign;
  std::string zone_hour;
  std::string zone_minute;
  std::string era;
  if (!RE2::FullMatch(std::string(trimmed(typed)), moment, &year, &month, &day, &hour, &minute,
                      &second, &zone_sign, &zone_hour, &zone_minute, &era)) {
    return std::nullopt;
  }
  const auto days = day_number(era.empty() ? year : 1 - year, month, day);
  if (!days) {
    return std::nullopt;
  }
  const long zone = (or_zero(zone_hour) * 60 + or_zero(zone_minute)) * (zone_sign == "-" ? -1 : 1);
  const long minutes = or_zero(hour) * 60 + or_zero(minute) - zone;
  return mpq_class(parse_number(second).value_or(0) + (*days * kSecondsInDay + minutes * 60));
}

std::optional<mpq_class> parse(std::string_view text, bool as_moment) {
  return as_moment ? parse_moment(text) : parse_number(text);
}

}  // namespace

bool is_number(std::string_view text) {
  return parse_number(text).has_value();
}

bool same_number(std::string_view one, std::string_view other) {
  const auto number = parse_number(one);
  return number && number == parse_number(other);
}

std::optional<bool> changed_by_more_than(std::string_view before, std::string_view after,
                                         std::string_view percent) {
  const auto from = parse_number(before);
  const auto to = parse_number(after);
  const auto limit = parse_number(percent);
  if (!from || !to || !limit) {
    return std::nullopt;
  }
  return abs(*to - *from) * 100 > abs(*from) * *limit;
}

Bounds::Bounds(std::string min, std::string max)
    : min_(std::move(min)),
      max_(std::move(max)),
      moments_(parse_moment(min_.empty() ? max_ : min_).has_value()) {
  if (min_.empty() && max_.empty()) {
    throw std::invalid_argument(R"(expected "min", "max" or both)");
  }
  const auto least = parse(min_, moments_);
  const auto most = parse(max_, moments_);
  if ((!min_.empty() && !least) || (!max_.empty() && !most)) {
    throw std::invalid_argument(
        "expected bounds that are numbers, such as -2.5, or else dates, such as 2026-01-31");
  }
  if (least && most && *least > *most) {
    throw std::invalid_argument(fmt::format("min {} is above max {}", min_, max_));
  }
}

bool Bounds::contain(std::string_view text) const {
  const auto value = parse(text, moments_);
  if (!value) {
    const std::string word = lower_case(text);
    return (word == "infinity" && max_.empty()) || (word == "-infinity" && min_.empty());
  }
  return (min_.empty() || value >= parse(min_, moments_)) &&
         (max_.empty() || value <= parse(max_, moments_));
}

std::string Bounds::words() const {
  if (min_.empty() || max_.empty()) {
    return min_.empty() ? "at most " + max_ : "at least " + min_;
  }
  return min_ == max_ ? min_ : fmt::format("from {} to {}", min_, max_);
}

}  // namespace tupletrail::checks
