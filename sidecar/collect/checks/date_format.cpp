#include "collect/checks/date_format.hpp"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>

#include "base/text.hpp"

namespace tupletrail::checks {

enum Unit : std::uint8_t { kYear, kMonth, kDay, kHour, kMinute, kSecond, kFraction, kZone, kUnits };

struct DateFormat::Field {
  std::string_view name;
  Unit unit;
  std::size_t digits;  // 0 if it is not a number
  int least;
  int most;
};

namespace {

using Field = DateFormat::Field;

constexpr auto kFields = std::to_array<Field>({
    {"yyyy", kYear, 4, 1, 9999},
    {"yy", kYear, 2, 0, 99},
    {"mon", kMonth, 0, 1, 12},
    {"mm", kMonth, 2, 1, 12},
    {"dd", kDay, 2, 1, 31},
    {"hh24", kHour, 2, 0, 23},
    {"mi", kMinute, 2, 0, 59},
    {"ss", kSecond, 2, 0, 59},
    {"ms", kFraction, 3, 0, 999},
    {"us", kFraction, 6, 0, 999999},
    {"of", kZone, 0, 0, 0},
});
constexpr std::string_view kAdvice =
    "the patterns are YYYY, YY, MM, MON, DD, HH24, MI, SS, MS, US and OF, and other letters go in "
    "double quotes";

std::optional<int> take_digits(std::string_view& text, std::size_t count) {
  const std::string digits(text.substr(0, count));
  if (digits.size() < count || digits.find_first_not_of("0123456789") != std::string::npos) {
    return std::nullopt;
  }
  text.remove_prefix(count);
  return std::stoi(digits);
}

std::optional<int> take_month_name(std::string_view& text) {
  constexpr auto kMonths = std::to_array<std::string_view>(
      {"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"});
  const auto* month = std::ranges::find(kMonths, lower_case(text.substr(0, 3)));
  if (month == kMonths.end()) {
    return std::nullopt;
  }
  text.remove_prefix(month->size());
  return static_cast<int>(month - kMonths.begin()) + 1;
}

std::optional<int> take_zone(std::string_view& text) {
  static const RE2 zone(R"(Z|[+-](?:0\d|1[0-5])(?::?[0-5]\d)?)");
  re2::StringPiece rest(text.data(), text.size());
  if (!RE2::Consume(&rest, zone)) {
    return std::nullopt;
  }
  text = {rest.data(), rest.size()};
  return 0;
}

std::optional<int> take(std::string_view& text, const Field& field) {
  if (field.digits > 0) {
    return take_digits(text, field.digits);
  }
  return field.unit == kMonth ? take_month_name(text) : take_zone(text);
}

}  // namespace

DateFormat::DateFormat(std::string_view pattern) {
  while (!pattern.empty()) {
    pattern.remove_prefix(add_part(pattern));
  }
  if (std::ranges::none_of(parts_, &Part::field)) {
    throw std::invalid_argument("expected a format such as YYYY-MM-DD");
  }
}

// Returns how much of `rest` it took.
std::size_t DateFormat::add_part(std::string_view rest) {
  const std::string lower = lower_case(rest);
  const auto* field =
      std::ranges::find_if(kFields, [&](const Field& one) { return lower.starts_with(one.name); });
  if (field != kFields.end()) {
    if (std::ranges::any_of(parts_,
                            [&](auto& p) { return p.field && p.field->unit == field->unit; })) {
      throw std::invalid_argument(
          fmt::format(R"("{}" repeats a field; {})", rest.substr(0, field->name.size()), kAdvice));
    }
    parts_.push_back({field, ""});
    return field->name.size();
  }
  const std::size_t closing = rest.find('"', 1);
  if (rest.front() == '"' && closing != std::string_view::npos) {
    parts_.push_back({nullptr, std::string(rest.substr(1, closing - 1))});
    return closing + 1;
  }
  const bool is_letter = lower.front() >= 'a' && lower.front() <= 'z' && rest.front() != 'T';
  if (is_letter || rest.front() == '%' || rest.front() == '"') {
    throw std::invalid_argument(fmt::format(R"(cannot read "{}"; {})", rest, kAdvice));
  }
  parts_.push_back({nullptr, std::string(1, rest.front())});
  return 1;
}

bool DateFormat::accepts(std::string_view text) const {
  // Year 0 is a leap year, so without a year 29 February exists.
  std::array<int, kUnits> values{0, 1, 1};
  for (const Part& part : parts_) {
    if (part.field != nullptr) {
      const auto value = take(text, *part.field);
      if (!value || *value < part.field->least || *value > part.field->most) {
        return false;
      }
      values.at(part.field->unit) = *value;
    } else if (text.starts_with(part.literal)) {
      text.remove_prefix(part.literal.size());
    } else {
      return false;
    }
  }
  return text.empty() && (std::chrono::year(values[kYear]) / values[kMonth] / values[kDay]).ok();
}

}  // namespace tupletrail::checks
