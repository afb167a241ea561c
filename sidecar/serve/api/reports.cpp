#include "serve/api/reports.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "source/status.hpp"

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
LEFT JOIN trail.latest_event() AS e ON true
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
 LEFT JOIN LATERAL (SELECT now() - e.stored_at FROM trail.feed(c.revision, 9223372036854775807, 1) AS e)
     AS unread (age) ON true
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

std::string tables_json(postgres::Connection& connection, const query::Trail& trail,
                        const query::Grants& grants) {
  postgres::Sql sql;
  const std::string query =
      fmt::format(kTables, trail.dialect().definitions, query::is_granted(sql, grants),
                  postgres::time_as_text("at"), postgres::time_as_text("lead(at) OVER w"));
  return sql.run(connection, query).text(0, 0);
}

void add_source_parts(postgres::Connection& source, Pipeline& pipeline) {
  add_parts(source, source::kPipelineParts, pipeline);
}

void add_store_parts(postgres::Connection& store, Pipeline& pipeline) {
  add_parts(store, kStoreParts, pipeline);
}

PipelinePart unreachable_source(const std::string& name) {
  const json::Object part{{"kind", "source"},
                          {"name", name},
                          {"state", "unreachable"},
                          {"healthy", false},
                          {"age_seconds", nullptr},
                          {"detail", "its status could not be read"},
                          {"hint", "The log of tupletrail serve says why."}};
  return {false, part.text()};
}

json::Object pipeline_json(const Pipeline& pipeline) {
  json::Array parts;
  for (const PipelinePart& part : pipeline) {
    parts.push_back(json::Value::raw(part.json));
  }
  return {{"healthy", std::ranges::all_of(pipeline, &PipelinePart::healthy)}, {"parts", parts}};
}

}  // namespace tupletrail::api
