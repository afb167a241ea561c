// The WHEN clause of a capture trigger, as an expression tree.
#pragma once

#include "server.hpp"

namespace tupletrail {

// Whether a call's arguments are (tableoid, OLD.ctid or NULL, NEW.ctid or NULL), where the two rows
// have these numbers.
bool passes_row_addresses(const FuncExpr& call, int old_row, int new_row);

// The table's triggers whose clause is exactly the one that audit.enable gives them.
List* triggers_with_plain_clause(Relation table);

}  // namespace tupletrail
