#pragma once

#include <cstddef>
#include <string_view>

// The writers of this folder fill a buffer that the caller has sized, and return the new end.
namespace tupletrail::pure {

inline constexpr size_t kMaxEscapeGrowth = 6;

// The inside of a JSON string. Needs kMaxEscapeGrowth bytes for each byte of text.
char* write_escaped(char* out, std::string_view text);

// Two lower-case digits for each byte.
char* write_hex(char* out, std::string_view bytes);

inline constexpr size_t kUuidLength = 36;
char* write_uuid(char* out, std::string_view sixteen_bytes);

bool is_ascii(std::string_view text);

}  // namespace tupletrail::pure
