#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

// Picks one value out of JSON that nobody has checked. The server's parser raises errors.
namespace tupletrail::pure {

// The member that a JSON Pointer such as /app/user leads to, as it is spelled. Empty if there is
// none, or if an object on the way is malformed.
std::string_view json_member(std::string_view json, std::string_view pointer);

// The text of a string or a number. Needs as many bytes as `spelled` has, and returns how many it
// wrote. Nothing for any other value, or for a bad escape.
std::optional<size_t> decode_json_scalar(char* out, std::string_view spelled);

}  // namespace tupletrail::pure
