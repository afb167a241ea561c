#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace tupletrail::pure {

inline constexpr size_t kMaxMaskPointers = 64;

// The steps of a JSON Pointer, unescaped. "*" is any member or element.
using JsonPointer = std::span<const std::string_view>;

struct JsonMask {
  std::span<const JsonPointer> pointers;  // at most kMaxMaskPointers
  // If not, an escape beyond ASCII cannot be compared, and fits any step that is beyond ASCII.
  bool is_utf8;
};

// Copies valid JSON, with "***" for each value that a pointer leads to. Returns the length; with
// nullptr for `out` it only measures. It recurses no deeper than the longest pointer.
size_t write_masked_json(char* out, std::string_view json, const JsonMask& mask);

}  // namespace tupletrail::pure
