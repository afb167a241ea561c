#pragma once

#include <string>
#include <vector>

#include "clients/postgres/connection.hpp"

namespace tupletrail::source {

struct Table {
  std::string schema;
  std::string table;
};

std::vector<Table> audited_tables(postgres::Connection& connection);

// Those with an event in the outbox that meets an SQL condition.
std::vector<Table> tables_with_events(postgres::Connection& connection,
                                      const std::string& condition);

}  // namespace tupletrail::source
