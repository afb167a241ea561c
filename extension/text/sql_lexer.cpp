#include "text/sql_lexer.hpp"

#include <algorithm>

#include "text/pure.hpp"

namespace tupletrail::pure {
namespace {

bool is_digit(char byte) {
  return byte >= '0' && byte <= '9';
}
bool is_line_end(char byte) {
  return byte == '\n' || byte == '\r';
}
bool is_in_line(char byte) {
  return !is_line_end(byte);
}
bool is_space(char byte) {
  return byte == ' ' || (byte >= '\t' && byte <= '\r');
}
char lower(char byte) {
  return static_cast<char>(byte | 0x20);
}

bool is_letter(char byte) {
  return (lower(byte) >= 'a' && lower(byte) <= 'z') || byte == '_' || (byte & 0x80) != 0;
}

bool is_in_tag(char byte) {
  return is_letter(byte) || is_digit(byte);
}
bool is_in_word(char byte) {
  return is_in_tag(byte) || byte == '$';
}

}  // namespace

SqlLexer::Token SqlLexer::next() {
  const size_t start = at_;
  const Kind kind = at_ < sql_.size() ? scan() : Kind::kEnd;
  at_ = std::min(at_, sql_.size());
  return {kind, sql_.substr(start, at_ - start)};
}

char SqlLexer::peek(size_t ahead) const {
  return at_ + ahead < sql_.size() ? sql_[at_ + ahead] : '\0';
}

void SqlLexer::skip_while(bool (*belongs)(char)) {
  while (at_ < sql_.size() && belongs(sql_[at_])) ++at_;
}

SqlLexer::Kind SqlLexer::scan() {
  const char first = peek();
  if (is_space(first) || (first == '-' && peek(1) == '-')) {
    skip_while(first == '-' ? is_in_line : is_space);
    return Kind::kSpace;
  }
  if (first == '/' && peek(1) == '*') return scan_block_comment();
  if (first == '\'') return scan_string(backslash_escapes_);
  if (first == '"') return skip_quoted('"', false) ? Kind::kWord : Kind::kUnterminated;
  if (first == '$') return scan_dollar();
  if (is_digit(first) || (first == '.' && is_digit(peek(1)))) return scan_number();
  if (is_letter(first)) return scan_word();
  ++at_;
  return Kind::kSymbol;
}

SqlLexer::Kind SqlLexer::scan_block_comment() {
  int depth = 0;
  while (at_ < sql_.size()) {
    const std::string_view pair = sql_.substr(at_, 2);
    at_ += pair == "/*" || pair == "*/" ? 2 : 1;
    if (pair == "/*") ++depth;
    if (pair == "*/" && --depth == 0) return Kind::kSpace;
  }
  return Kind::kUnterminated;
}

SqlLexer::Kind SqlLexer::scan_word() {
  const char prefix = lower(peek());
  if (peek(1) == '\'' && std::string_view("ebxn").find(prefix) != std::string_view::npos) {
    ++at_;
    return scan_string(prefix == 'e' || (prefix == 'n' && backslash_escapes_));
  }
  if (prefix == 'u' && peek(1) == '&' && peek(2) == '\'') {
    at_ += 2;
    return scan_string(false);
  }
  skip_while(is_in_word);
  return Kind::kWord;
}

// Letters belong to it, for 0x1F, 1_000 and 1e5.
SqlLexer::Kind SqlLexer::scan_number() {
  while (is_in_tag(peek()) || peek() == '.') {
    const bool has_signed_exponent =
        lower(peek()) == 'e' && (peek(1) == '+' || peek(1) == '-') && is_digit(peek(2));
    at_ += has_signed_exponent ? 2 : 1;
  }
  return Kind::kLiteral;
}

SqlLexer::Kind SqlLexer::scan_dollar() {
  const size_t start = at_++;
  if (is_digit(peek())) {
    skip_while(is_digit);
    return Kind::kParameter;
  }
  skip_while(is_in_tag);
  if (peek() != '$') return Kind::kUnterminated;
  const std::string_view delimiter = sql_.substr(start, ++at_ - start);
  const size_t closing = sql_.find(delimiter, at_);
  if (closing == std::string_view::npos) return Kind::kUnterminated;
  at_ = closing + delimiter.size();
  return Kind::kLiteral;
}

SqlLexer::Kind SqlLexer::scan_string(bool backslash_escapes) {
  do {
    if (!skip_quoted('\'', backslash_escapes)) return Kind::kUnterminated;
  } while (skip_to_continuation());
  return Kind::kLiteral;
}

bool SqlLexer::skip_quoted(char quote, bool backslash_escapes) {
  for (++at_; at_ < sql_.size(); ++at_) {
    if ((backslash_escapes && peek() == '\\') || (peek() == quote && peek(1) == quote)) {
      ++at_;
    } else if (peek() == quote) {
      ++at_;
      return true;
    }
  }
  return false;
}

// A string goes on, with the same escapes, at a quote that only a line break parts from it.
bool SqlLexer::skip_to_continuation() {
  const size_t string_end = at_;
  bool saw_line_end = false;
  while (is_space(peek()) || (peek() == '-' && peek(1) == '-')) {
    saw_line_end |= is_line_end(peek());
    if (peek() == '-') {
      skip_while(is_in_line);
    } else {
      ++at_;
    }
  }
  if (saw_line_end && peek() == '\'') return true;
  at_ = string_end;
  return false;
}

}  // namespace tupletrail::pure
