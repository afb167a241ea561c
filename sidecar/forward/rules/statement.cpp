#include "forward/rules/statement.hpp"

#include <pg_query.h>

#include <algorithm>
#include <stdexcept>

#include "base/text.hpp"
#include "text/redact.hpp"
#include "text/sql_lexer.hpp"

namespace tupletrail::rules {
namespace {

struct Fingerprint {
  std::string hex;
  std::string error;
};

Fingerprint fingerprint_of(const std::string& sql) {
  const PgQueryFingerprintResult result = pg_query_fingerprint(sql.c_str());
  Fingerprint fingerprint = result.error == nullptr ? Fingerprint{result.fingerprint_str, ""}
                                                    : Fingerprint{"", result.error->message};
  pg_query_free_fingerprint_result(result);
  return fingerprint;
}

// The first keyword outside parentheses that names a kind, so WITH ... UPDATE is an update. The
// parser cannot be asked: a long statement comes cut short.
std::string_view kind_of(std::string_view sql) {
  using Kind = pure::SqlLexer::Kind;
  pure::SqlLexer lexer(sql.substr(std::min(sql.find_first_not_of("( "), sql.size())), false);
  bool after_with = false;
  int depth = 0;
  for (auto token = lexer.next(); token.kind != Kind::kEnd && token.kind != Kind::kUnterminated;
       token = lexer.next()) {
    depth += static_cast<int>(token.text == "(") - static_cast<int>(token.text == ")");
    if (token.kind != Kind::kWord || depth != 0) {
      continue;
    }
    const std::string word = lower_case(token.text);
    const auto* kind = std::ranges::find(kStatementKinds, word);
    if (kind < kStatementKinds.end() - 1) {
      return *kind;
    }
    after_with = after_with || word == "with";
    if (!after_with) {
      break;
    }
  }
  return kStatementKinds.back();
}

int count_statements(const std::string& sql) {
  const PgQuerySplitResult result = pg_query_split_with_parser(sql.c_str());
  const int count = result.n_stmts;
  pg_query_free_split_result(result);
  return count;
}

}  // namespace

Statement describe_statement(const std::string& sql) {
  return {kind_of(sql), fingerprint_of(sql).hex};
}

std::string example_fingerprint(std::string_view sql) {
  const std::string redacted(pure::redact_statement(sql).view());
  const Fingerprint fingerprint = fingerprint_of(redacted);
  if (fingerprint.hex.empty()) {
    throw std::invalid_argument("has no fingerprint: " + fingerprint.error);
  }
  if (count_statements(redacted) != 1) {
    throw std::invalid_argument("expected one statement; give several as a list");
  }
  return fingerprint.hex;
}

}  // namespace tupletrail::rules
