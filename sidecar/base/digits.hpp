// Text of a fixed width, written without allocating.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tupletrail {

template <std::size_t kSize>
struct FixedText {
  std::array<char, kSize> letters;
  [[nodiscard]] std::string_view view() const { return {letters.data(), kSize}; }
};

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

}  // namespace tupletrail
