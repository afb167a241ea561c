#include "text/numeric.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstring>

#include "text/digits.hpp"
#include "text/pure.hpp"

namespace tupletrail::pure {
namespace {

constexpr int kGroupDigits = 4;

// The first word's top two bits choose the layout.
constexpr uint16_t kLayoutMask = 0xC000;
constexpr uint16_t kLongNegative = 0x4000;
constexpr uint16_t kShort = 0x8000;
constexpr uint16_t kSpecial = 0xC000;
constexpr uint16_t kInfinity = 0xD000;
constexpr uint16_t kMinusInfinity = 0xF000;

uint16_t word_at(std::string_view bytes, size_t index) {
  uint16_t word = 0;
  std::memcpy(&word, bytes.data() + index * sizeof word, sizeof word);
  return word;
}

std::string_view special_name(uint16_t header) {
  if (header == kInfinity) return R"("Infinity")";
  return header == kMinusInfinity ? R"("-Infinity")" : R"("NaN")";
}

}  // namespace

StoredNumeric::StoredNumeric(std::string_view bytes) {
  const uint16_t header = word_at(bytes, 0);
  const uint16_t layout = header & kLayoutMask;
  if (layout == kSpecial) {
    special_ = special_name(header);
  } else if (layout == kShort) {
    // One bit of sign, six of scale, and seven of weight in two's complement.
    negative_ = (header & 0x2000) != 0;
    scale_ = (header >> 7) & 0x3F;
    weight_ = (header & 0x3F) - (header & 0x40);
    groups_ = bytes.substr(2);
  } else {
    negative_ = layout == kLongNegative;
    scale_ = header & ~kLayoutMask;
    weight_ = static_cast<int16_t>(word_at(bytes, 1));
    groups_ = bytes.substr(4);
  }
}

size_t StoredNumeric::max_json_length() const {
  constexpr int kSignPointAndRounding = 16;
  return std::max(weight_, 0) * kGroupDigits + scale_ + kSignPointAndRounding;
}

unsigned StoredNumeric::group(int index) const {
  const bool is_stored = index >= 0 && static_cast<size_t>(index) < groups_.size() / 2;
  // The remainder keeps a corrupt value from reading past the table of digits.
  return is_stored ? word_at(groups_, index) % 10000U : 0;
}

char* StoredNumeric::write_json(char* out) const {
  if (!special_.empty()) return std::copy(special_.begin(), special_.end(), out);
  if (negative_) *out++ = '-';
  out = std::to_chars(out, out + kGroupDigits, weight_ < 0 ? 0 : group(0)).ptr;
  for (int index = 1; index <= weight_; ++index) out = write_four_digits(out, group(index));
  if (scale_ == 0) return out;

  *out++ = '.';
  char* const end = out + scale_;
  for (int index = weight_ + 1; out < end; ++index) out = write_four_digits(out, group(index));
  return end;
}

}  // namespace tupletrail::pure
