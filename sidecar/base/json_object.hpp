#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tupletrail::json {

// A JSON object's members, with each value left as text so that no number is rounded.
// The values point into the text that was parsed.
class ParsedObject {
 public:
  struct Member {
    std::string name;
    std::string_view json;
  };

  static std::optional<ParsedObject> parse(std::string_view json);

  const std::vector<Member>& members() const { return members_; }

  // These give an empty result for a member that is missing.
  std::string_view json(std::string_view name) const;
  ParsedObject object(std::string_view name) const;
  // A string without its quotes and escapes; anything else as JSON.
  std::string text(std::string_view name) const;
  // An array of strings.
  std::vector<std::string> texts(std::string_view name) const;

 private:
  std::vector<Member> members_;
};

// The same JSON with no white space outside strings.
std::string compact(std::string_view json);

}  // namespace tupletrail::json
