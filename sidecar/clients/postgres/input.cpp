#include "clients/postgres/input.hpp"

#include <arpa/inet.h>

#include <cstdint>
#include <string>

#include "base/scanner.hpp"

namespace tupletrail::postgres {
namespace {

constexpr std::int64_t kNumericWholeDigits = 131072;
constexpr std::int64_t kNumericScale = 16383;

}  // namespace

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

}  // namespace tupletrail::postgres
