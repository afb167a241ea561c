// The little that is done to JSON as text. A parser would copy values of hundreds of megabytes.
// The text must have no white space outside its strings. Malformed text is safe to give.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tupletrail::json {

// Appends `text` as the inside of a JSON string, escaped as PostgreSQL does it.
void append_escaped(std::string& out, std::string_view text);
void append_quoted(std::string& out, std::string_view text);
std::string quoted(std::string_view text);

// An object's text without its braces, an array's without its brackets, and so on.
inline std::string_view inside(std::string_view object) {
  return object.size() < 2 ? std::string_view() : object.substr(1, object.size() - 2);
}

// What a JSON string says. The result points into `quoted`, or into `buffer` if there are escapes.
std::string_view unquoted(std::string_view quoted, std::string& buffer);
std::string unquoted(std::string_view quoted);

struct Member {
  std::string_view name;  // with its quotes and escapes
  std::string_view text;  // name, colon and value

  [[nodiscard]] std::string_view value() const {
    return text.substr(std::min(name.size() + 1, text.size()));
  }
};

// Walks over an array.
class Items {
 public:
  explicit Items(std::string_view array) : rest_(inside(array)) {}
  std::optional<std::string_view> next();

 private:
  std::string_view rest_;
};

// Walks over an object.
class Members {
 public:
  explicit Members(std::string_view object) : rest_(inside(object)) {}
  std::optional<Member> next();

 private:
  std::string_view rest_;
};

std::vector<Member> split_members(std::string_view object);

// Names are given with their quotes. The value is empty if there is no such member.
std::string_view member_value(std::string_view object, std::string_view name);

// Whether the array `field` of `object` holds the string `name`.
bool lists_name(std::string_view object, std::string_view field, std::string_view name);

}  // namespace tupletrail::json
