#pragma once

#include <cstddef>
#include <string_view>

namespace tupletrail::pure {

// Splits SQL just finely enough to tell literals and comments from the rest. The server's own
// scanner is no use inside a write: it raises errors and notices.
class SqlLexer {
 public:
  enum class Kind { kEnd, kUnterminated, kSpace, kLiteral, kParameter, kWord, kSymbol };

  struct Token {
    Kind kind;
    std::string_view text;
  };

  // `backslash_escapes` is standard_conforming_strings = off.
  SqlLexer(std::string_view sql, bool backslash_escapes)
      : sql_(sql), backslash_escapes_(backslash_escapes) {}

  Token next();

 private:
  [[nodiscard]] char peek(size_t ahead = 0) const;
  void skip_while(bool (*belongs)(char));
  Kind scan();
  Kind scan_block_comment();
  Kind scan_word();
  Kind scan_number();
  Kind scan_dollar();
  Kind scan_string(bool backslash_escapes);
  bool skip_quoted(char quote, bool backslash_escapes);
  bool skip_to_continuation();

  std::string_view sql_;
  bool backslash_escapes_;
  size_t at_ = 0;
};

}  // namespace tupletrail::pure
