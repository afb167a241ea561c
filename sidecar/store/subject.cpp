#include "store/subject.hpp"

#include <fmt/core.h>
#include <simdjson.h>

#include "base/json_text.hpp"
#include "base/text.hpp"
#include "event/id.hpp"
#include "store/record.hpp"

namespace tupletrail::store {
namespace {

constexpr std::string_view kTokenEnds = " \t\r\n,:{}[]\"";
// With every byte as \u00XX.
constexpr std::size_t kLongestQuotedName = 6 * kLongestName + 2;

// Takes a string, a bare word or one other character. One that the text cuts off is empty.
std::string_view take_token(std::string_view& rest) {
  std::size_t end = 1;
  if (rest.front() == '"') {
    while (end < rest.size() && rest[end] != '"') {
      end += rest[end] == '\\' ? 2 : 1;
    }
    ++end;
  } else if (kTokenEnds.find(rest.front()) == std::string_view::npos) {
    end = rest.find_first_of(kTokenEnds);
  }
  const std::string_view token = end <= rest.size() ? rest.substr(0, end) : std::string_view();
  rest.remove_prefix(std::min(end, rest.size()));
  return token;
}

std::optional<std::string> name_in(std::string_view token) {
  if (!token.starts_with('"') || token.size() > kLongestQuotedName) {
    return std::nullopt;
  }
  std::string name = json::unquoted(token);
  const bool is_storable = !name.empty() && name.size() <= kLongestName &&
                           name.find('\0') == std::string::npos && simdjson::validate_utf8(name);
  return is_storable ? std::optional(std::move(name)) : std::nullopt;
}

std::optional<std::int64_t> count_in(std::string_view token) {
  return token.starts_with('-') ? std::nullopt : parse_number<std::int64_t>(token);
}

// Gives `take` each top-level name and the first token of its value, until it returns false.
template <typename Take>
void scan_top_level(std::string_view rest, Take take) {
  std::ptrdiff_t depth = 0;
  std::string_view last;
  std::string_view before_last;
  while (!rest.empty()) {
    const std::string_view token = take_token(rest);
    if (token.empty() || trimmed(token.substr(0, 1)).empty()) {
      continue;
    }
    if (depth == 1 && last == ":" && !take(name_in(before_last).value_or(""), token)) {
      return;
    }
    if (token == "{" || token == "[") {
      ++depth;
    } else if (token == "}" || token == "]") {
      --depth;
    }
    before_last = std::exchange(last, token);
  }
}

}  // namespace

Subject& Subject::read(std::string_view json) {
  scan_top_level(json, [this](const std::string& name, std::string_view token) {
    if (name == "id" && !id) {
      id = event::parse_uuid(name_in(token).value_or("")) ? name_in(token) : std::nullopt;
    } else if (name == "source" && !source) {
      source = name_in(token);
    } else if (name == "schema" && !schema) {
      schema = name_in(token);
    } else if (name == "table" && !table) {
      table = name_in(token);
    } else if (name == "table_id" && !table_id) {
      table_id = count_in(token);
    } else if (name == "seq" && !seq) {
      seq = count_in(token);
    }
    return !(id && source && schema && table && table_id && seq);
  });
  return *this;
}

std::string Subject::values(const postgres::Connection& connection) const {
  const auto text = [&](const std::optional<std::string>& value) {
    return value ? connection.literal(*value) : "NULL";
  };
  const auto number = [](std::optional<std::int64_t> value) {
    return value ? std::to_string(*value) : "NULL";
  };
  return fmt::format("{}, {}, {}, {}, {}", text(source), text(schema), text(table),
                     number(table_id), number(seq));
}

std::string source_of(std::string_view json) {
  std::string source;
  scan_top_level(json, [&](const std::string& name, std::string_view token) {
    if (name == "source") {
      source = name_in(token).value_or("");
    }
    return name != "source";
  });
  return source;
}

}  // namespace tupletrail::store
