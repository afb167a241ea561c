// The one adapter over libpg_query.
#pragma once

#include <array>
#include <string>
#include <string_view>

namespace tupletrail::rules {

inline constexpr auto kStatementKinds = std::to_array<std::string_view>(
    {"select", "insert", "update", "delete", "merge", "copy", "truncate", "call", "do", "other"});

struct Statement {
  std::string_view kind;    // one of kStatementKinds
  std::string fingerprint;  // 16 hex digits; empty if the parser does not know the statement
};

// `sql` is as events carry it, without literals and comments.
Statement describe_statement(const std::string& sql);

// The fingerprint that the events of this statement carry. Throws std::invalid_argument, with a
// message that holds none of its literals.
std::string example_fingerprint(std::string_view sql);

}  // namespace tupletrail::rules
