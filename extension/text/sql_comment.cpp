#include "text/sql_comment.hpp"

#include <algorithm>
#include <charconv>

#include "text/sql_lexer.hpp"

#include "text/pure.hpp"

namespace tupletrail::pure {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

// Empty unless all of the comment is a list of pairs.
std::string_view value_in_comment(std::string_view comment, std::string_view key) {
  std::string_view found;
  std::string_view rest = comment.substr(2, comment.size() - 4);
  for (;;) {
    const size_t equals = rest.find("='");
    if (equals == std::string_view::npos) return {};
    const size_t start = equals + 2;
    size_t end = start;
    while (end < rest.size() && rest[end] != '\'') end += rest[end] == '\\' ? 2 : 1;
    if (end >= rest.size()) return {};
    if (trimmed(rest.substr(0, equals)) == key) found = rest.substr(start, end - start);
    rest = trimmed(rest.substr(end + 1));
    if (rest.empty()) return found;
    if (rest.front() != ',') return {};
    rest.remove_prefix(1);
  }
}

struct StatementEnd {
  std::string_view value;
  bool is_blank = true;
  bool is_last = false;
};

StatementEnd read_statement(SqlLexer& lexer, std::string_view key) {
  StatementEnd end;
  for (;;) {
    const SqlLexer::Token token = lexer.next();
    if (token.kind == SqlLexer::Kind::kUnterminated) return {{}, false, true};
    end.is_last = token.kind == SqlLexer::Kind::kEnd;
    if (end.is_last || token.text == ";") return end;
    if (token.kind != SqlLexer::Kind::kSpace) {
      end = {{}, false, false};
    } else if (token.text.front() == '/') {
      // A tracer may add a comment of its own after the application's.
      const std::string_view value = value_in_comment(token.text, key);
      if (!value.empty()) end.value = value;
    }
  }
}

}  // namespace

std::string_view own_comment_value(std::string_view sql, std::string_view key,
                                   bool backslash_escapes) {
  SqlLexer lexer(sql, backslash_escapes);
  return read_statement(lexer, key).value;
}

std::string_view shared_comment_value(std::string_view sql, std::string_view key,
                                      bool backslash_escapes) {
  SqlLexer lexer(sql, backslash_escapes);
  std::string_view shared;
  bool ends_with_it = false;
  for (;;) {
    const StatementEnd end = read_statement(lexer, key);
    if (!end.value.empty()) {
      if (!shared.empty() && shared != end.value) return {};
      shared = end.value;
    }
    ends_with_it = !end.value.empty() || (ends_with_it && end.is_blank);
    if (end.is_last) return ends_with_it ? shared : std::string_view();
  }
}

std::optional<size_t> decode_comment_value(char* out, std::string_view spelled) {
  size_t length = 0;
  for (size_t at = 0; at < spelled.size(); ++at) {
    auto byte = static_cast<unsigned char>(spelled[at]);
    if (byte == '%') {
      if (spelled.size() - at < 3) return std::nullopt;
      const char* const end = spelled.data() + at + 3;
      if (std::from_chars(end - 2, end, byte, 16).ptr != end) return std::nullopt;
      at += 2;
    } else if (spelled.substr(at, 2) == "\\'") {
      byte = spelled[++at];
    }
    out[length++] = static_cast<char>(byte);
  }
  return length;
}

}  // namespace tupletrail::pure
