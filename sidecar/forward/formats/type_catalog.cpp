#include "forward/formats/type_catalog.hpp"

#include "base/json_text.hpp"
#include "base/log.hpp"
#include "clients/postgres/session.hpp"
#include "source/column_types.hpp"

namespace tupletrail::formats {

void TypeCatalog::follow(const event::Row& schema_event) {
  tables_.erase(schema_event.table_id);
  if (json::member_value(schema_event.new_values, R"("capturing")") == "false") {
    definitions_.erase(schema_event.table_id);
  } else {
    definitions_[schema_event.table_id] = schema_event.new_values;
  }
}

const TableTypes& TypeCatalog::types_at(const event::Row& row) {
  if (const auto known = tables_.find(row.table_id); known != tables_.end()) {
    return known->second;
  }
  TableTypes types = look_up(row, definitions_[row.table_id]);
  definitions_.erase(row.table_id);
  return tables_[row.table_id] = std::move(types);
}

TableTypes TypeCatalog::look_up(const event::Row& row, const std::string& definition) {
  if (!connection_) {
    connection_ = postgres::open_session(options_);
  }
  const source::ColumnTypes found =
      source::read_column_types(*connection_, row.table_id, row.seq, definition);
  if (found.has_partial_rows) {
    log::warn(
        "table {}.{} is audited without full_row, so its updates hold only the changed columns; "
        "Debezium's consumers expect whole rows",
        row.schema, row.table);
  }
  TableTypes types{found.database, {}};
  for (const auto& [name, type] : found.by_name) {
    types.columns[json::quoted(name)] = parse_column_type(type);
  }
  return types;
}

}  // namespace tupletrail::formats
