#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "clients/postgres/connection.hpp"

namespace tupletrail::source {

struct ColumnTypes {
  std::string database;
  bool has_partial_rows = false;               // updates hold only the changed columns
  std::map<std::string, std::string> by_name;  // a domain counts as its base type
};

// As `definition` has them, or if that is empty, the table's last schema event before `seq`.
ColumnTypes read_column_types(postgres::Connection& session, std::int64_t table_id,
                              std::int64_t seq, const std::string& definition);

}  // namespace tupletrail::source
