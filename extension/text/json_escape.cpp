#include "text/json_escape.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "text/pure.hpp"

namespace tupletrail::pure {
namespace {

std::optional<uint32_t> take_code_unit(std::string_view& text) {
  constexpr size_t kLength = 6;
  uint32_t unit = 0;
  if (text.size() < kLength || !text.starts_with("\\u")) return std::nullopt;
  const char* const end = text.data() + kLength;
  if (std::from_chars(end - 4, end, unit, 16).ptr != end) return std::nullopt;
  text.remove_prefix(kLength);
  return unit;
}

}  // namespace

std::optional<uint32_t> take_escape(std::string_view& text) {
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  if (text.size() < 2) return std::nullopt;
  if (const size_t at = kLetters.find(text[1]); at != std::string_view::npos) {
    text.remove_prefix(2);
    return kMeanings[at];
  }
  const std::optional<uint32_t> high = take_code_unit(text);
  if (!high || (*high & 0xF800) != 0xD800) return high;
  const std::optional<uint32_t> low = take_code_unit(text);
  if (*high >= 0xDC00 || !low || (*low & 0xFC00) != 0xDC00) return std::nullopt;
  return 0x10000 + ((*high & 0x3FF) << 10) + (*low & 0x3FF);
}

char* write_code_point(char* out, uint32_t point) {
  constexpr std::array<uint32_t, 3> kLimits = {0x80, 0x800, 0x10000};
  constexpr std::array<uint32_t, 4> kLeads = {0, 0xC0, 0xE0, 0xF0};
  auto following = std::ranges::upper_bound(kLimits, point) - kLimits.begin();
  *out++ = static_cast<char>(kLeads[following] | (point >> (6 * following)));
  while (following-- > 0) *out++ = static_cast<char>(0x80 | ((point >> (6 * following)) & 0x3F));
  return out;
}

}  // namespace tupletrail::pure
