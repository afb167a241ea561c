#include "text/redact.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "text/sql_lexer.hpp"

#include "text/pure.hpp"

namespace tupletrail::pure {
namespace {

using Kind = SqlLexer::Kind;
using Token = SqlLexer::Token;

struct Survey {
  bool is_well_formed = false;
  uint32_t highest_parameter = 0;
};

Survey survey(std::string_view sql, bool backslash_escapes) {
  Survey found;
  SqlLexer lexer(sql, backslash_escapes);
  Token token = lexer.next();
  for (; token.kind != Kind::kEnd && token.kind != Kind::kUnterminated; token = lexer.next()) {
    if (token.kind != Kind::kParameter) continue;
    uint32_t number = 0;
    std::from_chars(token.text.data() + 1, token.text.data() + token.text.size(), number);
    found.highest_parameter = std::max(found.highest_parameter, number);
  }
  found.is_well_formed = token.kind == Kind::kEnd;
  return found;
}

bool is_keyword(const Token& token, std::string_view lower_case) {
  return token.kind == Kind::kWord &&
         std::ranges::equal(token.text, lower_case, [](char a, char b) { return (a | 0x20) == b; });
}

bool is_value_keyword(const Token& token) {
  return is_keyword(token, "true") || is_keyword(token, "false") || is_keyword(token, "null");
}

// Whether a minus after this token is a sign, and so part of the literal that follows.
bool expects_operand(const Token& token) {
  if (token.kind == Kind::kSymbol) return token.text != ")" && token.text != "]";
  constexpr std::array kKeywords = {"select", "when", "then", "else", "and", "or", "between"};
  return std::ranges::any_of(kKeywords, [&](const char* word) { return is_keyword(token, word); });
}

class Redactor {
 public:
  explicit Redactor(uint32_t highest_parameter) : last_parameter_(highest_parameter) {}

  // Returns false when the statement is full.
  bool add(const Token& token) {
    if (token.kind == Kind::kSpace) {
      space_pending_ = result_.length > 0;
      return true;
    }
    // IS NULL and NOT NULL are syntax, not values.
    const bool is_syntax =
        in_is_test_ || (is_keyword(previous_, "not") && is_keyword(token, "null"));
    const bool is_literal = token.kind == Kind::kLiteral || (is_value_keyword(token) && !is_syntax);
    const bool fits = is_literal ? append_placeholder() : append(token.text);
    after_sign_ = token.text == "-" && expects_operand(previous_);
    in_is_test_ = is_keyword(token, "is") || (in_is_test_ && is_keyword(token, "not"));
    previous_ = token;
    return fits;
  }

  [[nodiscard]] const RedactedStatement& result() const { return result_; }

 private:
  bool append_placeholder() {
    if (after_sign_) --result_.length;
    // Otherwise date'…' would become the one word date$1.
    space_pending_ = !after_sign_ && (space_pending_ || previous_.kind == Kind::kWord);
    std::array<char, 24> name{'$'};
    const char* end = std::to_chars(&name[1], name.data() + name.size(), ++last_parameter_).ptr;
    return append({name.data(), end});
  }

  bool append(std::string_view piece) {
    if (result_.length + piece.size() + (space_pending_ ? 1 : 0) > kMaxStatementBytes) return false;
    if (space_pending_) result_.bytes[result_.length++] = ' ';
    space_pending_ = false;
    result_.length += piece.copy(&result_.bytes[result_.length], piece.size());
    return true;
  }

  RedactedStatement result_{};
  Token previous_{Kind::kSpace, {}};
  uint64_t last_parameter_;
  bool space_pending_ = false;
  bool after_sign_ = false;
  bool in_is_test_ = false;
};

}  // namespace

// The statement may have been parsed under either value of standard_conforming_strings. Both
// readings that are well formed are followed, for as long as they agree.
RedactedStatement redact_statement(std::string_view sql) {
  const Survey standard = survey(sql, false);
  const bool has_backslash = sql.find('\\') != std::string_view::npos;
  const Survey escaping = has_backslash ? survey(sql, true) : standard;
  const bool only_escaping = escaping.is_well_formed && !standard.is_well_formed;
  const bool only_standard = standard.is_well_formed && !escaping.is_well_formed;

  SqlLexer one(sql, only_escaping);
  SqlLexer other(sql, !only_standard);
  Redactor redactor((only_escaping ? escaping : standard).highest_parameter);
  for (Token token = one.next(); token.kind != Kind::kEnd; token = one.next()) {
    const bool is_certain = !has_backslash || other.next().text.size() == token.text.size();
    if (token.kind == Kind::kUnterminated || !is_certain || !redactor.add(token)) break;
  }
  return redactor.result();
}

}  // namespace tupletrail::pure
