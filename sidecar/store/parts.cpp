#include "store/parts.hpp"

#include <fmt/core.h>

#include <vector>

#include "store/subject.hpp"

namespace tupletrail::store {
namespace {

// A run of parts can break off and begin again, so the latest of each number counts.
constexpr const char* kJoin = R"(
    WITH run AS (
        SELECT DISTINCT ON (part) part, record FROM trail.parts
        WHERE (id, source, kafka_topic, kafka_partition) = ($1, $2, $3, $4) AND kafka_offset <= $5
            AND parts = $6 AND part > 0
        ORDER BY part, kafka_offset DESC),
    size AS (
        SELECT CASE WHEN sum(octet_length(record)) <= $7::bigint THEN false
                    ELSE (SELECT sum(octet_length(record::jsonb ->> 'data')) > $7 FROM run) END AS too_large
        FROM run HAVING count(*) = $6)
    SELECT too_large, CASE WHEN NOT too_large THEN
        (SELECT string_agg(record::jsonb ->> 'data', '' ORDER BY part) FROM run) END
    FROM size)";

constexpr const char* kKeep = R"(
    INSERT INTO trail.parts (id, kafka_topic, kafka_partition, kafka_offset, part, parts, record, {})
    VALUES ($1, $2, $3, $4, $5, $6, $7, {}) ON CONFLICT DO NOTHING)";

std::vector<std::string> parameters(const PartedEvent& event, const Place& place,
                                    const std::vector<std::string>& more = {}) {
  std::vector<std::string> all{event::uuid_text(event.id), event.source, place.topic,
                               std::to_string(place.partition), std::to_string(place.offset)};
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

std::int64_t give_up(postgres::Connection& connection, const std::string& source,
                     const std::string& id, std::string_view reason) {
  return connection
      .query("SELECT trail.give_up_parts($1, $2, $3)", {source, id, std::string(reason)})
      .integer(0, 0);
}

}  // namespace

void keep_part(postgres::Connection& connection, const Record& part, const Place& place,
               std::string_view key) {
  Subject subject;
  subject.source = part.source;
  if (part.part <= 1) {
    subject.read(part.part == 0 ? part.json : part.data);
  }
  connection.query(fmt::format(kKeep, kSubjectColumns, subject.read(key).values(connection)),
                   {event::uuid_text(part.id), place.topic, std::to_string(place.partition),
                    std::to_string(place.offset), std::to_string(part.part),
                    std::to_string(part.parts), std::string(part.json)});
}

std::optional<std::string> join_parts(postgres::Connection& connection, const PartedEvent& event,
                                      const Place& last) {
  const postgres::Result joined = connection.query(
      kJoin,
      parameters(event, last, {std::to_string(event.parts), std::to_string(kMaxEventBytes)}));
  if (joined.rows() == 0) {
    return std::nullopt;
  }
  if (joined.nullable_text(0, 0) == "t") {
    throw InvalidRecord(kTooLarge);
  }
  return joined.nullable_text(0, 1).value_or("");
}

void forget_parts(postgres::Connection& connection, const PartedEvent& event, const Place& last) {
  connection.query(R"(DELETE FROM trail.parts
                      WHERE (id, source, kafka_topic, kafka_partition) = ($1, $2, $3, $4)
                          AND kafka_offset <= $5)",
                   parameters(event, last));
}

std::int64_t give_up_parts(postgres::Connection& connection, const PartedEvent& event,
                           std::string_view reason) {
  return give_up(connection, event.source, event::uuid_text(event.id), reason);
}

std::int64_t give_up_old_parts(postgres::Connection& connection) {
  const postgres::Result abandoned =
      connection.query(R"(SELECT source, id FROM trail.parts GROUP BY source, id
                          HAVING max(stored_at) < now() - interval '1 hour')");
  std::int64_t letters = 0;
  for (int row = 0; row < abandoned.rows(); ++row) {
    letters += give_up(connection, abandoned.text(row, 0), abandoned.text(row, 1),
                       "the other parts of its event did not come");
  }
  return letters;
}

}  // namespace tupletrail::store
