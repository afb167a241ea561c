#include "event/json_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

namespace tupletrail::event {
namespace {

bool needs_escape(char letter) {
  return letter == '"' || letter == '\\' || static_cast<unsigned char>(letter) < 0x20;
}

// The place after the string that opens at `start`.
std::size_t string_end(std::string_view text, std::size_t start) {
  std::size_t at = start + 1;
  while (at < text.size() && text[at] != '"') {
    at += text[at] == '\\' ? 2 : 1;
  }
  return std::min(at + 1, text.size());
}

std::size_t member_end(std::string_view members) {
  std::ptrdiff_t depth = 0;
  std::size_t at = 0;
  while (at < members.size() && (members[at] != ',' || depth > 0)) {
    const char letter = members[at];
    if (letter == '{' || letter == '[') {
      ++depth;
    } else if (letter == '}' || letter == ']') {
      --depth;
    }
    at = letter == '"' ? string_end(members, at) : at + 1;
  }
  return at;
}

}  // namespace

void append_escaped(std::string& out, std::string_view text) {
  while (true) {
    const std::size_t plain = std::ranges::find_if(text, needs_escape) - text.begin();
    out += text.substr(0, plain);
    if (plain == text.size()) {
      return;
    }
    if (const char letter = text[plain]; letter == '"' || letter == '\\') {
      out += {'\\', letter};
    } else {
      fmt::format_to(std::back_inserter(out), "\\u{:04x}", static_cast<int>(letter));
    }
    text.remove_prefix(plain + 1);
  }
}

std::vector<Member> split_members(std::string_view object) {
  std::vector<Member> members;
  for (std::string_view rest = inside(object); !rest.empty();) {
    const std::string_view text = rest.substr(0, member_end(rest));
    members.push_back({text.substr(0, string_end(text, 0)), text});
    rest.remove_prefix(std::min(text.size() + 1, rest.size()));
  }
  return members;
}

}  // namespace tupletrail::event
