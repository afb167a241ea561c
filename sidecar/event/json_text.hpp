// The little that is done to JSON as text. A parser would copy values of hundreds of megabytes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tupletrail::event {

// Appends `text` as the inside of a JSON string.
void append_escaped(std::string& out, std::string_view text);

// An object's text without its braces.
inline std::string_view inside(std::string_view object) {
  return object.size() < 2 ? std::string_view() : object.substr(1, object.size() - 2);
}

struct Member {
  std::string_view name;  // with its quotes and escapes
  std::string_view text;  // name, colon and value
};

// The members of a JSON object that has no white space outside its strings.
std::vector<Member> split_members(std::string_view object);

}  // namespace tupletrail::event
