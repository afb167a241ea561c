// The server parses, plans and compiles a trigger's WHEN clause for every statement, which costs a
// single-row write several times what making its event does. So a statement is handed the clause
// ready to run. This only saves time: wherever it does not apply, the server runs the clause
// itself.
#pragma once

namespace tupletrail {

void init_direct_calls();

}  // namespace tupletrail
