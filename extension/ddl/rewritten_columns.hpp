#pragma once

#include "server.hpp"

namespace tupletrail {

// Lists of names.
struct RewrittenColumns {
  List* cast;      // to another type, by nothing but the cast
  List* computed;  // by a USING clause, a default or a generation expression
};

// To be called from a table_rewrite event trigger.
RewrittenColumns rewritten_columns(const AlterTableStmt& statement);

}  // namespace tupletrail
