#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

// sqlcommenter's comments, which end a statement: /*key='value',other='percent%20encoded'*/
// Values come back as they are spelled, and empty if there is none. `backslash_escapes` is
// standard_conforming_strings = off.
namespace tupletrail::pure {

// The key's value in the comments that end the first statement of `sql`.
std::string_view own_comment_value(std::string_view sql, std::string_view key,
                                   bool backslash_escapes);

// The key's value in the comments that end all of `sql`, unless one of its statements has another.
std::string_view shared_comment_value(std::string_view sql, std::string_view key,
                                      bool backslash_escapes);

// Needs as many bytes as `spelled` has, and returns how many it wrote. Nothing for a bad escape.
std::optional<size_t> decode_comment_value(char* out, std::string_view spelled);

}  // namespace tupletrail::pure
