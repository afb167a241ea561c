#pragma once

#include "server.hpp"

namespace tupletrail {

// Of several statements that the client sent in one string, the one that is running; the length is
// 0 for "to the end". Nothing if that cannot be told, as under EXECUTE.
inline std::optional<std::pair<const char*, size_t>> running_statement() {
  if (ActivePortal != nullptr && ActivePortal->sourceText == debug_query_string) {
    for (int at = 0; at < list_length(ActivePortal->stmts); ++at) {
      const auto* statement = list_nth_node(PlannedStmt, ActivePortal->stmts, at);
      if (statement->canSetTag && statement->stmt_location >= 0) {
        return {{debug_query_string + statement->stmt_location, std::max(statement->stmt_len, 0)}};
      }
    }
  }
  return std::nullopt;
}

}  // namespace tupletrail
