#include "store/parts.hpp"

#include <vector>

namespace tupletrail::store {
namespace {

// A run of parts can break off and begin again, so the latest of each number counts.
constexpr const char* kJoin = R"(
    WITH run AS (
        SELECT DISTINCT ON (part) part, record FROM trail.parts
        WHERE (id, kafka_topic, kafka_partition) = ($1, $2, $3) AND kafka_offset <= $4
            AND parts = $5 AND part > 0
        ORDER BY part, kafka_offset DESC),
    size AS (SELECT count(*) AS parts, sum(octet_length(record)) > 2 * $6::bigint AS too_large FROM run)
    SELECT too_large, CASE WHEN NOT too_large THEN
        (SELECT string_agg(record::jsonb ->> 'data', '' ORDER BY part) FROM run) END
    FROM size WHERE parts = $5)";

std::vector<std::string> parameters(const event::Uuid& id, const Place& place,
                                    const std::vector<std::string>& more = {}) {
  std::vector<std::string> all{event::uuid_text(id), place.topic, std::to_string(place.partition),
                               std::to_string(place.offset)};
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

}  // namespace

void keep_part(postgres::Connection& connection, const Record& part, const Place& place) {
  connection.query(
      R"(INSERT INTO trail.parts (id, kafka_topic, kafka_partition, kafka_offset, part, parts, record)
         VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING)",
      parameters(part.id, place,
                 {std::to_string(part.part), std::to_string(part.parts), std::string(part.json)}));
}

std::optional<std::string> join_parts(postgres::Connection& connection, const event::Uuid& id,
                                      std::int64_t parts, const Place& last) {
  const postgres::Result joined = connection.query(
      kJoin, parameters(id, last, {std::to_string(parts), std::to_string(kMaxEventBytes)}));
  if (joined.rows() == 0) {
    return std::nullopt;
  }
  if (joined.nullable_text(0, 0) == "t") {
    throw InvalidRecord("it is larger than 250 MB");
  }
  return joined.nullable_text(0, 1).value_or("");
}

void forget_parts(postgres::Connection& connection, const event::Uuid& id, const Place& last) {
  connection.query(R"(DELETE FROM trail.parts
                      WHERE (id, kafka_topic, kafka_partition) = ($1, $2, $3) AND kafka_offset <= $4)",
                   parameters(id, last));
}

std::int64_t give_up_parts(postgres::Connection& connection, const event::Uuid& id,
                           std::string_view reason) {
  return connection
      .query("SELECT trail.give_up_parts($1, $2)", {event::uuid_text(id), std::string(reason)})
      .integer(0, 0);
}

std::int64_t give_up_old_parts(postgres::Connection& connection) {
  return connection
      .query(
          R"(SELECT coalesce(sum(trail.give_up_parts(id, 'the other parts of its event did not come')), 0)
                FROM (SELECT id FROM trail.parts GROUP BY id
                      HAVING max(stored_at) < now() - interval '1 hour') AS abandoned)")
      .integer(0, 0);
}

}  // namespace tupletrail::store
