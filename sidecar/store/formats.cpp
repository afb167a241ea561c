#include "store/formats.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netinet/in.h>

#include <algorithm>
#include <charconv>
#include <cstdint>

namespace tupletrail::store {
namespace {

namespace chrono = std::chrono;

constexpr std::int64_t kNumericWholeDigits = 131072;
constexpr std::int64_t kNumericScale = 16383;
constexpr std::size_t kLongestFraction = 12;
constexpr int kLargestOffsetHours = 15;

bool starts_group(std::size_t byte) {
  return byte == 4 || byte == 6 || byte == 8 || byte == 10;
}

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool skip(std::string_view one_of) {
    const bool found = !rest_.empty() && one_of.find(rest_.front()) != std::string_view::npos;
    rest_.remove_prefix(found ? 1 : 0);
    return found;
  }

  std::string_view digits() {
    const auto* end = std::ranges::find_if(rest_, [](char c) { return c < '0' || c > '9'; });
    const std::string_view run(rest_.begin(), end);
    rest_.remove_prefix(run.size());
    return run;
  }

  // Exactly `width` digits that are at most `most`.
  bool field(std::size_t width, int most, int& value) {
    const std::string_view run = digits();
    std::from_chars(run.begin(), run.end(), value);
    return run.size() == width && value <= most;
  }

  [[nodiscard]] bool at_end() const { return rest_.empty(); }

 private:
  std::string_view rest_;
};

std::optional<chrono::microseconds> read_fraction(Scanner& in) {
  if (!in.skip(".")) {
    return chrono::microseconds(0);
  }
  const std::string_view digits = in.digits();
  std::int64_t value = 0;
  for (std::size_t place = 0; place < 6; ++place) {
    value = value * 10 + (place < digits.size() ? digits[place] - '0' : 0);
  }
  const bool valid = !digits.empty() && digits.size() <= kLongestFraction;
  return valid ? std::optional(chrono::microseconds(value)) : std::nullopt;
}

std::optional<chrono::minutes> read_offset(Scanner& in) {
  if (in.skip("Zz")) {
    return chrono::minutes(0);
  }
  const bool west = in.skip("-");
  int hours = 0;
  int minutes = 0;
  if ((west || in.skip("+")) && in.field(2, kLargestOffsetHours, hours) && in.skip(":") &&
      in.field(2, 59, minutes)) {
    return chrono::minutes((west ? -1 : 1) * (hours * 60 + minutes));
  }
  return std::nullopt;
}

}  // namespace

std::optional<Uuid> parse_uuid(std::string_view text) {
  if (text.size() != 36) {
    return std::nullopt;
  }
  Uuid id{};
  const char* at = text.data();
  for (std::size_t byte = 0; byte < id.size(); ++byte, at += 2) {
    unsigned char value = 0;
    if ((starts_group(byte) && *at++ != '-') ||
        std::from_chars(at, at + 2, value, 16).ptr != at + 2) {
      return std::nullopt;
    }
    id[byte] = static_cast<char>(value);
  }
  return id;
}

std::string uuid_text(const Uuid& id) {
  std::string text;
  for (std::size_t byte = 0; byte < id.size(); ++byte) {
    text += fmt::format("{}{:02x}", starts_group(byte) ? "-" : "",
                        static_cast<unsigned char>(id[byte]));
  }
  return text;
}

bool spells_time(const Uuid& id, event::Timestamp time) {
  std::uint64_t start = 0;
  for (std::size_t byte = 0; byte < 8; ++byte) {
    start = start << 8U | static_cast<unsigned char>(id[byte]);
  }
  const auto microseconds = static_cast<std::uint64_t>(time.time_since_epoch().count());
  return start == (microseconds / 1000 << 16U | 0x7000U | microseconds % 1000);
}

std::optional<event::Timestamp> parse_time(std::string_view text) {
  Scanner in(text);
  int year = 0;
  int month = 0;
  int day = 0;
  int hour = 0;
  int minute = 0;
  int second = 0;
  if (!(in.field(4, 9999, year) && in.skip("-") && in.field(2, 12, month) && in.skip("-") &&
        in.field(2, 31, day) && in.skip("Tt ") && in.field(2, 23, hour) && in.skip(":") &&
        in.field(2, 59, minute) && in.skip(":") && in.field(2, 59, second))) {
    return std::nullopt;
  }
  const auto fraction = read_fraction(in);
  const auto offset = read_offset(in);
  const chrono::year_month_day date = chrono::year(year) / month / day;
  if (!fraction || !offset || !in.at_end() || !date.ok() || year == 0) {
    return std::nullopt;
  }
  return chrono::sys_days(date) + chrono::seconds((hour * 60 + minute) * 60 + second) + *fraction -
         *offset;
}

bool is_address(std::string_view text) {
  const std::string address(text);
  in6_addr parsed{};
  return inet_pton(AF_INET, address.c_str(), &parsed) == 1 ||
         inet_pton(AF_INET6, address.c_str(), &parsed) == 1;
}

bool is_storable_number(std::string_view text) {
  Scanner in(text);
  in.skip("-");
  const std::string_view whole = in.digits();
  bool valid = whole.size() == 1 || (!whole.empty() && whole.front() != '0');
  std::string_view fraction;
  if (in.skip(".")) {
    fraction = in.digits();
    valid = valid && !fraction.empty();
  }
  int exponent = 0;
  if (in.skip("eE")) {
    const bool negative = !in.skip("+") && in.skip("-");
    const std::string_view digits = in.digits();
    valid = valid && std::from_chars(digits.begin(), digits.end(), exponent).ec == std::errc();
    exponent = negative ? -exponent : exponent;
  }
  return valid && in.at_end() && std::ssize(whole) + exponent <= kNumericWholeDigits &&
         std::ssize(fraction) - exponent <= kNumericScale;
}

}  // namespace tupletrail::store
