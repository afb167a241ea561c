// Reads the escapes in a JSON string.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tupletrail::pure {

// `text` starts at the backslash. Nothing if the escape is malformed, or half a surrogate pair.
std::optional<uint32_t> take_escape(std::string_view& text);

// As UTF-8, in at most four bytes. Returns their end.
char* write_code_point(char* out, uint32_t point);

}  // namespace tupletrail::pure
