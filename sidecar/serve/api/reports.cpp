#include "serve/api/reports.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_string.hpp"

namespace tupletrail::api {
namespace {

// A table counts under its latest name. A period lasts from a schema event that turns capture on
// to the next that turns it off.
constexpr std::string_view kTables = R"(
WITH latest AS (
    SELECT DISTINCT ON (source, table_id) source, table_id, schema_name, table_name, definition
    FROM {0} ORDER BY source, table_id, seq DESC
), states AS (
    SELECT source, table_id, seq, at, who, definition ->> 'action' AS action,
           definition @> '{{"capturing": true}}' AS capturing,
           lag(definition @> '{{"capturing": true}}', 1, false)
               OVER (PARTITION BY source, table_id ORDER BY seq) AS was_capturing
    FROM {0}
), switches AS (
    SELECT source, table_id, seq, capturing, json_build_object(
               'from', {2}, 'until', {3}, 'began_with', action, 'began_by', who,
               'ended_with', lead(action) OVER w, 'ended_by', lead(who) OVER w) AS period
    FROM states WHERE capturing <> was_capturing
    WINDOW w AS (PARTITION BY source, table_id ORDER BY seq)
), coverage AS (
    SELECT source, table_id, json_agg(period ORDER BY seq) AS periods
    FROM switches WHERE capturing GROUP BY 1, 2
)
SELECT json_build_object('tables', coalesce(json_agg(json_build_object(
    'source', source, 'schema', schema_name, 'table', table_name, 'table_id', table_id,
    'capturing', definition @> '{{"capturing": true}}',
    'columns', definition -> 'columns', 'key', definition -> 'key',
    'include', coalesce(definition -> 'include', '[]'),
    'exclude', coalesce(definition -> 'exclude', '[]'),
    'mask', coalesce(definition -> 'mask', '[]'),
    'full_row', definition @> '{{"full_row": true}}',
    'statement', definition @> '{{"statement": true}}',
    'coverage', coalesce(periods, '[]')) ORDER BY source, schema_name, table_name, table_id), '[]'))
FROM latest LEFT JOIN coverage USING (source, table_id) WHERE {1})";

constexpr std::string_view kSourceParts = R"(
SELECT kind, name, state,
       hint IS NULL AND NOT (kind = 'forwarder' AND coalesce(age > '1 minute', false)),
       age, detail, hint
FROM audit.status())";

constexpr std::string_view kStoreParts = R"(
SELECT 'collector', NULL, CASE WHEN n > 0 THEN 'running' ELSE 'absent' END, n > 0, NULL::interval,
       CASE WHEN n > 0 THEN 'connected to the store' ELSE 'no collector is connected to the store' END,
       CASE WHEN n = 0 THEN 'Nothing is lost while Kafka retains it. Start tupletrail collect.' END
FROM (SELECT count(*) FROM pg_stat_activity
      WHERE datname = current_database() AND application_name LIKE 'tupletrail collect%') AS c (n)
UNION ALL
SELECT 'store', NULL, CASE WHEN stored_at IS NULL THEN 'empty' ELSE 'ok' END, true, now() - stored_at,
       coalesce('the latest event was stored ' || round(extract(epoch FROM stored_at - at), 1)
                || ' s after it happened', 'no event has been stored yet'), NULL
FROM (SELECT) AS one
LEFT JOIN (SELECT at, stored_at FROM trail.events ORDER BY revision DESC LIMIT 1) AS e ON true
UNION ALL
SELECT 'store', 'dead letters', CASE WHEN n = 0 THEN 'none' WHEN recent THEN 'new' ELSE 'old' END,
       NOT coalesce(recent, false), age, format('records that were not events: %s', n),
       CASE WHEN recent THEN 'Read trail.dead_letters.' END
FROM (SELECT count(*), now() - max(stored_at), max(stored_at) > now() - interval '1 day'
      FROM trail.dead_letters) AS d (n, age, recent)
UNION ALL
(SELECT 'reader', c.name, CASE WHEN age IS NULL THEN 'current' ELSE 'behind' END,
        NOT coalesce(age > '5 minutes', false), coalesce(age, '0'),
        CASE WHEN age IS NULL THEN 'has read every stored event'
             ELSE format('has read up to revision %s', c.revision) END,
        CASE WHEN age > '5 minutes' THEN 'Read the collector''s log.' END
 FROM trail.cursors AS c
 LEFT JOIN LATERAL (SELECT now() - e.stored_at FROM trail.events AS e WHERE e.revision > c.revision
                    ORDER BY e.revision LIMIT 1) AS unread (age) ON true
 ORDER BY c.name)
UNION ALL
(SELECT 'mirror', concat_ws('.', source, schema_name, table_name), 'stuck', false, NULL,
        concat_ws('; ', format('events that could not be applied: %s', failed), problem),
        'Read trail.mirror_status.'
 FROM trail.mirror_status WHERE failed > 0 OR problem IS NOT NULL ORDER BY 2))";

void add_parts(postgres::Connection& connection, std::string_view query, Pipeline& pipeline) {
  const postgres::Result rows = connection.query(fmt::format(
      "SELECT healthy, json_build_object('kind', kind, 'name', name, 'state', state, 'healthy', "
      "healthy, 'age_seconds', extract(epoch FROM age), 'detail', detail, 'hint', hint) "
      "FROM ({}) AS p (kind, name, state, healthy, age, detail, hint)",
      query));
  for (int row = 0; row < rows.rows(); ++row) {
    pipeline.push_back({rows.boolean(row, 0), rows.text(row, 1)});
  }
}

}  // namespace

std::string tables_json(postgres::Connection& connection, const Trail& trail,
                        const Grants& grants) {
  Sql sql;
  const std::string query =
      fmt::format(kTables, trail.dialect().definitions, is_granted(sql, grants), time_as_text("at"),
                  time_as_text("lead(at) OVER w"));
  return sql.run(connection, query).text(0, 0);
}

void add_source_parts(postgres::Connection& source, Pipeline& pipeline) {
  add_parts(source, kSourceParts, pipeline);
}

void add_store_parts(postgres::Connection& store, Pipeline& pipeline) {
  add_parts(store, kStoreParts, pipeline);
}

PipelinePart unreachable_source(const std::string& name) {
  return {false, fmt::format(R"({{"kind":"source","name":{},"state":"unreachable","healthy":false,)"
                             R"("age_seconds":null,"detail":"its status could not be read",)"
                             R"("hint":"The log of tupletrail serve says why."}})",
                             event::json_string(name))};
}

std::string pipeline_json(const Pipeline& pipeline) {
  std::vector<std::string_view> parts;
  for (const PipelinePart& part : pipeline) {
    parts.push_back(part.json);
  }
  return fmt::format(R"({{"healthy":{},"parts":[{}]}})",
                     std::ranges::all_of(pipeline, &PipelinePart::healthy), fmt::join(parts, ","));
}

}  // namespace tupletrail::api
