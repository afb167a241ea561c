#pragma once

#include "server.hpp"

// The tables that a new one is made from, by LIKE or by a query. The server takes the LIKE clauses
// out of the statement as it runs it, so they are noted beforehand.
namespace tupletrail {

void note_copied_tables(Node* statement);

// Their oids.
List* take_copied_tables(const Node* statement);

}  // namespace tupletrail
