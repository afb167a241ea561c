// The triggers that keep a copied capture trigger's name for a while; see
// sql/ddl/copied_triggers.sql.
#pragma once

#include "server.hpp"

namespace tupletrail {

// For a table that is about to be attached, and so may get real triggers of those names.
void drop_placeholders(Oid table);

}  // namespace tupletrail
