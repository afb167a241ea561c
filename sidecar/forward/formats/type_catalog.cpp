#include "forward/formats/type_catalog.hpp"

#include "base/json_string.hpp"
#include "base/log.hpp"

namespace tupletrail::shape {
namespace {

// A domain is followed by its base type.
constexpr const char* kQuery = R"(
  WITH RECURSIVE entry AS (
      SELECT coalesce(nullif($3, '')::jsonb,
                      (SELECT definition FROM audit_internal.schema_log
                       WHERE table_id = $1 AND seq < $2 ORDER BY seq DESC LIMIT 1)) AS definition),
  types (name, type, depth) AS (
      SELECT c ->> 'name', c ->> 'type', 0 FROM entry, jsonb_array_elements(definition -> 'columns') AS c
      UNION ALL
      SELECT t.name, format_type(d.typbasetype, d.typtypmod) || substring(t.type FROM '(?:\[\])*$'),
             t.depth + 1
      FROM types AS t JOIN pg_type AS d
          ON d.typtype = 'd' AND format_type(d.oid, NULL) = rtrim(t.type, '[]'))
  SELECT name, type, current_database(),
         definition -> 'full_row' = 'false' AND definition -> 'key' <> '[]'
  FROM entry LEFT JOIN types ON true ORDER BY depth)";

enum Column : std::uint8_t { kName, kType, kDatabase, kHasPartialRows };

}  // namespace

void TypeCatalog::follow(const event::Row& schema_event) {
  tables_.erase(schema_event.table_id);
  if (event::member_value(schema_event.new_values, R"("capturing")") == "false") {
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
    connection_.emplace(options_).query(
        "SET search_path = pg_catalog; SET idle_session_timeout = 0; SET jit = off; "
        "SET standard_conforming_strings = on");
  }
  const postgres::Result result = connection_->query(
      kQuery, {std::to_string(row.table_id), std::to_string(row.seq), definition});
  if (result.boolean(0, kHasPartialRows)) {
    log::warn(
        "table {}.{} is audited without full_row, so its updates hold only the changed columns; "
        "Debezium's consumers expect whole rows",
        row.schema, row.table);
  }
  TableTypes types{result.text(0, kDatabase), {}};
  for (int column = 0; column < result.rows(); ++column) {
    const std::string name = event::json_string(result.text(column, kName));
    types.columns[name] = parse_column_type(result.text(column, kType));
  }
  return types;
}

}  // namespace tupletrail::shape
