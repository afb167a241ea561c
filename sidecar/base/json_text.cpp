#include "base/json_text.hpp"

#include <fmt/format.h>

#include <charconv>
#include <iterator>

namespace tupletrail::json {
namespace {

constexpr std::string_view kRaw = "\"\\\b\f\n\r\t";
constexpr std::string_view kEscaped = "\"\\bfnrt";
constexpr unsigned kReplacementCharacter = 0xfffd;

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

// Takes `rest` up to its first comma that is at the top level and not before `at`.
std::string_view take_item(std::string_view& rest, std::size_t at) {
  std::ptrdiff_t depth = 0;
  while (at < rest.size() && (rest[at] != ',' || depth > 0)) {
    const char letter = rest[at];
    if (letter == '{' || letter == '[') {
      ++depth;
    } else if (letter == '}' || letter == ']') {
      --depth;
    }
    at = letter == '"' ? string_end(rest, at) : at + 1;
  }
  const std::string_view item = rest.substr(0, at);
  rest.remove_prefix(std::min(at + 1, rest.size()));
  return item;
}

// `text` starts with \u.
unsigned take_code_unit(std::string_view& text) {
  const std::string_view digits = text.substr(2, 4);
  unsigned unit = kReplacementCharacter;
  std::from_chars(digits.data(), digits.data() + digits.size(), unit, 16);
  text.remove_prefix(2 + digits.size());
  return unit;
}

unsigned take_code_point(std::string_view& text) {
  const unsigned first = take_code_unit(text);
  if (first >> 10U == 0x36 && text.starts_with("\\u")) {
    std::string_view rest = text;
    if (const unsigned second = take_code_unit(rest); second >> 10U == 0x37) {
      text = rest;
      return 0x10000 + ((first & 0x3ffU) << 10U | (second & 0x3ffU));
    }
  }
  return first >> 11U == 0x1b ? kReplacementCharacter : first;
}

void append_utf8(std::string& out, unsigned point) {
  unsigned following = static_cast<unsigned>(point >= 0x80) +
                       static_cast<unsigned>(point >= 0x800) +
                       static_cast<unsigned>(point >= 0x10000);
  out += static_cast<char>(following == 0 ? point : 0xff80U >> following | point >> 6 * following);
  while (following-- > 0) {
    out += static_cast<char>(0x80U | (point >> 6 * following & 0x3fU));
  }
}

}  // namespace

void append_escaped(std::string& out, std::string_view text) {
  while (true) {
    const std::size_t plain = std::ranges::find_if(text, needs_escape) - text.begin();
    out += text.substr(0, plain);
    if (plain == text.size()) {
      return;
    }
    if (const std::size_t known = kRaw.find(text[plain]); known != std::string_view::npos) {
      out += {'\\', kEscaped[known]};
    } else {
      fmt::format_to(std::back_inserter(out), "\\u{:04x}", static_cast<int>(text[plain]));
    }
    text.remove_prefix(plain + 1);
  }
}

void append_quoted(std::string& out, std::string_view text) {
  out += '"';
  append_escaped(out, text);
  out += '"';
}

std::string quoted(std::string_view text) {
  std::string out;
  append_quoted(out, text);
  return out;
}

std::string_view unquoted(std::string_view quoted, std::string& buffer) {
  std::string_view text = inside(quoted);
  std::size_t plain = text.find('\\');
  if (plain == std::string_view::npos) {
    return text;
  }
  buffer.clear();
  for (; plain != std::string_view::npos && plain + 1 < text.size(); plain = text.find('\\')) {
    buffer += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text[1] == 'u') {
      append_utf8(buffer, take_code_point(text));
    } else {
      const std::size_t known = kEscaped.find(text[1]);
      buffer += known == std::string_view::npos ? text[1] : kRaw[known];
      text.remove_prefix(2);
    }
  }
  return buffer += text;
}

std::string unquoted(std::string_view quoted) {
  std::string buffer;
  return std::string(unquoted(quoted, buffer));
}

std::optional<std::string_view> Items::next() {
  return rest_.empty() ? std::nullopt : std::optional(take_item(rest_, 0));
}

std::optional<Member> Members::next() {
  if (rest_.empty()) {
    return std::nullopt;
  }
  const std::string_view name = rest_.substr(0, string_end(rest_, 0));
  return Member{name, take_item(rest_, name.size())};
}

std::vector<Member> split_members(std::string_view object) {
  std::vector<Member> all;
  for (Members members(object); const auto member = members.next();) {
    all.push_back(*member);
  }
  return all;
}

std::string_view member_value(std::string_view object, std::string_view name) {
  for (Members members(object); const auto member = members.next();) {
    if (member->name == name) {
      return member->value();
    }
  }
  return {};
}

bool lists_name(std::string_view object, std::string_view field, std::string_view name) {
  for (Items items(member_value(object, field)); const auto item = items.next();) {
    if (*item == name) {
      return true;
    }
  }
  return false;
}

}  // namespace tupletrail::json
