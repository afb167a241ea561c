// Tags say whose row an event is about. They are compared by their text, so 42 is "42".
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tupletrail::event {

// The value of the field "tupletrail" that gives tags, hashed, masked_json and the op admin their
// meaning. Without it they are another service's own data.
inline constexpr std::string_view kMarker = "2";
inline constexpr std::size_t kMostTags = 8;

using Tags = std::map<std::string, std::string, std::less<>>;

// What jsonb's ->> gives for a string, a number or a boolean. Nothing else has a text.
std::optional<std::string> tag_text(std::string_view json);

// Those members of a JSON object that have a text. Any other JSON has none.
Tags read_tags(std::string_view object);

// From name=value. Throws std::invalid_argument, with a message that holds no value.
Tags parse_tags(const std::vector<std::string>& typed);

bool is_tag_name(std::string_view name);

// As name=value.
std::vector<std::string> tag_pairs(const Tags& tags);

// An object of strings.
std::string tags_json(const Tags& tags);

}  // namespace tupletrail::event
