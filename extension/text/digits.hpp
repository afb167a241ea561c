#pragma once

#include <array>
#include <cstring>

namespace tupletrail::pure {

inline constexpr auto kDigitPairs = [] {
  std::array<std::array<char, 2>, 100> pairs{};
  for (int n = 0; n < 100; ++n) {
    pairs[n] = {static_cast<char>('0' + n / 10), static_cast<char>('0' + n % 10)};
  }
  return pairs;
}();

inline char* write_two_digits(char* out, unsigned value) {
  std::memcpy(out, kDigitPairs[value].data(), 2);
  return out + 2;
}

inline char* write_four_digits(char* out, unsigned value) {
  return write_two_digits(write_two_digits(out, value / 100), value % 100);
}

}  // namespace tupletrail::pure
