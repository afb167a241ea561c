// Numbers and bytes as Debezium writes them. Each function takes a value's text without quotes and
// gives JSON, or nothing if the text is not of that type.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tupletrail::formats {

using Converted = std::optional<std::string>;

// A JSON string.
std::string base64(std::string_view bytes);

// The digits times 10^scale, as big-endian two's complement. Without a scale: {"scale","value"}.
Converted decimal(std::string_view text, std::optional<int> scale);
Converted money(std::string_view text);
Converted bytea(std::string_view text);
Converted bits(std::string_view text, std::optional<int> length);
Converted point(std::string_view text);
// Always with a fraction or an exponent, so that readers make a float of it.
Converted floating(std::string_view text);

}  // namespace tupletrail::formats
