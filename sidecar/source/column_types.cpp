#include "source/column_types.hpp"

namespace tupletrail::source {
namespace {

// A domain is followed by its base type.
constexpr const char* kColumnTypes = R"(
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

enum TypesColumn : std::uint8_t { kColumnName, kType, kDatabase, kHasPartialRows };

}  // namespace

ColumnTypes read_column_types(postgres::Connection& session, std::int64_t table_id,
                              std::int64_t seq, const std::string& definition) {
  const postgres::Result result =
      session.query(kColumnTypes, {std::to_string(table_id), std::to_string(seq), definition});
  ColumnTypes types{result.text(0, kDatabase), result.nullable_text(0, kHasPartialRows) == "t", {}};
  for (int column = 0; column < result.rows(); ++column) {
    if (const auto name = result.nullable_text(column, kColumnName)) {
      types.by_name[*name] = result.nullable_text(column, kType).value_or("");
    }
  }
  return types;
}

}  // namespace tupletrail::source
