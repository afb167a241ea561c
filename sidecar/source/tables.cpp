#include "source/tables.hpp"

namespace tupletrail::source {
namespace {

std::vector<Table> tables_in(const postgres::Result& rows) {
  std::vector<Table> tables;
  tables.reserve(rows.rows());
  for (int row = 0; row < rows.rows(); ++row) {
    tables.push_back({rows.text(row, 0), rows.text(row, 1)});
  }
  return tables;
}

}  // namespace

std::vector<Table> audited_tables(postgres::Connection& connection) {
  return tables_in(connection.query("SELECT schema_name, table_name FROM audit.tables"));
}

std::vector<Table> tables_with_events(postgres::Connection& connection,
                                      const std::string& condition) {
  return tables_in(connection.query(
      "SELECT DISTINCT schema_name, table_name FROM audit.outbox WHERE " + condition));
}

}  // namespace tupletrail::source
